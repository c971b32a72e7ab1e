import numpy as np
import pytest
from scipy import sparse

from sureline.table import sampling
from sureline.table.batch import Batch, Category, SparseNumbers
from sureline.table.rows import LocalRows


def batch_of(n):
    return Batch((np.arange(n) * 1.0,), (), range(n), {"target": np.arange(n) % 2.0})


def test_the_checksums_in_model_files_never_change():
    assert sampling.checksum("123456789") == 0xCBF43926  # the check value of CRC-32
    places = [3, 7, 2**40 + 5]
    expected = sum((place * 0x9E3779B97F4A7C15) ** 2 % 2**64 >> 44 for place in places)
    assert sampling.checksum_of_places(Batch((), (), np.array(places))) == expected


def test_a_row_has_one_hash_however_it_is_held():
    X = np.array([[0.0, 1.5], [-0.0, 1.5], [1.5, 0.0]])
    held = (X.T, tuple(X.T.astype(np.float32)), SparseNumbers(sparse.csr_array(X)))
    hashes = [sampling.hash_rows(Batch(numbers, (), range(3), {"target": np.ones(3)})).tolist() for numbers in held]
    assert hashes[0] == hashes[1] == hashes[2]
    assert hashes[0][0] == hashes[0][1] != hashes[0][2]


def test_the_lowest_keys_come_in_order_and_are_finite():
    keys = np.array([2, np.inf, 1, 2, np.nan, 2])
    assert sampling.lowest(keys, 3).tolist() == [2, 0, 3]
    assert sampling.lowest(keys, 9).tolist() == [2, 0, 3, 5]


@pytest.mark.parametrize("period", [2, 7, 12, 100])
def test_a_scattered_sample_keeps_step_with_no_cycle(period):
    at = sampling.scattered(batch_of(60_000), 3000).position_array()
    assert np.bincount(at % period, minlength=period) == pytest.approx(3000 / period, rel=0.25)


def test_a_sample_does_not_depend_on_the_batches():
    def some(batch):
        return sampling.scattered(batch, 50)

    whole = batch_of(1000)
    assert some(sampling.gather(LocalRows(whole.split(64)), some)).positions.tolist() == some(whole).positions.tolist()


def test_folds_share_out_each_class():
    classes = np.arange(103) % 10 == 0
    folds = sampling.deal_folds(sampling.shuffled(np.arange(103)), 5, classes)
    assert [np.ptp(np.bincount(each)) for each in (folds, folds[classes], folds[~classes])] == [1, 1, 1]


def test_unused_levels_go_and_gaps_stay():
    found = Category(np.array([2, -1, 0, 2]), ["a", "b", "c"]).without_unused()
    assert (found.codes.tolist(), found.levels) == ([1, -1, 0, 1], ["a", "c"])
