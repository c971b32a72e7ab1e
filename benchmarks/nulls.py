"""How often a default test rejects a true null at 5%, on awkward designs.

To add a design, write a function from a random generator to a p-value, or None where sureline gives no test, and give
it a row in `DESIGNS`. `python -m benchmarks.nulls 300 treated` runs 300 samples of the rows that say "treated".
"""

import re
import sys
import warnings
from functools import partial

import numpy as np
from scipy.special import expit

import sureline
from benchmarks.measure import print_table


def p_of(model, name):
    """Of a whole term."""
    return next(test["p_value"] for test in model.summary().to_dict()["tests"] if test["name"] == name)


def clusters(rng, sizes, spread=0.5):
    """Each row's cluster, and noise of which by default a fifth is the cluster's."""
    g = np.repeat(np.arange(len(sizes)), sizes)
    return g, rng.normal(0, spread, len(sizes))[g] + rng.normal(size=len(g))


OUTCOMES = {
    "linear": lambda rng, z: z,
    "logistic": lambda rng, z: rng.binomial(1, expit(z)),
    "poisson": lambda rng, z: rng.poisson(np.exp(1 + z / 2)),
    "ordinal": lambda rng, z: np.digitize(z, [-0.5, 0.5]),
    "classes": lambda rng, z: np.digitize(z, [-0.5, 0.5]),
}


def treated(rng, count, sizes=(10,) * 40, model="linear", effect=0.0, spread=0.5):
    g, noise = clusters(rng, sizes, spread)
    table = {"g": g, "x": (g < count) * 1, "y": OUTCOMES[model](rng, noise + effect * (g < count))}
    return p_of(sureline.fit("y ~ x", table, model=model.replace("classes", "logistic"), cluster="g"), "x")


def by_cluster(rng, sizes, draw=lambda rng, count: rng.normal(size=count)):
    g, y = clusters(rng, sizes)
    return p_of(sureline.fit("y ~ x", {"g": g, "x": draw(rng, len(sizes))[g], "y": y}, cluster="g"), "x")


def within_clusters(rng, sizes):
    """Each cluster has its own slope, about a mean of zero."""
    g, noise = clusters(rng, sizes)
    x = rng.normal(size=len(g))
    table = {"g": g, "x": x, "y": noise + x * rng.normal(0, 0.3, len(sizes))[g]}
    return p_of(sureline.fit("y ~ x", table, cluster="g"), "x")


def states(rng, count, formula="y ~ law + C(year) | state"):
    state, year = np.divmod(np.arange(240), 8)
    y = rng.normal(size=(30, 8)).cumsum(axis=1).ravel()
    table = {"state": state, "year": year, "law": ((state < count) & (year > 3)) * 1, "y": y}
    return p_of(sureline.fit(formula, table, cluster="state"), "law")


def factor(rng, levels, effect=0.0):
    g, y = clusters(rng, (10,) * 40)
    table = {"g": g, "k": g % levels, "y": y + effect * (g % levels == 0)}
    return p_of(sureline.fit("y ~ C(k)", table, cluster="g"), "k")


def two_ways(rng, firms, years, shared=0.5, formula="y ~ x"):
    """The feature and the noise each have a part for the firm and a part for the year."""
    firm, year = np.divmod(np.arange(firms * years), years)
    x, y = rng.normal(size=(2, len(firm))) + shared * (
        rng.normal(size=(2, firms))[:, firm] + rng.normal(size=(2, years))[:, year]
    )
    return p_of(sureline.fit(formula, {"firm": firm, "year": year, "x": x, "y": y}, cluster=["firm", "year"]), "x")


def band(rng):
    """Zero if the band misses the mean of three treated clusters."""
    g, y = clusters(rng, (10,) * 40)
    model = sureline.fit("y ~ x + z", {"g": g, "x": (g < 3) * 1, "z": rng.normal(size=400), "y": y}, cluster="g")
    ((lower, upper),) = model.predict_interval({"x": [1], "z": [0.5]})
    return float(lower < 0 < upper)


def sampled_levels(rng, levels, size):
    n = levels * size
    table = {"k": np.arange(n) % levels, "w": rng.lognormal(0, 0.7, n), "y": rng.normal(size=n)}
    return p_of(sureline.fit("y ~ C(k)", table, weights="w", weight_kind="sampling"), "k")


def sampled_slope(rng):
    table = {"x": rng.normal(size=100), "w": rng.lognormal(0, 1.5, 100), "y": rng.normal(size=100)}
    return p_of(sureline.fit("y ~ x", table, weights="w", weight_kind="sampling"), "x")


def rare_group(rng):
    x = (np.arange(100) < 3) * 1
    return p_of(sureline.fit("y ~ x", {"x": x, "y": rng.normal(size=100) * (1 + 2 * x)}, errors="robust"), "x")


def skewed_feature(rng):
    x = rng.lognormal(size=50)
    return p_of(sureline.fit("y ~ x", {"x": x, "y": rng.normal(size=50) * np.sqrt(x)}, errors="robust"), "x")


def counts(rng, formula, **options):
    t = rng.lognormal(2, 1.5, 200)
    k = rng.poisson(t * rng.gamma(3, 1 / 3, 200))
    table = {"x": rng.normal(size=200), "t": t, "k": k, "rate": k / t}
    return p_of(sureline.fit(formula, table, model="poisson", **options), "x")


def k_of_n(rng, most):
    n = np.rint(20 * (most / 20) ** rng.random(60)).astype(int)
    table = {"x": rng.normal(size=60), "n": n, "k": rng.binomial(n, rng.beta(4, 4, 60))}
    return p_of(sureline.fit("k ~ x", table, trials="n"), "x")


def beside_many_levels(rng, band=False, **options):
    """Too many levels to write out. The noise grows with x, or each cluster has a slope of its own."""
    k = np.repeat(np.arange(320), 6)
    x, g, y = rng.normal(size=len(k)), rng.integers(0, 12, len(k)), rng.normal(size=len(k))
    y = y + rng.normal(size=12)[g] * (1 + x) / 2 if "cluster" in options else y * np.exp(x / 2)
    model = sureline.fit("y ~ x + C(k)", {"x": x, "g": g, "k": k, "y": y}, **options)
    if not band:
        return p_of(model, "x")
    ((lower, upper),) = model.predict_interval({"x": [0], "k": [1]})
    return float(lower < 0 < upper)


def sparse_counts(rng, name):
    """Most samples have levels with no events, and so the weakened Firth penalty. Gives 0 if the interval misses."""
    k, x, levels = np.repeat(np.arange(15), 5), rng.normal(size=75), rng.normal(-1.2, 0.5, 15)
    model = sureline.fit(
        "y ~ x + C(k)", {"x": x, "k": k, "y": rng.poisson(np.exp(levels[k] + 0.4 * x))}, model="poisson"
    )
    term = next(each for each in model.summary().to_dict()["terms"] if each["name"] == name)
    return float(term["lower"] < {"x": 0.4, "k[1]": levels[1] - levels[0]}[name] < term["upper"])


def few_counts(rng, size):
    k = np.arange(4 * size) % 4
    table = {"k": k, "y": rng.poisson(20 * rng.gamma(2, 0.5, len(k)))}
    return p_of(sureline.fit("y ~ C(k)", table, model="negbin"), "k")


def few_mildly_overdispersed(rng):
    t = rng.lognormal(1, 1, 20)
    table = {"x": rng.normal(size=20), "t": t, "y": rng.poisson(t * rng.gamma(6, 1 / 6, 20))}
    return p_of(sureline.fit("y ~ x + offset(log(t))", table, model="poisson"), "x")


def curves_by_group(rng):
    g = np.repeat([0, 1], 60)
    x = rng.uniform(0, 2, 120) + 0.7 * g
    table = {"x": x, "g": np.array(["a", "b"])[g], "y": 2 * x + rng.normal(size=120)}
    return p_of(sureline.fit("y ~ s(x, by=g)", table), "g")


def flat_curve(rng):
    g, y = clusters(rng, (20,) * 15)
    table = {"g": g, "x": rng.normal(size=15)[g] + rng.normal(size=300), "y": y}
    return p_of(sureline.fit("y ~ s(x)", table, cluster="g"), "s(x)")


def random_treated(rng, count=8, treated=4, model="linear", spread=1.0, sizes=(5, 15)):
    g = np.repeat(np.arange(count), rng.integers(*sizes, count))
    z = rng.normal(0, spread, count)[g]
    y = z + rng.normal(size=len(g)) if model == "linear" else OUTCOMES[model](rng, z)
    return p_of(sureline.fit("y ~ x + (1 | g)", {"g": g, "x": (g < treated) * 1, "y": y}, model=model), "x")


def random_factor(rng):
    g, y = clusters(rng, rng.integers(2, 20, 12), 1.0)
    return p_of(sureline.fit("y ~ C(k) + (1 | g)", {"g": g, "k": g % 4, "y": y}), "k")


def random_slopes(rng, model="linear", spread=0.5):
    g, x = np.repeat(np.arange(10), 20), rng.normal(size=200)
    z = rng.normal(size=10)[g] + x * rng.normal(0, spread, 10)[g]
    y = z + rng.normal(size=200) if model == "linear" else OUTCOMES[model](rng, z)
    return p_of(sureline.fit("y ~ x + (x | g)", {"g": g, "x": x, "y": y}, model=model), "x")


def subjects_by_items(rng, model="linear"):
    """The condition belongs to the item, and each subject has its own response to it."""
    subject, item = np.divmod(np.arange(240), 12)
    x = item % 2
    z = rng.normal(size=20)[subject] + rng.normal(0, 0.7, 12)[item] + x * rng.normal(0, 0.4, 20)[subject]
    y = z + rng.normal(size=240) if model == "linear" else OUTCOMES[model](rng, z)
    table = {"subject": subject, "item": item, "x": x, "y": y}
    return p_of(sureline.fit("y ~ x + (x | subject) + (1 | item)", table, model=model), "x")


def random_overdispersed(rng, name):
    g, x = np.repeat(np.arange(20), 8), rng.normal(size=160)
    y = rng.poisson(np.exp(1.5 + rng.normal(0, 0.5, 20)[g]) * rng.gamma(3, 1 / 3, 160))
    table = {"g": g, "within": x, "between": g % 2, "y": y}
    return p_of(sureline.fit("y ~ within + between + (1 | g)", table, model="poisson"), name)


def random_band(rng, level):
    """Zero if the interval misses: for the mean of the first group, or for an observation in a new one."""
    g, effects = np.repeat(np.arange(8), 6), rng.normal(size=9)
    model = sureline.fit("y ~ 1 + (1 | g)", {"g": g, "y": effects[g] + rng.normal(size=48)})
    ((lower, upper),) = model.predict_interval({"g": [level]}, kind="observation" if level else "mean")
    return float(lower < effects[level] + (rng.normal() if level else 0) < upper)


def random_flat_curve(rng):
    g, y = clusters(rng, (20,) * 15, 1.0)
    table = {"g": g, "x": rng.normal(size=15)[g] + rng.normal(size=300), "y": y}
    return p_of(sureline.fit("y ~ s(x) + (1 | g)", table), "s(x)")


ONE_LARGE = (490, *(10,) * 49)
DESIGNS = {
    "40 clusters, 1 treated": partial(treated, count=1),
    "40 clusters, 2 treated": partial(treated, count=2),
    "40 clusters, 3 treated": partial(treated, count=3),
    "40 clusters, 20 treated": partial(treated, count=20),
    "6 clusters, 3 treated": partial(treated, count=3, sizes=(10,) * 6),
    "40 clusters, 3 treated, logistic": partial(treated, count=3, model="logistic"),
    "40 clusters, 3 treated, Poisson": partial(treated, count=3, model="poisson"),
    "40 clusters, 3 treated, ordinal": partial(treated, count=3, model="ordinal"),
    "40 clusters, 5 treated, three classes": partial(treated, count=5, model="classes"),
    "the band at 3 treated clusters of 40": band,
    "30 absorbed states, 1 treated": partial(states, count=1),
    "30 absorbed states, 3 treated": partial(states, count=3),
    "30 states, 1 treated, with the years absorbed": partial(states, count=1, formula="y ~ law + C(state) | year"),
    "a factor of 4 levels over 40 clusters": partial(factor, levels=4),
    "a factor of 12 levels over 40 clusters": partial(factor, levels=12),
    "one large cluster of 50, with half of the rows: 25 treated": partial(treated, count=25, sizes=ONE_LARGE),
    "one large cluster: the same, with half of the noise shared": partial(treated, count=25, sizes=ONE_LARGE, spread=1),
    "one large cluster: a number for each cluster": partial(by_cluster, sizes=ONE_LARGE),
    "one large cluster: a slope that varies by cluster": partial(within_clusters, sizes=ONE_LARGE),
    "30 clusters of 2 to 200 rows": partial(by_cluster, sizes=np.geomspace(2, 200, 30).astype(int)),
    "30 clusters, a skewed number for each": partial(
        by_cluster, sizes=(10,) * 30, draw=lambda rng, count: rng.lognormal(size=count)
    ),
    "two ways, 50 firms by 5 years": partial(two_ways, firms=50, years=5, shared=1),
    "two ways, 10 by 10": partial(two_ways, firms=10, years=10, shared=1),
    "two ways, 30 by 30": partial(two_ways, firms=30, years=30),
    "two ways, 10 by 10, but independent rows": partial(two_ways, firms=10, years=10, shared=0),
    "two ways, 30 absorbed firms by 10 years": partial(two_ways, firms=30, years=10, formula="y ~ x | firm"),
    "a flat curve over 15 clusters": flat_curve,
    "sampling weights, 40 levels of 5 rows": partial(sampled_levels, levels=40, size=5),
    "sampling weights, 300 levels of 5 rows": partial(sampled_levels, levels=300, size=5),
    "very uneven sampling weights, 100 rows": sampled_slope,
    "robust errors, 3 noisy rows against 97": rare_group,
    "robust errors, a skewed feature, 50 rows": skewed_feature,
    "overdispersed counts, uneven exposure": partial(counts, formula="k ~ x + offset(log(t))"),
    "overdispersed rates": partial(counts, formula="rate ~ x", weights="t"),
    "overdispersed k of 20 to 60": partial(k_of_n, most=60),
    "overdispersed k of 20 to 2,000": partial(k_of_n, most=2000),
    "320 levels: a slope, with robust errors": partial(beside_many_levels, errors="robust"),
    "320 levels: the band at one, with robust errors": partial(beside_many_levels, band=True, errors="robust"),
    "320 levels: a slope, with 12 clusters that cross them": partial(beside_many_levels, cluster="g"),
    "320 levels: the band at one, with those clusters": partial(beside_many_levels, band=True, cluster="g"),
    "sparse counts in 15 levels: the true slope": partial(sparse_counts, name="x"),
    "sparse counts in 15 levels: a true difference of levels": partial(sparse_counts, name="k[1]"),
    "negative binomial, 4 groups of 6": partial(few_counts, size=6),
    "negative binomial, 4 groups of 15": partial(few_counts, size=15),
    "20 mildly overdispersed counts": few_mildly_overdispersed,
    "`g` in `s(x, by=g)`, where the groups differ in x": curves_by_group,
    "random: eight groups, 4 treated": random_treated,
    "random: eight groups, 1 treated": partial(random_treated, treated=1),
    "random: eight groups that do not differ": partial(random_treated, spread=0.0),
    "random: eight groups of 1 to 60 rows": partial(random_treated, sizes=(1, 60), spread=0.4),
    "random: eight groups, logistic": partial(random_treated, model="logistic", sizes=(20, 40)),
    "random: eight groups, Poisson": partial(random_treated, model="poisson"),
    "random: 60 groups of 2 to 4 rows, logistic": partial(
        random_treated, count=60, treated=30, model="logistic", spread=2.0, sizes=(2, 5)
    ),
    "random: a factor of 4 levels over 12 groups": random_factor,
    "random: slopes of 10 groups": random_slopes,
    "random: slopes of 10 groups, logistic": partial(random_slopes, model="logistic"),
    "random: 20 subjects by 12 items": subjects_by_items,
    "random: 20 subjects by 12 items, logistic": partial(subjects_by_items, model="logistic"),
    "random: overdispersed counts, a term within groups": partial(random_overdispersed, name="within"),
    "random: overdispersed counts, a term between groups": partial(random_overdispersed, name="between"),
    "random: the mean of one of eight groups": partial(random_band, level=0),
    "random: an observation in a ninth group": partial(random_band, level=8),
    "random: a flat curve over 15 groups": random_flat_curve,
    "a real effect: 40 clusters, 20 treated": partial(treated, count=20, effect=0.5),
    "a real effect: 12 levels over 40 clusters": partial(factor, levels=12, effect=1.5),
    "a real effect: 4 levels over 40 clusters": partial(factor, levels=4, effect=0.7),
}


def shares(design, runs):
    """Of the samples that were rejected, and that had no test."""
    rng = np.random.default_rng(0)
    with warnings.catch_warnings(action="ignore"):
        p_values = np.array([design(rng) for _ in range(runs)], dtype=float)
    return np.mean(p_values < 0.05), np.mean(np.isnan(p_values))


def run(runs=500, word=""):
    chosen = ((name, design) for name, design in DESIGNS.items() if re.search(word, name))
    rows = ([name, *(f"{share:.1%}" for share in shares(design, int(runs)))] for name, design in chosen)
    print_table(f"Tests at 5% in {int(runs):,} samples", ["design", "rejected", "no test"], rows)


if __name__ == "__main__":
    run(*sys.argv[1:])
