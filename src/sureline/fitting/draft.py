"""A fit that can already predict, and whose other results are worked out when they are first asked for.

Intervals, tests and checks take most of a small fit's time, and a search or a bootstrap never reads them.
"""

import threading
from collections.abc import Callable
from functools import reduce
from typing import Any
from weakref import WeakSet

from sureline.doors import door_in_use, through
from sureline.language import language, speaking
from sureline.model import Model
from sureline.policy import POLICY
from sureline.solvers.solution import solving
from sureline.table.table import Table

Step = Callable[[Model], Model]

WAITING: WeakSet["Draft"] = WeakSet()  # the drafts that hold rows


class Draft:
    """`model` has the coefficients and every note that warns. The steps that are left hold the rows.

    A step may wait only if it neither warns, refuses the fit, nor changes a prediction. It runs once, in the language
    and through the door of the fit.
    """

    def __init__(self, model: Model) -> None:
        self.model = model
        self._steps: tuple[Step, ...] = ()
        self._lock, self._language, self._door = threading.Lock(), language(), door_in_use()

    def now(self, step: Step) -> "Draft":
        self.model = step(self.model)
        return self

    def later(self, step: Step) -> "Draft":
        self._steps += (step,)
        WAITING.add(self)
        return self

    def finished(self) -> Model:
        with self._lock:
            if self._steps:
                with speaking(self._language), through(*self._door), solving():
                    self.model, self._steps = reduce(lambda model, step: step(model), self._steps, self.model), ()
                WAITING.discard(self)
        return self.model

    def __reduce__(self) -> tuple[Any, ...]:
        """A pickle or a deep copy holds no rows."""
        return Draft, (self.finished(),)


def private_copy(table: Table) -> Table | None:
    """Rows that a draft may keep, whatever becomes of the user's. None if they would take too much memory."""
    if table.whole is None or table.origin.from_files or len(WAITING) >= POLICY.most_drafts:
        return None
    cells = len(table.whole) * table.whole.width
    if cells > POLICY.draft_cells or cells * len(WAITING) > POLICY.all_drafts_cells:
        return None
    return table.holding(table.whole.copied())
