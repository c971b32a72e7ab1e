"""From each released format to the next, on plain JSON values. They do not depend on today's classes."""

from typing import Any

import numpy as np

from sureline.design.terms import Scaled
from sureline.formula.tree import call, column, number
from sureline.storage.recorded import Json, place, typed


def from_version_3(model: Json) -> Json:
    """Version 3 kept the results of every kind of model among the findings."""
    findings = model["findings"]
    findings.pop("n_clusters", None)  # the degrees of freedom give it
    findings["digest"] = _taken(findings, "skill", "averages")
    for key, kind in {"path": "PathModel", "verdict": "PerceptronModel", "random": "MixedModel"}.items():
        if result := findings.pop(key, None):
            model |= {"type": kind, key: result}
    return {"type": "Model"} | model


def from_version_2(model: Json) -> Json:
    """Version 2 left these options out where they had their defaults, and kept all the findings side by side."""
    defaults = {"missing": "raise", "weight_kind": "auto", "firth": "auto", "errors": "auto", "inference": "auto"}
    model["spec"] = defaults | model["spec"]
    model["outcome"]["family"] = {"name": model["outcome"]["family"]}
    model["formula"]["absorbed"] = list(filter(None, [model["formula"].get("absorbed")]))
    findings, uncertainty = model["findings"], model["uncertainty"]
    figures = ("edf", "loss", "log_likelihood", "aic", "bic", "dispersion", "residual_sd", "r_squared")
    findings["goodness"] = _taken(findings, *figures)
    kept = _taken(findings, "tests", "term_roots")
    if kind := findings.get("inference"):
        findings["inference"] = {"kind": kind, **kept}
    if uncertainty and "split" in uncertainty:
        uncertainty["root"] = uncertainty.pop("split")
    _without_words(model)
    return model


def _without_words(model: Json) -> None:
    findings, reading = model["findings"], model["findings"]["reading"]
    names = [*model["inputs"], *findings.get("dropped_terms", ()), *(term["name"] for term in findings["terms"])]
    findings["notes"] = [typed(note, names) for note in findings.get("notes", ())]
    reading["description"] = [typed(note, names) for note in reading.get("description", ())]
    if verdict := findings.get("verdict"):
        verdict["witness_rows"] = list(map(place, verdict.get("witness_rows", ())))


def _taken(source: Json, *keys: str) -> Json:
    return {key: source.pop(key) for key in keys if key in source}


def from_version_1(old: Json) -> Json:
    """Its slots were in the order that a design still has."""
    settings, outcome, design, uncertainty = old["settings"], old["outcome"], old["design"], old["uncertainty"]
    family, features = "linear" if outcome["classes"] is None else "logistic", design.pop("features")
    learner = settings["family"] if settings["family"] in ("curve", "perceptron") else "regression"
    del settings["classify"]
    numbers = list(zip((each for each in features if each["kind"] != "category"), old["extents"], strict=True))
    terms, factors = _terms(features, design["intercept"])
    steps = {
        Scaled(column(each["name"])).name: extent["step"]
        for each, extent in numbers
        if each["degree"] == 1 and each["basis"] is None
    }
    for name, levels, contrasts in (coded for term in terms for coded in term.get("categories", ())):
        steps |= {f"{name}[{level}]": None for level in levels[1:] if contrasts}
    if uncertainty:
        uncertainty["df"] = uncertainty.pop("freedom")
    target = column(outcome["name"])
    return {
        **_taken(old, "inputs", "named", "user_coef", "uncertainty"),
        "spec": settings | {"family": family, "learner": learner},
        "formula": {"target": target, "terms": [[each] for each in factors], "intercept": design["intercept"]},
        "roles": {"target": target} | ({"weight": column(old["weights"])} if old["weights"] else {}),
        "weight_kind": "count" if old["weights"] else None,
        "outcome": outcome | {"family": family},
        "design": design | {"columns": [{"name": f["name"], "kind": f["kind"]} for f in features], "terms": terms},
        "extents": {f["name"]: {"low": e["low"], "high": e["high"], "middle": f["center"]} for f, e in numbers},
        "steps": steps,
        "coef": (np.array(old["coef"]) / outcome["scale"]).tolist(),
        "findings": _findings(old["findings"], design["intercept"]),
    }


def _terms(features: list[Json], has_intercept: bool) -> tuple[list[Json], list[Any]]:
    """The design's, and the formula's."""
    terms: list[Json] = []
    factors = []
    for each in features:
        own, basis = column(each["name"]), each["basis"]
        if each["kind"] == "category":
            contrasts = has_intercept or any("categories" in term for term in terms)
            terms.append({"categories": [(each["name"], each["levels"], contrasts)]})
        powers, scaling = range(1, each["degree"] + 1), (each["center"], each["scale"])
        terms += [{"numbers": [(own, k, *scaling)], "curve": basis and each["name"]} for k in powers]
        if basis:
            terms.append({"numbers": [(own, 1, *scaling)], "basis": basis | {"type": "Basis"}, "curve": each["name"]})
        factors += [own, *(call("^", own, number(k)) for k in powers[1:])]
    return terms, factors


def _findings(old: Json, has_intercept: bool) -> Json:
    def recorded(sentences: list[str], warned: bool = False) -> list[Json]:
        return [{"note": "Recorded", "text": text, "warned": warned} for text in sentences]

    old["notes"] = recorded(old.pop("departures"), warned=True) + recorded(old.pop("remarks"))
    old["reading"]["description"] = recorded(old["reading"]["description"])
    # A column named intercept had the same name as the constant, which comes first.
    renamed = {"intercept": Scaled(column("intercept")).name}
    for term in old["terms"][has_intercept:]:
        term["name"] = renamed.get(term["name"], term["name"])
    old["dropped_terms"] = [renamed.get(name, name) for name in old["dropped_terms"]]
    return old | {"errors": None if old["verdict"] else "model"}


MIGRATIONS = {1: from_version_1, 2: from_version_2, 3: from_version_3}
