"""Absorbed levels beside pyfixest, and what a large ordinary category costs."""

from functools import partial

import numpy as np
import pandas as pd
import pyfixest

import sureline
from benchmarks.measure import best_time, duration, peak_bytes, print_table, require


def run():
    for model in ("linear", "poisson", "logistic"):  # compiling is not timed
        terms, table = panel(model, 100_000, 10, 300)
        sureline.fit(f"y ~ {terms} + C(firm)", table, model=model, cluster="firm")
    rows = [
        _beside_pyfixest("linear", 1_000_000, 10, 10_000),
        _beside_pyfixest("poisson", 1_000_000, 10, 10_000),
        _beside_pyfixest("linear", 4_000_000, 2, 1_000_000),
        _beside_pyfixest("linear", 1_000_000, 10, 10_000, 300),
        _beside_pyfixest("poisson", 1_000_000, 10, 10_000, 300),
        _beside_pyfixest("linear", 1_000_000, 2, 10_000, 300, cluster=None),
        _beside_pyfixest("linear", 20_000, 10, 2000, 300),
        _beside_pyfixest("linear", 1_000_000, 2, 200_000, 5000),
    ]
    print_table("Absorbed and clustered levels", ["fit", "sureline", "pyfixest", "ratio"], rows)
    rows = [_as_a_term(model, n_levels) for model in ("linear", "logistic") for n_levels in (1110, 2683)]
    print_table("A category as a term", ["fit", "time", "extra memory, as a share of the input"], rows)


def panel(model, n_rows, n_columns, n_levels, n_years=0):
    """The columns are correlated with the levels, so ignoring those would give other coefficients."""
    rng = np.random.default_rng(0)
    firm = rng.integers(n_levels, size=n_rows)
    level = rng.standard_normal(n_levels)[firm] / 2
    years = {"year": rng.integers(n_years, size=n_rows)} if n_years else {}
    level += np.sin(years.get("year", 0)) / 2
    table = pd.DataFrame({f"x{j}": level + rng.standard_normal(n_rows) for j in range(n_columns)})
    score = table.to_numpy() @ np.linspace(-0.2, 0.3, n_columns) + level
    if model == "poisson":
        y = rng.poisson(np.exp(score))
    else:
        y = score + rng.standard_normal(n_rows) if model == "linear" else rng.logistic(size=n_rows) < score
    return " + ".join(table.columns), table.assign(firm=firm, y=y, **years)


def _beside_pyfixest(model, n_rows, n_columns, n_levels, n_years=0, cluster="firm"):
    terms, table = panel(model, n_rows, n_columns, n_levels, n_years)
    formula = f"y ~ {terms} | firm" + (" + year" if n_years else "")
    ours, fitted = best_time(partial(sureline.fit, formula, table, model=model, cluster=cluster))
    peer = pyfixest.feols if model == "linear" else pyfixest.fepois
    # pyfixest scales a Poisson model's errors for its degrees of freedom too, where R's sandwich does not.
    options = {"ssc": pyfixest.ssc(k_adj=model == "linear"), "copy_data": False, "store_data": False, "lean": True}
    theirs, other = best_time(
        partial(peer, formula, table, vcov={"CRV1": cluster} if cluster else "iid", **options), 3, 10
    )
    found = pd.DataFrame(fitted.summary().to_dict()["terms"])
    require(np.allclose(found.coef, other.coef(), rtol=1e-6), f"{model}: the coefficients differ")
    require(np.allclose(found.std_err, other.se(), rtol=1e-4), f"{model}: the standard errors differ")
    levels = f"{n_levels:,} x {n_years}" if n_years else f"{n_levels:,}"
    name = f"{model}, {n_rows:,} x {n_columns}, {levels} levels" + ("" if cluster else ", not clustered")
    return [name, duration(ours), duration(theirs), f"{theirs / ours:.1f}"]


def _as_a_term(model, n_levels):
    terms, table = panel(model, 1_000_000, 10, n_levels)
    table["firm"] = table.firm.astype("category")
    fit = partial(sureline.fit, f"y ~ {terms} + firm", table, model=model)
    seconds, fitted = best_time(fit, 3)
    errors = table.y - (fitted.predict(table) if model == "linear" else fitted.predict_proba(table)[:, 1])
    require(errors.groupby(table.firm).sum().abs().max() < 1e-5, f"{model}: a level's residuals do not add up to zero")
    share = peak_bytes(fit) / table.memory_usage().sum()
    return [f"{model}, 1,000,000 x 10, {n_levels:,} levels", duration(seconds), f"{share:.0%}"]
