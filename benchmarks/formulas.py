"""A formula with interactions on a large data frame, beside glum's; and a small file from the command line."""

from functools import partial
from pathlib import Path

import numpy as np
import pandas as pd
from glum import GeneralizedLinearRegressor
from scipy.special import expit

import sureline
from benchmarks.commands import best_runs, sureline_fit
from benchmarks.measure import best_time, duration, peak_bytes, print_table, require

ROWS, NUMBERS = 1_000_000, [f"x{j}" for j in range(10)]
TERMS = " + ".join([*NUMBERS, "g*h", "x0:g"])
PEER_TOLERANCE = 0.02  # standard errors; glum stops sooner than we do
PENGUINS = str(Path(__file__).parents[1] / "examples/penguins.csv")


def run():
    table = _table()
    rows = [_beside_glum(table, "logistic", "binomial", "event"), _beside_glum(table, "linear", "normal", "y")]
    header = ["model", "sureline", "glum", "ratio", "sureline's memory", "glum's"]
    print_table("1,000,000 rows of 10 numbers + g*h + x0:g, with 20 and 5 levels", header, rows)
    print_table("The penguins command, from start to exit", ["options", "time"], _commands())


def _table(rows=ROWS):
    rng = np.random.default_rng(0)
    X, g, h = rng.standard_normal((len(NUMBERS), rows)), rng.integers(20, size=rows), rng.integers(5, size=rows)
    score = rng.normal(0, 0.3, len(X)) @ X + rng.normal(0, 0.5, (20, 5))[g, h] + rng.normal(0, 0.3, 20)[g] * X[0]
    return pd.DataFrame(dict(zip(NUMBERS, X, strict=True))).assign(
        g=pd.Categorical.from_codes(g, [f"g{k:02}" for k in range(20)]),
        h=pd.Categorical.from_codes(h, [f"h{k}" for k in range(5)]),
        y=score + rng.standard_normal(rows),
        event=(rng.random(rows) < expit(score)).astype(float),
    )


def _beside_glum(table, model, family, target):
    formula = f"{target} ~ {TERMS}"
    ours = partial(sureline.fit, formula, table, model=model)

    def peer():
        return GeneralizedLinearRegressor(family=family, alpha=0, formula=formula, drop_first=True).fit(table)

    ours()  # loads the kernels
    (our_time, fitted), (peer_time, theirs) = best_time(ours, budget=2), best_time(peer, repeats=3)
    terms = fitted.summary().to_dict()["terms"]
    found = dict(zip(map(_key, ["intercept", *theirs.feature_names_]), [theirs.intercept_, *theirs.coef_], strict=True))
    require(len(found) == len(terms), "glum has other terms")
    furthest = max(abs(found[_key(term["name"])] - term["coef"]) / term["std_err"] for term in terms)
    require(furthest < PEER_TOLERANCE, f"a coefficient is {furthest:.2g} standard errors from glum's")
    memory = (f"{peak_bytes(each) / 1e6:,.0f} MB" for each in (ours, peer))
    return [model, duration(our_time), duration(peer_time), f"**{peer_time / our_time:.1f}**", *memory]


def _key(name):
    return frozenset(name.split(":"))


def _commands():
    start = sureline_fit(PENGUINS)[:4]
    options = [
        ["-y", "sex", "-x", "body_mass_g", "-x", "species"],
        ["-f", "sex ~ body_mass_g + species"],
        ["-f", "sex ~ log(body_mass_g) * species"],
    ]
    runs = best_runs([[*start, *each, "--json"] for each in options], rounds=5)
    require(runs[0].terms == runs[1].terms, "a formula and -x give different fits")
    return [[f"`{' '.join(each)}`", duration(run.seconds)] for each, run in zip(options, runs, strict=True)]
