"""What a weight means, against statsmodels."""

import numpy as np
import pandas as pd
import pytest
import statsmodels.api as sm
from numpy.testing import assert_allclose
from samples import column

import sureline
from sureline import LinearRegression, LogisticRegression, SurelineError

rng = np.random.default_rng(1)
CONC = np.repeat([0.5, 1, 2, 5, 10, 20], 8)
TABLE = pd.DataFrame({"conc": CONC, "w": 1 / CONC**2, "n": rng.integers(1, 5, 48)})
TABLE = TABLE.assign(area=3 + CONC * rng.normal(100, 8, 48), hit=1 * (rng.random(48) < 0.3 + CONC / 40))
X, DESIGN = TABLE[["conc"]], sm.add_constant(CONC)


def agree(model, peer):
    assert_allclose(column(model), peer.params, rtol=1e-6)
    assert_allclose(column(model, "std_err"), peer.bse, rtol=1e-6)


@pytest.mark.parametrize("scale", [1e-9, 1 / TABLE["w"].sum(), 1, 1001.5])
def test_fractional_weights_of_a_line_are_precisions_on_any_scale(scale):
    model, peer = (
        LinearRegression().fit(X, TABLE["area"], TABLE["w"] * scale),
        sm.WLS(TABLE["area"], DESIGN, TABLE["w"]),
    )
    agree(model, peer.fit())
    assert_allclose(column(model, "p_value"), peer.fit().pvalues, rtol=1e-6)
    assert "read as precisions" in str(model.summary())


@pytest.mark.parametrize("scale", [1e-9, 1, 1001.5])
def test_fractional_weights_of_other_models_are_sampling_weights_on_any_scale(scale):
    model = LogisticRegression().fit(X, TABLE["hit"], TABLE["w"] * scale)
    peer = sm.GLM(TABLE["hit"], DESIGN, sm.families.Binomial(), var_weights=TABLE["w"]).fit(tol=1e-12)
    # The last step of IRLS is a weighted line, with the same estimates and the same sandwich.
    variance = peer.mu * (1 - peer.mu)
    working = DESIGN @ peer.params + (TABLE["hit"] - peer.mu) / variance
    agree(model, sm.WLS(working, DESIGN, TABLE["w"] * variance).fit(cov_type="HC3"))
    assert "read as sampling weights" in str(model.summary())


def test_whole_weights_are_counts_unless_said_otherwise():
    copies, peer = TABLE.index.repeat(TABLE["n"]), sm.WLS(TABLE["area"], DESIGN, TABLE["n"])
    counted = LinearRegression().fit(X, TABLE["area"], TABLE["n"])
    agree(counted, sm.OLS(TABLE["area"].to_numpy()[copies], DESIGN[copies]).fit())
    assert "read as counts" in str(counted.summary())
    agree(LinearRegression(weight_kind="precision").fit(X, TABLE["area"], TABLE["n"]), peer.fit())
    agree(LinearRegression(weight_kind="sampling").fit(X, TABLE["area"], TABLE["n"]), peer.fit(cov_type="HC3"))


def test_fractional_weights_can_be_counts():
    model = LinearRegression(weight_kind="count").fit(X, TABLE["area"], TABLE["n"] + 0.5)
    agree(model, sm.GLM(TABLE["area"], DESIGN, freq_weights=TABLE["n"] + 0.5).fit())


def test_an_inverse_is_a_precision_even_where_it_is_whole():
    model = sureline.fit("area ~ conc", TABLE, weights="400 / conc^2")
    agree(model, sm.WLS(TABLE["area"], DESIGN, TABLE["w"]).fit())


@pytest.mark.parametrize(
    ("given", "kind"),
    [
        (["w"], "precision"),
        (["n", "--weight-kind", "count"], "count"),
        (["n", "--weight-kind", "sampling"], "sampling"),
    ],
)
def test_the_command_line_says_and_saves_the_reading(cli, given, kind):
    TABLE.to_csv("t.csv", index=False)
    assert f"read as {kind}" in " ".join(
        cli("fit", "t.csv", "-y", "area", "-x", "conc", "--save", "m.json", "--weights", *given).out.split()
    )
    assert sureline.load("m.json").summary().to_dict()["weight_kind"] == kind


def test_a_reading_that_cannot_apply_is_refused():
    with pytest.raises(SurelineError, match="there are none"):
        LinearRegression(weight_kind="precision").fit(X, TABLE["area"])
    with pytest.raises(SurelineError, match="robust"):
        LinearRegression(weight_kind="sampling", errors="model").fit(X, TABLE["area"], TABLE["w"])
