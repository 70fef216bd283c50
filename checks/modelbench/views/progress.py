"""How far the run got."""

from dataclasses import dataclass

from pandas import DataFrame

from crossfoot.checks import rows, view
from crossfoot.engine.evidence import LAST_LINE, FrameRow
from crossfoot.schemas.modelbench.run_entries import FINISHED, ITEMS_DONE, STARTED, STOPPED

RUN_FINISHED = "run-finished"


@dataclass(frozen=True)
class Progress:
    """Each row is the first entry of its kind, if there is one."""

    start: FrameRow | None
    items_done: FrameRow | None
    finish: FrameRow | None
    stop: FrameRow | None
    began: float | None  # seconds since 1970

    @property
    def run_id(self) -> str | None:
        return next((end.run_id for end in (self.start, self.finish) if end and end.run_id), None)

    def sample_size(self, total: int) -> int:
        return min(total, (self.start and self.start.max_items) or total)

    @property
    def pipeline_ended(self) -> bool:
        return bool(self.items_done or self.finish)

    @property
    def stopped_in_scoring(self) -> bool:
        return bool(self.stop and self.items_done and not self.finish)

    @property
    def pipeline_end(self) -> int:
        return self.items_done.line if self.items_done else LAST_LINE

    @property
    def excuses_items(self) -> tuple[str, ...]:
        """What explains an entry that is missing from the part of the journal about items."""
        return () if self.pipeline_ended else (RUN_FINISHED,)

    @property
    def excuses_scores(self) -> tuple[str, ...]:
        return () if self.finish else (RUN_FINISHED,)


@view
def progress(events: DataFrame) -> Progress:
    entries = rows(events)
    first = {event.kind: event for event in reversed(entries)}
    began = next((event.time for event in entries if event.time is not None), None)
    kinds = first.get(STARTED), first.get(ITEMS_DONE), first.get(FINISHED), first.get(STOPPED)
    return Progress(*kinds, began)
