import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st
from samples import column

from sureline import Perceptron
from sureline.table.batch import Batch, Category
from sureline.table.tally import keep_columns, tally, usable_first, usable_rows

NUMBERS = st.sampled_from([*[1.0] * 12, 0.0, 2.0, np.nan, np.nan, -1.0, np.inf])
ROWS = st.lists(st.tuples(NUMBERS, NUMBERS, NUMBERS, st.sampled_from([0, 0, 1, 1, -1])), max_size=9)


@given(ROWS, st.sampled_from([[0], []]))
def test_moving_unusable_rows_changes_neither_the_counts_nor_the_order_of_the_others(rows, categories):
    x, y, weight, codes = np.reshape(rows, (-1, 4)).T
    batch = Batch(
        (x,), (Category(codes.astype(int), ["a", "b"]),), range(5, 5 + len(rows)), {"target": y, "weight": weight}
    )
    plain, moved = (keep_columns(each, [0], categories) for each in (batch, usable_first(batch)))
    assert usable_rows(moved).position_array().tolist() == usable_rows(plain).position_array().tolist()
    assert tally(moved, count_classes=True, scan_numbers=True) == tally(plain, count_classes=True, scan_numbers=True)


def test_later_passes_get_the_usable_rows_without_a_copy():
    batch = usable_first(Batch((np.array([1, np.nan, 3, 4]),), (), range(4)))
    assert usable_rows(batch).numbers[0].tolist() == [1, 3, 4]
    assert np.shares_memory(usable_rows(batch).numbers[0], batch.numbers[0])


def test_rows_that_lack_only_an_identifier_are_learnt_from_in_their_places(cli):
    rng = np.random.default_rng(0)
    table = pd.DataFrame(rng.normal(size=(200, 2)).round(3), columns=["a", "b"])
    table["y"] = (table["a"] + table["b"] / 2 > 0.1).astype(int)
    table.assign(id=[f"N{k}" if k % 7 else None for k in range(200)]).to_csv("t.csv", index=False)
    found = cli("fit", "t.csv", "-y", "y", "--model", "perceptron", "--json").json
    assert column(found) == pytest.approx(column(Perceptron().fit(table, "y")))
