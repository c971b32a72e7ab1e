import numpy as np
import pandas as pd
import pytest
import statsmodels.api as sm
import statsmodels.formula.api as smf

import sureline
from sureline import SurelineWarning


@pytest.fixture
def table():
    rng = np.random.default_rng(0)
    made = pd.DataFrame({"x": rng.normal(size=90), "g": rng.choice(list("abcdef"), 90), "firm": np.arange(90) % 15})
    made["count"], made["y"] = rng.poisson(np.exp(1 + made.x / 2)), 1e3 * (made.x + rng.normal(size=90))
    return made.assign(event=(made.y > 0) * 1, x=made.x.mask(made.index == 4))


@pytest.mark.parametrize(
    ("target", "options", "family"),
    [
        ("y", {}, "Gaussian"),
        ("y", {"cluster": "firm"}, "Gaussian"),
        ("count", {"model": "poisson", "errors": "model"}, "Poisson"),
        ("event", {}, "Binomial"),
    ],
)
def test_they_agree_with_statsmodels_and_keep_their_rows(table, target, options, family):
    found = sureline.fit(f"{target} ~ x + g", table, **options).residuals(table)
    peer = smf.glm(f"{target} ~ x + g", table, family=getattr(sm.families, family)()).fit(tol=1e-13)
    leverage, distance = (influence := peer.get_influence()).hat_matrix_diag, influence.cooks_distance[0]
    standardised = peer.resid_deviance / np.sqrt(peer.scale * (1 - leverage))
    assert found.row(4) == (None,) * 5
    expected = np.c_[peer.fittedvalues, peer.resid_response, standardised, leverage, distance]
    assert found.drop_nulls().to_numpy() == pytest.approx(expected, rel=1e-5)


def test_the_leverages_of_ordered_classes_add_up_to_the_parameters(table):
    table = table.assign(grade=np.digitize(table["count"], [2, 4]))
    assert sureline.fit("grade ~ x", table, model="ordinal").residuals(table)["leverage"].sum() == pytest.approx(
        3, abs=0.3
    )


def test_other_rows_are_pointed_out(table):
    with pytest.warns(SurelineWarning, match="only for a row that was fitted"):
        sureline.fit("y ~ x", table).residuals(table[:50])
    with pytest.warns(SurelineWarning, match="no standardised residuals"):
        found = sureline.fit("y ~ x", table, errors="robust").residuals(table.assign(y=table.y[::-1].to_numpy()))
    assert found["leverage"].is_null().all()
