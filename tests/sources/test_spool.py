from contextlib import ExitStack

import numpy as np
import pytest

from sureline.sources import spool
from sureline.table.batch import Batch, Category


@pytest.mark.parametrize("width", [0, 1, 3])
@pytest.mark.parametrize("budget", [0, 5_000, 10**6])
def test_batches_from_text_come_back_as_they_were(monkeypatch, width, budget):
    monkeypatch.setattr(spool, "MEMORY_BUDGET_FOR_TEXT", budget)
    rng = np.random.default_rng(0)
    batches = [
        Batch(tuple(rng.normal(size=(width, n))), (Category(rng.integers(2, size=n), ["a", "b"]),), range(n))
        for n in (7, 0, 3, 3, 250, *rng.integers(1, 40, 20))
    ]
    with ExitStack() as cleanup:
        kept = spool.spool(batches, cleanup, threads=2, from_text=True).fold(lambda seen, each: [*seen, each], [])
        for given, found in zip(batches, kept, strict=True):
            np.testing.assert_array_equal(found.number_matrix(), given.number_matrix())
            np.testing.assert_array_equal(found.categories[0].codes, given.categories[0].codes)
