"""From each earlier format to the next, on plain JSON values. They do not depend on today's classes.

Versions 1 and 2 kept some English words, which are turned back into the facts behind them.
"""

import re
from ast import literal_eval
from collections.abc import Callable, Iterable
from typing import Any

import numpy as np

from sureline.design.terms import Scaled
from sureline.formula.tree import call, column, number

Json = dict[str, Any]

_QUOTED = r"""('(?:[^'\\]|\\.)*'|"(?:[^"\\]|\\.)*")"""
_SEPARATIONS = {"The classes are completely": "complete", "The classes are quasi": "quasi", "All the rows": "levels"}
_REASONS = {"it is empty": "empty", "it is mostly": "mostly empty", "its values are": "identifier"}
_WAYS = {
    "decimal comma": "decimal comma",
    "1,234 read as 1234": "comma groups",
    "1.234 read as 1234": "point groups",
    "12% read as 0.12": "percent",
    "dates, counted in days": "date",
    "times, counted in hours": "time",
}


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


def place(words: str) -> Json:
    found = re.fullmatch(r"row (\d+)(?: of (.*)|( \(counting from 0\)))?", words, re.DOTALL)
    if found is None:
        raise ValueError(words)
    return {"row": int(found[1]), "file": _file(found[2] or ""), "from_zero": bool(found[3])}


def typed(note: Json, names: Iterable[str]) -> Json:
    """`names` are the model's, which may hold commas. Words that match no sentence stay as they were recorded."""
    if note["note"] == "FileRead":
        return note | {"file": _file(note["file"])}
    if note["note"] == "Recorded":
        for pattern, (kind, fields) in _sentences(_Lists(names), note.get("warned", False)).items():
            if found := re.fullmatch(pattern, note["text"], re.DOTALL):
                return {"note": kind, **fields(*found.groups())}
    return note


class _Lists:
    """Reads 'a, b and c'. Items that were only counted become blanks, which are counted again when shown."""

    def __init__(self, names: Iterable[str]) -> None:
        self.name = "|".join([*map(re.escape, sorted(filter(None, names), key=len, reverse=True)), ".+?"])

    def items(self, text: str, item: str = "") -> list[Any]:
        more = re.search(r" and ([\d,]+) more$", text)
        found = re.findall(f"{item or f'({self.name})'}(?:, | and |$)", text[: more.start()] if more else text)
        return found + [("", "") if item else ""] * (_count(more[1]) if more else 0)

    def redundant(self, text: str) -> Json:
        found = self.items(text, rf"({self.name}) \((?:constant|follows from (.+?))\)")
        return {"terms": [(term, self.items(others)) for term, others in found]}

    def read(self, file: str, form: str, header: str | None, units: str | None, rest: str) -> Json:
        fields: Json = {"file": _file(file), "header_rows": [int(header)] if header else [], "cells": []}
        fields["skipped"] = [{"what": "units row", "count": 1}] if units else []
        if form.startswith("sheet "):
            fields["sheet"] = literal_eval(form.removeprefix("sheet "))
        elif form != "Parquet":
            fields["encoding"], fields["delimiter"] = form.removesuffix("-separated").split(", ")
        for part in rest.split("; ")[1:]:
            if rows := re.fullmatch(r"skipped ([\d,]+) (\w+ row|repeated header)s?(?: \(row (\d+)\))?", part):
                fields["skipped"].append({"what": rows[2], "count": _count(rows[1]), "first_row": int(rows[3] or 0)})
            else:
                columns, _, way = part.rpartition(": ")
                how = {"way": _WAYS[way]} if way in _WAYS else {"way": "unit", "unit": way.removeprefix("in ")}
                fields["cells"].append({"columns": self.items(columns), **how})
        return fields


def _sentences(lists: _Lists, warned: bool) -> dict[str, tuple[str, Callable[..., Json]]]:
    """For each of version 1's, the note that it became, and that note's fields from the pattern's groups."""
    return {
        r"Dropped as redundant, since .*? tell: (.*)\.": ("Redundant", lists.redundant),
        r"Strong collinearity: (.*) can nearly .* up to (\S+)\)\. .*": (
            "Collinear",
            lambda terms, inflation: {"terms": lists.items(terms), "inflation": float(inflation)},
        ),
        r"(?:Weights count rows, and these add up to (\S+)\. )?There are no more rows than terms.*": (
            "NoResidualDf",
            lambda weight: {"weight": weight and float(weight)},
        ),
        rf"({'|'.join(_SEPARATIONS)})(?:\S* separated by| with) (.*?)(?: have the same .*\))?"
        r"(, so no finite|\. A light penalty) .*": (
            "Separated",
            lambda start, terms, end: {
                "kind": _SEPARATIONS[start],
                "terms": lists.items(terms),
                "classes": True,
                "remedy": "ridge" if "penalty" in end else "firth" if warned else "firth as asked",
            },
        ),
        r"Lack of fit: the (\w+) .*\(p (<|=) (\S+)\)\. Try .*": (
            "LackOfFit",
            lambda what, sign, p: {
                "family": "linear" if what == "residuals" else "logistic",
                "p_value": float(p) if sign == "=" else 0.0,
            },
        ),
        r"The 95% interval of .*? rule out that (.*) makes no .*": ("UnboundedBoundary", lambda name: {"column": name}),
        r"No line separates .* these ([\d,]+) rows? right.*": ("NotSeparable", lambda n: {"n_witnesses": _count(n)}),
        r"The fit is exact to rounding.*": ("ExactFit", dict),
        r"A ridge penalty biases .*": ("Shrunk", dict),
        r"Every feature stays straight.*": ("AllStraight", dict),
        r"The widest margin was lost .*": ("MarginLost", dict),
        rf"{_QUOTED} was left out because ({'|'.join(_REASONS)}).*": (
            "LeftOut",
            lambda name, why: {"column": literal_eval(name), "reason": _REASONS[why]},
        ),
        rf"(.*) = {_QUOTED} is fitted as a level .* slip for {_QUOTED}, correct it\.": (
            "LikelyTypo",
            lambda name, rare, common: {"column": name, "rare": literal_eval(rare), "common": literal_eval(common)},
        ),
        r"Not used, for want of a header: (.*)\. Name such .*": ("Headerless", lambda t: {"columns": lists.items(t)}),
        rf"Only sheet {_QUOTED} was read; (.*) has the same columns.*": (
            "OtherSheets",
            lambda read, others: {
                "read": literal_eval(read),
                "others": list(map(literal_eval, re.findall(_QUOTED, others))),
            },
        ),
        r"([\d,]+) more files?": ("MoreFiles", lambda n: {"count": _count(n)}),
        r"(.*?): (Parquet|[\w-]+, \w+-separated|sheet (?:'.*?'|\".*?\"))"
        r"(?:, header in row (\d+))?(, units row skipped \(.*?\))?((?:; .*)?)": ("FileRead", lists.read),
    }


def _count(text: str) -> int:
    return int(text.replace(",", ""))


def _file(name: str) -> str:
    return "<stdin>" if name == "standard input" else name
