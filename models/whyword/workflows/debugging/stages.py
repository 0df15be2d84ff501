"""The progress bars of a run, and its budget of time."""

import logging
import time
from collections.abc import Callable, Iterable, Iterator
from typing import NamedTuple, TypeVar

from whyword.data.journal import progress_bar
from whyword.text.words import Passage
from whyword.workflows.debugging.memo import Memo
from whyword.workflows.predicting import grouped

log = logging.getLogger("whyword")

Step = TypeVar("Step")

_MOST_TEXTS_A_GROUP = 128
_MOST_CHARACTERS_A_GROUP = 10_000


class Stage(NamedTuple):
    title: str
    unit: str
    ends_by: float
    """The share of the budget after which it stops, so that the later stages get theirs."""


SAMPLING = Stage("Predicting", "text", 0.3)
TRACING = Stage("Seeking words", "text", 0.45)
SCREENING = Stage("Trying words", "edit", 0.6)
CONFIRMING = Stage("Testing words", "edit", 0.85)
IGNORING = Stage("Testing an ignored word", "step", 0.9)
COMPARING = Stage("Testing the old model", "word", 0.9)
COUNTING = Stage("Counting", "row", 0.95)
EXPLAINING = Stage("Explaining errors", "text", 1.0)


class Timetable:
    """Without a `budget` in seconds, every stage runs to its end."""

    def __init__(self, memo: Memo, *, budget: float | None, progress: bool) -> None:
        self.cut_stages: list[Stage] = []
        self._memo = memo
        self._budget = budget
        self._progress = progress
        self._began = time.monotonic()

    def steps(
        self, stage: Stage, steps: Iterable[Step], *, total: int, done: Callable[[], int] | None = None
    ) -> Iterator[Step]:
        """The steps, until the stage's time is up. `done` says how much of `total` is done; by default, a step is 1.

        A stage is cut only once it has computed something new, so that each run gets further than the last.
        """
        computed_before = self._memo.new_count
        with progress_bar(total, stage.unit, show=self._progress) as bar:
            bar.set_description(stage.title)
            bar.leave = False
            if self._progress and bar.disable and total:  # A log gets no bar, and should not stay silent for long.
                log.info("%s", stage.title)
            for count, step in enumerate(steps, start=1):
                if self._memo.new_count > computed_before and self._is_past(stage):
                    self.cut_stages.append(stage)
                    return
                yield step
                bar.update(min(total, done() if done else count) - bar.n)

    def groups(
        self, stage: Stage, items: Iterable[Step], passage_of: Callable[[Step], Passage], *, total: int
    ) -> Iterator[list[Step]]:
        """As `steps`, where a step is as many texts as take a model a few seconds."""
        item_count = 0
        groups = grouped(items, passage_of, most_texts=_MOST_TEXTS_A_GROUP, most_characters=_MOST_CHARACTERS_A_GROUP)
        timed_groups = self.steps(stage, groups, total=total, done=lambda: item_count)
        for group in timed_groups:
            yield group
            item_count += len(group)

    def _is_past(self, stage: Stage) -> bool:
        return self._budget is not None and time.monotonic() - self._began > stage.ends_by * self._budget
