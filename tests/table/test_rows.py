import multiprocessing
import sys
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest
from numpy.testing import assert_array_equal
from samples import numbers
from threadpoolctl import threadpool_info, threadpool_limits

from sureline import LinearRegression
from sureline.table.batch import Batch
from sureline.table.rows import map_in_order, thread_count


def test_fits_at_the_same_time_agree_and_leave_blas_as_it_was():
    X, y, _ = numbers(300_000)
    with threadpool_limits(2), ThreadPoolExecutor(3) as pool:
        before = threadpool_info()
        fits = list(pool.map(lambda _: LinearRegression(n_jobs=2).fit(X, y).coef_, range(6)))
        assert all(library in threadpool_info() for library in before)
    assert_array_equal(fits, [fits[0]] * 6)


def exit_with_a_sum():
    sys.exit(sum(map_in_order(abs, [-3, 4], 2)))


@pytest.mark.skipif(sys.platform != "linux", reason="needs fork")
@pytest.mark.filterwarnings("ignore:.*fork:DeprecationWarning")
def test_a_forked_process_gets_its_own_threads():
    assert list(map_in_order(abs, range(-9, 0), 2)) == list(range(9, 0, -1))
    child = multiprocessing.get_context("fork").Process(target=exit_with_a_sum, daemon=True)
    child.start()
    child.join(60)
    assert child.exitcode == 7


@pytest.mark.parametrize("allowed", ["1", "1,4"])
def test_omp_num_threads_limits_the_default(monkeypatch, allowed):
    monkeypatch.setenv("OMP_NUM_THREADS", allowed)
    assert [thread_count(n_jobs) for n_jobs in (None, -1, 3)] == [1, 1, 3]


@pytest.mark.parametrize(("n", "width", "pieces"), [(200_000, 5, 2), (2_000_000, 5, 8), (2_000_000, 8, 16)])
def test_only_a_long_narrow_table_gets_longer_batches(n, width, pieces):
    batches = Batch(np.broadcast_to(0.0, (width, n)), (), range(n)).split()
    assert [each.positions for each in batches] == [range(k, k + n // pieces) for k in range(0, n, n // pieces)]
