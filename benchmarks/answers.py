"""Clustered errors beside statsmodels, effects beside the fit, and comparisons beside emmeans."""

from functools import partial

import numpy as np
import pandas as pd
import statsmodels.api as sm
from scipy.special import expit

import sureline
from benchmarks.measure import best_time, duration, peak_bytes, print_table, require
from benchmarks.rscript import run_r

ROWS, COLUMNS = 1_000_000, 10


def run():
    rows = [_clustered(10_000), _clustered(500_000)]
    header = ["clusters", "sureline", "statsmodels", "ratio", "memory, ours and theirs"]
    print_table("Clustered least squares, 1,000,000 x 10", header, rows)
    print_table("Effects of ten features, 1,000,000 rows", ["model", "fit", "effects", "effects / fit"], _effects())
    print_table(
        "Comparisons beside emmeans, after the fit", ["question", "sureline", "emmeans", "ratio"], _beside_emmeans()
    )


def _table():
    rng = np.random.default_rng(0)
    table = pd.DataFrame(rng.standard_normal((ROWS, COLUMNS)), columns=[f"x{j}" for j in range(COLUMNS)])
    return table, table.to_numpy() @ rng.standard_normal(COLUMNS) / 4, rng


def _clustered(count):
    table, score, rng = _table()
    firm = rng.integers(count, size=ROWS)
    y, Z = score + rng.standard_normal(count)[firm] + rng.standard_normal(ROWS), sm.add_constant(table.to_numpy())
    ours = partial(sureline.LinearRegression(cluster="firm").fit, table.assign(firm=firm), y)

    def theirs():
        return sm.OLS(y, Z).fit(cov_type="cluster", cov_kwds={"groups": firm}).bse

    ours()  # loads the kernels
    (seconds, model), (peer, errors) = best_time(ours, budget=1), best_time(theirs, budget=2)
    require(np.allclose(np.sqrt(model.covariance().diagonal()), errors, rtol=1e-8), "clustered errors differ")
    memory = " and ".join(f"{peak_bytes(each) / 1e6:.0f} MB" for each in (ours, theirs))
    return [f"{len(np.unique(firm)):,}", duration(seconds), duration(peer), f"**{peer / seconds:.1f}**", memory]


def _beside_emmeans():
    rng = np.random.default_rng(0)
    for count, method, adjust in (
        (6, "trt.vs.ctrl", "mvt"),
        (20, "trt.vs.ctrl", "mvt"),
        (6, "pairwise", "tukey"),
        (40, "pairwise", "tukey"),
    ):
        g, x = rng.choice(count, 2000, p=rng.dirichlet(np.full(count, 8))), rng.normal(size=2000)
        table = {"g": g, "x": x, "y": x + g / count / 4 + rng.normal(size=2000)}
        asked = {"versus": 0, "adjust": "dunnett"} if adjust == "mvt" else {"differences": True, "adjust": adjust}
        ours = partial(sureline.fit("y ~ C(g) + x", table).means, table, "g", **asked)
        script = f"""
            d <- data.frame(g = factor(read("g")), x = read("x"), y = read("y")); m <- lm(y ~ g + x, d)
            ask <- function() summary(contrast(emmeans(m, "g"), "{method}"), infer = TRUE, adjust = "{adjust}")
            seconds <- min(replicate(2, system.time(found <<- ask())[["elapsed"]])); cat(seconds, found$p.value)
        """
        if (peer := run_r("emmeans", script, **table)) is None:
            return
        ours()  # imports SciPy's parts
        seconds, found = best_time(ours, budget=1)
        require(np.allclose(found["p_value"], peer[1:], atol=3e-3 if adjust == "mvt" else 1e-4), "p-values differ")
        name = f"{asked['adjust'].title()}, {count} levels"
        yield [name, duration(seconds), duration(peer[0]), f"**{peer[0] / seconds:.1f}**"]


def _effects():
    table, score, rng = _table()
    table = table.assign(y=score + rng.standard_normal(ROWS), event=rng.random(ROWS) < expit(score))
    table["kind"] = (np.c_[0 * score, score, -score] + rng.gumbel(size=(ROWS, 3))).argmax(axis=1)
    plain = " + ".join(f"x{j}" for j in range(COLUMNS))
    for name, formula, model in (
        ("least squares", f"y ~ {plain}", "linear"),
        ("logistic", f"event ~ {plain}", "logistic"),
        ("logistic, with x0:x1 and x2^2", f"event ~ {plain} + x0:x1 + x2^2", "logistic"),
        ("three classes", f"kind ~ {plain}", "logistic"),
    ):
        fit = partial(sureline.fit, formula, table, model=model)
        fit()
        fitting, fitted = best_time(fit, repeats=3, budget=1)
        seconds, found = best_time(partial(fitted.effects, table), repeats=3, budget=1)
        predict = getattr(fitted, "predict_proba", fitted.predict)
        below, above = (predict(table.assign(x0=table["x0"] + step)).mean(axis=0) for step in (-1e-4, 1e-4))
        ours = found.filter(feature="x0")["estimate"][-1]
        require(np.isclose(ours, np.ravel(above - below)[-1] / 2e-4, rtol=1e-6), f"an effect is off for {name}")
        yield [name, duration(fitting), duration(seconds), f"**{seconds / fitting:.1f}**"]
