"""How often intervals cover and tests err: with clusters, among many comparisons, and for curves. It is slow."""

from functools import partial

import numpy as np
import polars as pl
from scipy.special import expit

import sureline
from benchmarks.measure import print_table
from sureline import GaussianBasisRegression

SAMPLES = 2000
UNBALANCED = [
    ("groups of 2 to 40", (2, 3, 5, 10, 40), "y ~ C(g)", {}),
    ("a control of 40, and groups of 2 to 10", (40, 2, 3, 5, 10), "y ~ C(g)", {}),
    ("groups of 3 to 20 that differ in a covariate", (3, 20, 4, 9, 6), "y ~ C(g) + x", {}),
    ("groups of 15 to 120, in 44 clusters", (20, 15, 25, 40, 120), "y ~ C(g)", {"cluster": "firm"}),
    ("two classes, in groups of 30 to 200", (30, 40, 60, 200), "I(y > 0.5) ~ C(g)", {}),
]


def run():
    print_table(
        f"Coverage of 95% intervals in {SAMPLES:,} clustered samples", ["interval", "clustered", "plain"], _clustered()
    )
    header = ["design", "Tukey", "Dunnett", "unadjusted pairs"]
    print_table(f"Samples of {SAMPLES:,} with any false finding at 5%", header, _family_wise_errors())
    print_table("Coverage of 95% bands: sin(7x), 200 rows, 300 samples", ["covered"], [[f"{_bands():.1%}"]])
    print_table("Flat curves called not flat, 200 rows", ["model", "tests", "at 5%", "at 1%"], _levels())


def _clustered():
    """Fifty clusters of eight rows, half of them treated. A cluster's rows share some of their x and of their luck."""
    rng, firm = np.random.default_rng(0), np.repeat(np.arange(50), 8)
    x, treated = rng.standard_normal(400) + rng.standard_normal(50)[firm], firm % 2
    score = x / 2 + 0.8 * treated - 0.3
    truths = {
        "least squares, a slope": 0.5,
        "least squares, a treatment given by cluster": 0.8,
        "logistic, the effect of a number": (expit(score) * expit(-score)).mean() / 2,
        "logistic, the effect of that treatment": (expit(x / 2 + 0.5) - expit(x / 2 - 0.3)).mean(),
    }
    covered = np.zeros((len(truths), 2))
    for _ in range(SAMPLES):
        luck = np.where(rng.random(400) < 0.6, rng.random(50)[firm], rng.random(400))
        noise = rng.standard_normal(400) + rng.standard_normal(50)[firm]
        table = {"x": x, "treated": treated, "firm": firm, "y": score + noise, "event": luck < expit(score)}
        for j, cluster in enumerate(("firm", None)):
            found = sureline.fit("y ~ x + treated", table, cluster=cluster).summary().to_dict()["terms"][1:]
            found += (
                sureline.fit("event ~ x + treated", table, cluster=cluster, inference="wald").effects(table).to_dicts()
            )
            covered[:, j] += [
                row["lower"] <= true <= row["upper"] for row, true in zip(found, truths.values(), strict=True)
            ]
    return [
        [name, *(f"{share:.1%}" for share in shares)] for name, shares in zip(truths, covered / SAMPLES, strict=True)
    ]


def _family_wise_errors():
    rng = np.random.default_rng(0)
    for name, sizes, formula, options in UNBALANCED:
        g, n_false = np.repeat(np.arange(len(sizes)), sizes), np.zeros(3)
        firm = np.arange(len(g)) // 5
        for _sample in range(SAMPLES):
            shared = rng.normal(size=len(g))[firm] * ("cluster" in options)
            table = {
                "g": g,
                "firm": firm,
                "x": 2 * (g % 2) + rng.normal(size=len(g)),
                "y": shared + rng.normal(size=len(g)),
            }
            means = partial(sureline.fit(formula, table, **options).means, table, "g", differences=True)
            answers = means(adjust="tukey"), means(versus=0, adjust="dunnett"), means(adjust="none")
            n_false += [each["p_value"].min() < 0.05 for each in answers]
        yield [name, *(f"{each / SAMPLES:.1%}" for each in n_false)]


def _bands():
    rng, grid, covered = np.random.default_rng(1), np.linspace(0.02, 0.98, 50), []
    for _ in range(300):
        x = rng.random(200)
        model = GaussianBasisRegression().fit(x[:, None], np.sin(7 * x) + rng.normal(0, 0.3, 200))
        lower, upper = model.predict_interval(grid[:, None]).T
        covered.append((lower < np.sin(7 * grid)) & (np.sin(7 * grid) < upper))
    return np.mean(covered)


def _levels():
    """The target follows x, and z follows x too, but adds nothing."""
    cases = [
        ("a number ~ s(x) + s(z)", 1000, {}),
        ("a number ~ s(x) + s(z, by=g)", 400, {}),
        ("noise ~ s(z, w)", 400, {}),
        ("uneven noise ~ s(x) + s(z)", 500, {"errors": "robust"}),
        ("two classes ~ s(x) + s(z)", 600, {}),
        ("a count ~ s(x) + s(z)", 600, {"model": "poisson"}),
        ("three classes ~ s(x) + s(z)", 400, {"model": "logistic"}),
    ]
    rng, n = np.random.default_rng(2), 200
    for name, samples, options in cases:
        (target, terms), p_values = name.split(" ~ "), []
        for _ in range(samples):
            x, noise = rng.random(n), rng.normal(size=n)
            z, score = x / 2 + rng.random(n), np.sin(6 * x)
            targets = {"a number": score + noise, "noise": noise, "uneven noise": score + noise * z}
            targets |= {"two classes": rng.logistic(size=n) < score, "a count": rng.poisson(np.exp(score))}
            if target == "three classes":
                targets[target] = np.argmax(np.c_[0 * x, score, 2 * x - 1] + rng.gumbel(size=(n, 3)), axis=1)
            table = pl.DataFrame({"x": x, "z": z, "w": rng.normal(size=n), "g": np.arange(n) % 2, "y": targets[target]})
            tests = sureline.fit(f"y ~ {terms}", table, **options).summary().to_dict()["tests"]
            p_values += [each["p_value"] for each in tests if each["name"].startswith("s(z")]
        label = f"{target} ~ `{terms}`" + (", robust" if "errors" in options else "")
        yield [label, f"{len(p_values):,}", *(f"{np.mean(np.array(p_values) < level):.1%}" for level in (0.05, 0.01))]
