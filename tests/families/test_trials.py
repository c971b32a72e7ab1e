"""The trials as one number or as arithmetic, in place of a column."""

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose
from samples import column
from scipy import stats

import sureline

DISHES = pd.DataFrame({"dose": [1, 2, 3, 4, 5], "dead": [1, 4, 9, 13, 18], "alive": [19, 16, 11, 7, 2], "n": 20})


@pytest.mark.parametrize(("trials", "shown"), [(20, "20"), ("20", "20"), ("dead + alive", "(dead+alive)")])
def test_trials_need_no_column(trials, shown, tmp_path):
    sureline.fit("dead ~ dose", DISHES.drop(columns="n"), trials=trials).save(tmp_path / "k.json")
    model, expected = sureline.load(tmp_path / "k.json"), sureline.fit("dead ~ dose", DISHES, trials="n")
    assert_allclose(column(model, "std_err"), column(expected, "std_err"))
    assert model.score(DISHES, DISHES["dead"]) == expected.score(DISHES, DISHES["dead"])
    assert f"dead / {shown} = sigmoid" in str(model.summary())


def test_one_number_of_trials_with_an_array():
    model = sureline.LogisticRegression(trials=20).fit(DISHES[["dose"]].to_numpy(), DISHES["dead"])
    assert_allclose(model.coef_, sureline.fit("dead ~ dose", DISHES, trials="n").coef_)


@pytest.mark.parametrize("trials", ["20", "dead+alive"])
def test_the_command_line_takes_them_too(cli, trials):
    DISHES.to_csv("k.csv", index=False)
    fitted = cli("fit", "k.csv", "-f", "dead ~ dose", "--trials", trials, "--save", "k.json", "--json").json
    assert_allclose(column(fitted), column(sureline.fit("dead ~ dose", DISHES, trials="n")))
    assert cli("evaluate", "k.json", "k.csv", "--json").json["accuracy"] == pytest.approx(0.77)


def test_a_number_is_no_weight():
    with pytest.raises(sureline.SurelineError, match="no column '2'"):
        sureline.fit("dead ~ dose", DISHES, weights="2")


@pytest.mark.parametrize("most", [9, 900])
def test_the_likelihood_is_the_binomials_whether_or_not_counts_repeat(most):
    rng = np.random.default_rng(0)
    n = rng.integers(1, most, 500)
    k = rng.binomial(n, 0.3)
    summary = sureline.fit("k ~ 1", {"k": k, "n": n}, trials="n").summary().to_dict()
    assert summary["log_likelihood"] == pytest.approx(stats.binom.logpmf(k, n, k.sum() / n.sum()).sum(), rel=1e-12)
