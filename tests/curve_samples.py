"""Tables with known curves."""

import numpy as np
import pandas as pd
from samples import found
from scipy.special import expit, logit, softmax

GRID = np.linspace(0.02, 0.98, 60)


def wave(n, frequency=7, noise=0.3, seed=0):
    rng = np.random.default_rng(seed)
    x = rng.random(n)
    return x[:, None], np.sin(frequency * x) + rng.normal(0, noise, n)


def freedom(model):
    return {curve["name"]: curve["edf"] for curve in found(model)["curves"]}


BY_GROUP = "s(x, by=g) + s(z) + v"


# The target with its offset, the options, and the score from the prediction.
FAMILIES = {
    "linear": ("y ~ ", {}, lambda model, rows: model.predict(rows)),
    "logistic": ("event ~ ", {}, lambda model, rows: logit(model.predict_proba(rows)[:, 1])),
    "k of n": ("k ~ ", {"trials": "t"}, lambda model, rows: logit(model.predict(rows))),
    "poisson": ("count ~ offset(log(t)) + ", {"model": "poisson"}, lambda m, rows: np.log(m.predict(rows) / rows["t"])),
    "negbin": ("spread ~ ", {"model": "negbin"}, lambda model, rows: np.log(model.predict(rows))),
    "gamma": ("amount ~ ", {"model": "gamma"}, lambda model, rows: np.log(model.predict(rows))),
    "ordinal": ("grade ~ ", {"model": "ordinal"}, lambda model, rows: -logit(model.predict_proba(rows)[:, 0])),
}


def table(n, seed=0):
    rng = np.random.default_rng(seed)
    x, z, v, g, t = (
        rng.random(n),
        rng.normal(size=n),
        rng.normal(size=n),
        rng.choice(["a", "b"], n),
        rng.integers(1, 6, n),
    )
    score = np.where(g == "a", np.sin(7 * x), x) + np.tanh(2 * z) / 2 + 0.3 * v
    mean, latent = np.exp(score), score + rng.logistic(size=n)
    return pd.DataFrame(
        {"x": x, "z": z, "v": v, "g": g, "t": t, "score": score, "y": score + rng.normal(0, 0.5, n)}
        | {"event": latent > 0, "grade": np.digitize(latent, [0, 1, 2]), "k": rng.binomial(t, expit(score))}
        | {"count": rng.poisson(t * mean), "spread": rng.poisson(mean * rng.gamma(2, 0.5, n))}
        | {"amount": rng.gamma(4, mean / 4), "family": np.arange(n) // 20}
    )


def by_name(model, key, value):
    return {each["name"]: each[value] for each in found(model)[key]}


def three_classes(n, frequency=2):
    rng = np.random.default_rng(0)
    x, z = rng.uniform(-3, 3, (2, n))
    scores = np.c_[0 * x, x**2 / 2 - 1, 2 * np.sin(frequency * x) + z / 3]
    labels = np.array(list("abc"))[np.argmax(scores + rng.gumbel(size=scores.shape), axis=1)]
    return pd.DataFrame({"x": x, "z": z, "y": labels}), softmax(scores, axis=1)


def panel(n, n_levels):
    rng, rows = np.random.default_rng(0), table(n)
    firm = rng.permutation(n) % n_levels
    level = rng.normal(size=n_levels)[firm]
    score = rows["score"] + level / 2
    return rows.assign(firm=firm, level=level, y=rows["y"] + level, visits=rng.poisson(np.exp(score + 2)))
