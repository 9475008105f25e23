"""What a prune, a backup or a restore has done, as terminal text."""

from upriver.model.prose import counted
from upriver.model.upkeep import Copied, Pruned
from upriver.render.page import Page, moment, size

_REASONS = {
    "changes": "where the graph changed",
    "latest": "among their job's last",
    "unfinished": "unfinished",
    "other": "that cannot be summed up",
}


def write_pruned(page: Page, answer: Pruned, older_than: str) -> None:
    before = f"from before {moment(answer.before)} UTC"
    if answer.events:
        done = "Would prune" if answer.dry_run else "Pruned"
        page.line((f"{done} {counted(answer.events, 'event')} {before}", "bold"), answer.store)
        removed = {
            "run": answer.runs,
            "repeated declaration": answer.declarations,
            "daily read total": answer.read_days,
        }
        page.field(
            "to remove" if answer.dry_run else "removed", *(counted(n, what) for what, n in removed.items() if n)
        )
    else:
        page.line((f"Nothing to prune {before}", "bold"), answer.store)
    old = (f"{answer.kept[reason]:,} {words}" for reason, words in _REASONS.items() if answer.kept.get(reason))
    page.field("kept", f"{answer.recent:,} newer", *old)
    if answer.events:
        sizes = f"the store went from {size(answer.bytes_before)} to {size(answer.bytes_after)}"
        if answer.dry_run or answer.bytes_after >= answer.bytes_before:
            sizes = f"the store takes {size(answer.bytes_after)}" + ", and reuses the room" * (not answer.dry_run)
        page.field("space", f"{size(answer.removed_bytes)} of detail", sizes)
    page.gaps(answer.gaps)
    page.commands("Next:", [("prune", "--older-than", older_than)] if answer.dry_run and answer.events else [])


def write_copied(page: Page, answer: Copied, done: str) -> None:
    page.line((f"{done} {counted(answer.events, 'event')} to {answer.target}", "bold"), size(answer.bytes))
    page.field("from", answer.source, page.as_of(answer))
    page.gaps(answer.gaps)
