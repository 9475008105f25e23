"""An alert in plain words. Names and errors come from anyone who can send an event, so each is kept to its line."""

from collections.abc import Iterator, Sequence

from upriver.model.alerts import Alert, Dependent, MessageType, Watched, public
from upriver.model.facets import DEFAULT_ENV
from upriver.model.shell import CONTROL, command_line
from upriver.model.times import to_datetime
from upriver.questions.alerts.routing import Due
from upriver.questions.why.visits import when

_IN_TEXT, _IN_DATA = 5, 20
_LONGEST_NAME = 400
_HEADLINES = {
    "failed-run": "Run failed",
    "failed-check": "Check failed",
    "breach": "Contract breached",
    "stale": "Stale",
    "volume": "Unusual volume",
    "schema-change": "Schema changed",
    "input-change": "Inputs changed",
    "code-change": "Code changed",
}
_LEADS: dict[MessageType, str] = {
    "incident.worsened": "Worse",
    "incident.repaired": "Repaired",
    "incident.withdrawn": "No longer watched",
}


def _line(text: str, most: int = 400) -> str:
    text = " ".join(CONTROL.sub(" ", text).split())
    return text if len(text) <= most else text[: most - 1] + "…"


def _title(due: Due, env: str) -> str:
    origin = next((fault for fault in due.faults if not fault.is_change), due.faults[0])
    headline = _HEADLINES.get(origin.finding.kind, origin.finding.kind)
    headline = "Check warned" if headline == "Check failed" and origin.level < 3 else headline
    others = len({fault.subject for fault in due.faults if fault.kind != "job"} - {origin.subject})
    name = _line(origin.subject.name, 100) + f" and {others} more" * bool(others)
    return _line(f"[{env}] " * (env != DEFAULT_ENV) + f"{_LEADS.get(due.type, headline)}: {name}", 150)


def _listing(heading: str, lines: Sequence[str]) -> Iterator[str]:
    if lines:
        yield heading
        yield from (f"• {line}" for line in lines[:_IN_TEXT])
        yield from [f"• and {len(lines) - _IN_TEXT:,} more"] * (len(lines) > _IN_TEXT)


def _said(fault: Watched) -> str:
    said = fault.finding.message if fault.kind == "job" else f"{fault.subject.name}: {fault.finding.message}"
    return _line(said, 300) + f" · {when(fault.time)} UTC" * (not fault.is_silence)


def _about(each: Dependent) -> str:
    return f"{_line(each.name, 100)} ({_line(', '.join([each.kind.replace('_', ' '), each.risk, *each.owners]), 100)})"


def _next_command(due: Due, env: str) -> str:
    origin = next((fault for fault in due.faults if not fault.is_change), due.faults[0])
    name = origin.subject.exact
    if len(name) > _LONGEST_NAME:  # Cut short, it would name nothing.
        words = ["health"]
    elif origin.kind == "job":
        words = ["runs", "--job", name]
    elif due.type == "incident.repaired":
        words = ["health", name, "--since", to_datetime(origin.time).strftime("%Y-%m-%dT%H:%M")]
    else:
        words = ["check" if origin.finding.kind == "breach" else "runs" if origin.is_change else "why", name]
    return "Next: " + command_line([*words, *["--env", env] * (env != DEFAULT_ENV)])


def _lines(due: Due, affected: Sequence[Dependent], env: str) -> Iterator[str]:
    origin, *others = due.faults
    if due.type in ("incident.repaired", "incident.withdrawn"):
        yield from _listing("Now mended:", [_said(fault) for fault in due.faults if fault.ending == "repaired"])
        gone = [_said(fault) for fault in due.faults if fault.ending != "repaired"]
        yield from _listing("Not seen to be mended, but retired, dropped or no longer checked:", gone)
        yield from _listing("Still to be rebuilt:", list(map(_about, affected)))
    else:
        yield "Likely cause: " * (origin.is_change and due.type != "asset.changed") + _said(origin)
        if run := origin.run:
            version = run.code_version and f"code {run.code_version[:19]}"
            yield _line(", ".join(filter(None, [f"Run {run.id} of {run.job.name}", *run.partitions[:3], version])))
            yield from [_line(f"Log: {run.log_url}")] * bool(run.log_url)
        if (deploy := origin.finding.deploy) and deploy.link:
            yield _line(f"Deploy: {deploy.link}")
        yield from [_line(f"Owner: {', '.join(origin.owners)}", 200)] * bool(origin.owners)
        yield from _listing("With it:", [_said(fault) for fault in sorted(others, key=lambda fault: -fault.level)])
        yield from _listing("Downstream:", list(map(_about, affected)))
    yield _next_command(due, env)


def alert_of(incident: str, env: str, due: Due, affected: Sequence[Dependent], theirs: Sequence[Dependent]) -> Alert:
    """The reader's own assets come first, so that a long list does not hide why they were told."""
    affected = list(dict.fromkeys([*theirs, *affected]))
    level = max(fault.level for fault in due.faults) if due.type in ("incident.opened", "incident.worsened") else 1
    return Alert(
        incident=incident,
        env=env,
        title=_title(due, env),
        text="\n".join(_lines(due, affected, env)),
        severity="error" if level == 3 else "warn" if level == 2 else "info",
        faults=[public(fault) for fault in due.faults[:_IN_DATA]],
        fault_count=len(due.faults),
        affected=affected[:_IN_DATA],
        affected_count=len(affected),
    )
