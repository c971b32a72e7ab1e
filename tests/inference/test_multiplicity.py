import numpy as np
import pytest
from scipy import stats

from sureline.inference.multiplicity import dunnett, simultaneous, tukey


@pytest.mark.parametrize(("count", "df"), [(3, 1), (3, 2.5), (6, 65), (40, 5), (100, 1000), (10, np.inf)])
def test_tukeys_tail_is_the_studentised_ranges(count, df):
    t = np.array([0, 0.5, 2, 3.5, 5])
    p_values, reach = simultaneous(tukey(count), t, np.full(5, df), 0.95)
    assert p_values == pytest.approx(stats.studentized_range.sf(t * 2**0.5, count, df), rel=1e-5, abs=1e-9)
    assert stats.studentized_range.sf(reach[0] * 2**0.5, count, df) == pytest.approx(0.05, rel=1e-5)


@pytest.mark.parametrize("df", [3, 50, np.inf])
def test_two_means_need_no_adjustment_however_far_apart(df):
    t = np.array([0.1, 2, 9, 30])
    assert simultaneous(tukey(2), t, np.full(4, df), 0.9)[0] == pytest.approx(2 * stats.t.sf(t, df), rel=1e-3, abs=0)


@pytest.mark.parametrize("kind", ["one way", "independent", "any", "singular"])
def test_dunnetts_tail_is_the_multivariate_ts_to_three_decimals(kind):
    rng = np.random.default_rng(0)
    one_way = np.c_[np.full(5, 1 / 3), np.diag(np.array([2, 5, 9, 30, 200]) ** -0.5)]
    roots = {
        "one way": one_way,
        "independent": np.eye(5),
        "any": rng.normal(size=(5, 6)),
        "singular": rng.normal(size=(5, 2)),
    }[kind]
    roots = roots / np.linalg.norm(roots, axis=1)[:, None]
    t, df = np.array([0.7, 1.8, 2.9]), np.full(3, 12.0)
    found = simultaneous(dunnett(roots @ roots.T), t, df, 0.95)[0]
    peer = stats.multivariate_t(shape=roots @ roots.T + 1e-9 * np.eye(5), df=12, allow_singular=True, seed=0)
    expected = [1 - peer.cdf(np.full(5, each), lower_limit=np.full(5, -each), maxpts=100_000) for each in t]
    assert found == pytest.approx(expected, abs=5e-4)
    assert (found == simultaneous(dunnett(roots @ roots.T), t, df, 0.95)[0]).all()
