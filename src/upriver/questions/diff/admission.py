"""Decides which graph tells of each job: the old version's, the new one's, or a store's."""

import re
from collections import defaultdict
from collections.abc import Iterator

from upriver.model.analysis import Flow
from upriver.model.records import GapRow
from upriver.questions.diff.changes import Differences
from upriver.questions.diff.settling import undecided
from upriver.questions.diff.versions import Built, Version
from upriver.questions.impact.ties import NO_FEED, READER, Tie


def _named(version: Version, asset: int) -> dict[tuple[int, str], Flow]:
    """The columns that its code names, by their table and their name in lower case."""
    hops = version.view.hops([version.own[asset]], upstream=True)
    stored = version.view.store.edges.flows({hop.feed.flows for hop in hops})
    return {
        (version.ids.get(hop.source, hop.source), flow.source.lower()): flow
        for hop in hops
        for flow in stored.get(hop.feed.flows, ())
        if flow.named
    }


def _is_bare(sql: str, name: str) -> bool:
    found = re.finditer(rf"""(\bas\s+|\.\s*)?["`\[]?(?<!\w){re.escape(name)}(?!\w)""", sql, re.IGNORECASE)
    return any(not match[1] for match in found)


def _captured(old: Version, new: Version, asset: int) -> Iterator[tuple[int, Flow]]:
    """Bare names whose column is gone. The new graph credits them to some table whose columns are not known."""
    before = _named(old, asset)
    lost = [key for key in before if (columns := new.columns(key[0])).complete and not columns.get(key[1])]
    after = _named(new, asset) if lost else {}
    guessed = {name for table, name in after.keys() - before.keys() if not new.columns(table).complete}
    guessed.update(name.lower() for row in (new.gaps(asset) if lost else ()) for name in undecided(row))
    for table, name in lost:
        if name in guessed and any(_is_bare(new.code(span).sql or "", name) for span in new.built[asset].writes):
            yield table, before[table, name]


class Admission:
    """Unchanged code is followed in the old graph, which still has the columns that go."""

    def __init__(self, old: Version, new: Version, differences: Differences) -> None:
        self._old, self._new, self._touched = old, new, differences.touched
        self._same = {asset for asset in differences.same if old.built[asset].spans}
        self._jobs = old.jobs | new.jobs
        self._has_tests = any(job.namespace == "dbt" and job.name.startswith("test.") for job in self._jobs)
        self._implied: dict[tuple[int, int], list[Flow]] = defaultdict(list)
        for target in differences.rewritten:
            for source, flow in _captured(old, new, target) if len(new.built[target].inputs) > 1 else ():
                self._implied[source, target].append(flow)

    def of_old(self, tie: Tie) -> bool:
        return tie.target in self._same or (self._old.is_store and not self._new.is_store and self.of_store(tie))

    def of_new(self, tie: Tie) -> bool:
        if tie.target in self._touched:
            former = self._old.built.get(tie.target, Built())
            if tie.hops and self._old.is_store and self._new.is_store:  # Its old code ran lately, but is replaced.
                shapes = {span.shape for span in former.spans}
                tie.hops = [hop for hop in tie.hops if hop.span.shape not in shapes or tie.view.is_current(hop.span)]
                if not tie.hops:
                    return False
            own = {statement for hop in tie.hops for statement in hop.span.statements}
            tie.rewritten = not own or not own <= former.statements
            tie.was_positional = any(f.positional and f.source == tie.source for s in former.spans for f in s.feeds)
            tie.implied = self._implied.get((tie.source, tie.target), ())
            tie.doubts = [*tie.doubts, *self._old_doubts(tie)]
        return tie.target not in self._same

    def _old_doubts(self, tie: Tie) -> list[GapRow]:
        """Once its source's columns are known, a bare name that those lack is credited to another table."""
        old, new = self._old, self._new
        if tie.target not in old.built or old.columns(tie.source).complete or not new.columns(tie.source).complete:
            return []
        code = "\n".join(new.code(span).sql or "" for span in new.built[tie.target].writes)
        lacking = [(r, n) for r in old.gaps(tie.target) for n in undecided(r) if not new.columns(tie.source).get(n)]
        return [row for row, name in lacking if _is_bare(code, name)]

    def of_store(self, tie: Tie) -> bool:
        """Not the files' own jobs, of which a store has seen an older version."""
        if tie.job in self._jobs or any(hop.span.job in self._jobs for hop in tie.hops):
            return False
        if self._old.scope and any(self._old.has_in_scope(tie.view.claim(hop.span)) for hop in tie.hops):
            return False
        if tie.target == READER:  # dbt's events report its tests under other names.
            return not (self._has_tests and any(hop.span.effect == "tests" for hop in tie.hops))
        versions = [version for version in (self._old, self._new) if tie.target in version.built]
        if tie.hops and tie.hops[0].feed is NO_FEED:
            return not any(span.effect == "writes" for version in versions for span in version.built[tie.target].spans)
        return not any(tie.source in version.built[tie.target].inputs for version in versions)
