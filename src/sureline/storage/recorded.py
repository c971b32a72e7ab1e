"""The facts behind the English words that released files kept: version 1's notes, and the places of rows."""

import re
from ast import literal_eval
from collections.abc import Callable, Iterable
from typing import Any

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
