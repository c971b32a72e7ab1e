"""Questions to the fit on the page. Each control's name begins with `ask.`, so that it leaves the fit as it is."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any, NamedTuple

from sureline import jobs
from sureline.errors import SurelineError
from sureline.formatting import format_value
from sureline.language import _
from sureline.web.controls import NO_COLUMN, Choices
from sureline.web.store import OpenFit, Store

if TYPE_CHECKING:
    import polars as pl

QUESTIONS = {
    "predict": _("Predict for typed values"),
    "file": _("Predict for another file"),
    "invert": _("Find the x for a y"),
    "groups": _("Compare groups"),
    "effects": _("Average effects"),
    "estimate": _("Calculate"),
}
ROWS_SHOWN, MOST_LEVELS = 20, 200


class Field(NamedTuple):
    """A column of the model, with the value that a question gives it."""

    name: str
    value: str
    levels: Sequence[str]
    is_number: bool


@dataclass(frozen=True)
class Predicted:
    title: str
    table: list[list[str]]
    facts: list[str]
    notes: Sequence[Any] = ()

    def rows(self) -> list[list[str]]:
        return self.table


def columns(model: "jobs.Model") -> list[str]:
    """Without those that only group random effects: a typed question is about a typical subject."""
    return [column.name for column in model.given().design.columns]


def fields(model: "jobs.Model", choices: Choices) -> list[Field]:
    """A column is at its mean or its first level, until it is given a value."""
    found, typed = [], choices.by_column("ask.at")
    for column in model.given().design.columns:
        if column.name in model.design.levels:
            levels = list(map(jobs.label_text, model.design.levels[column.name]))
            is_listed = len(levels) <= MOST_LEVELS
            value = typed.get(column.name, levels[0])
            value = levels[0] if is_listed and value not in levels else value
            found.append(Field(column.name, value, levels if is_listed else (), False))
        else:
            extent = model.extents[column.name]
            usual = format_value(extent.low if extent.is_binary else extent.middle, column.kind, 4)
            found.append(Field(column.name, typed.get(column.name, usual), (), True))
    return found


def chosen(choices: Choices, control: str, among: Sequence[str]) -> str:
    """The first, until one of them is chosen."""
    return value if (value := choices.text(f"ask.{control}")) in among else next(iter(among), "")


def along(model: "jobs.Model", choices: Choices) -> tuple[str, ...]:
    return tuple(name for name in choices.several("ask.plot_x") if name in columns(model))


def questions(opened: OpenFit) -> list[str]:
    """Those that the model has the columns for. Where it has only groups, comparing them comes first."""
    given = fields(opened.fit.model, Choices())
    has = {"invert": any(each.is_number for each in given), "groups": any(each.levels for each in given)}
    offered = [name for name in QUESTIONS if has.get(name, True)]
    if has["invert"] or opened.files is None:  # a saved model has no rows to compare them over
        return offered
    return sorted(offered, key=lambda name: name != "groups")


def question(opened: OpenFit, choices: Choices) -> str:
    return chosen(choices, "question", questions(opened))


def has_observations(model: "jobs.Model") -> bool:
    """Whether an interval can be for one new row, rather than for the mean."""
    return model.uncertainty is not None and not model.family.kind.predicts_probability


def interval(model: "jobs.Model", choices: Choices) -> str:
    return chosen(choices, "interval", ["mean", "observation"]) if has_observations(model) else "mean"


def kind_of_value(model: "jobs.Model", choices: Choices) -> str:
    """For an inverse, a typed value is one new reading, unless it is a share of the rise or needs a weight."""
    if not (model.family.is_quadratic and has_observations(model)):
        return "mean"
    weighed_by = model.role_columns("weight") if model.weight_kind == "precision" else []
    has_weight = {each.name for each in weighed_by} <= {model.target, *columns(model)}
    is_reading = has_weight and not {"%", "％"} & set(choices.text("ask.values"))
    return chosen(choices, "kind", ["observation", "mean"] if is_reading else ["mean", "observation"])


def new_rows(store: Store, choices: Choices) -> "jobs.Files":
    """The reader's questions about this file are answered apart from those about the fitted one."""
    return Choices.of(choices.by_column("ask.read")).files(store.file(choices, "ask.file"))


def answer(store: Store, opened: OpenFit, choices: Choices) -> Any:
    """Something with a title, rows, facts and notes; or None, while the question lacks a value."""
    model, asked = opened.fit.model, question(opened, choices)
    given = fields(model, choices)
    if asked == "predict":
        import polars as pl

        file = store.new("values.parquet")
        pl.DataFrame({each.name: [each.value] for each in given} or {"row": ["1"]}).write_parquet(file.path)
        try:
            return _predicted(model, jobs.Files([file]), choices, is_typed=True)
        finally:
            file.path.unlink()
    if asked == "file":
        return _predicted(model, new_rows(store, choices), choices) if choices.text("ask.file") else None
    if asked == "invert":
        unknown = chosen(choices, "unknown", [each.name for each in given if each.is_number])
        at = {each.name: each.value for each in given if each.name != unknown}
        at |= {model.target: chosen(choices, "class", model.outcome.class_texts)} if model.family.several_scores else {}
        values = choices.text("ask.values").replace("、", " ").replace(", ", " ").split()
        return jobs.invert(model, values, at, kind_of_value(model, choices), typed=True) if values else None
    if asked == "estimate":
        return jobs.estimate(model, [text]) if (text := choices.text("ask.expression").strip()) else None
    if opened.files is None:
        raise SurelineError(_("This is an average over rows, and a saved model has none. Open its table, and fit it."))
    keywords = comparison(given, choices) if asked == "groups" else {}
    return jobs.averages(model, opened.files, model.spec.where, **keywords)


def adjustments(choices: Choices) -> list[str]:
    return {"": ["holm", "dunnett", "none"], "pairs": ["holm", "tukey", "none"]}.get(choices.text("ask.compare"), [])


def comparison(given: Sequence[Field], choices: Choices) -> dict[str, Any]:
    """The keywords of `jobs.averages`."""
    levels = {each.name: each.levels for each in given if each.levels}
    by, kind = chosen(choices, "by", list(levels)), choices.text("ask.compare")
    # An effect that was said to differ by group is not averaged over the groups, unless that is asked for.
    apart = [group] if (group := choices.text("group")) in levels.keys() - {by} else []
    within = chosen(choices, "within", [*apart, NO_COLUMN, *levels.keys() - {by}])
    return {
        "by": [by],
        "differences": kind == "pairs",
        "versus": None if kind else chosen(choices, "versus", levels[by]),
        "within": None if within == NO_COLUMN else [within],
        "adjust": chosen(choices, "adjust", adjustments(choices)) or None,
    }


def _predicted(model: "jobs.Model", files: "jobs.Files", choices: Choices, is_typed: bool = False) -> Predicted:
    with jobs.predictions(model, files, interval(model, choices)) as (tally, frames):
        heads: list[pl.DataFrame] = [frame.head(ROWS_SHOWN) for frame in frames]
    shown = [each for each in heads[0] if each.count() and not (is_typed and each.name in columns(model))]
    names = {"prediction": _("prediction"), "probability": _("probability"), "note": _("note")}
    names |= {"lower": _("95% lower limit"), "upper": _("95% upper limit")}
    if len(labels := list(model.outcome.class_texts or ())) == 2 and model.has_mean:
        # It stands beside the predicted class, which may be the other one.
        names["probability"] = _("probability of {target} = {label}", target=model.target, label=labels[1])
    cells = ([names.get(each.name, each.name), *(cell or "" for cell in jobs.shown_cells(each, 5))] for each in shown)
    facts = [] if is_typed else tally.account()
    if tally.n_rows > len(heads[0]):
        facts.append(_("Only the first rows are shown. The download has them all."))
    if model.inverse and is_typed:
        facts.append(_("Each is a median of {target}.", target=model.target))
    if model.design.random and is_typed:
        facts.append(_("It is for a typical new subject, whose own effects are zero."))
    title = _("Prediction of {target}", target=model.target)
    return Predicted(title, [list(row) for row in zip(*cells, strict=True)], facts)


def listed(earlier: Sequence[Mapping[str, Any]], current: Mapping[str, Any] | None) -> list[Mapping[str, Any]]:
    """The tab's fits, with this one, which the tab may not have heard of yet."""
    if current is None or any(Choices.of(each["choices"]) == Choices.of(current["choices"]) for each in earlier):
        return list(earlier)
    return [*earlier, {**current, "number": max((each["number"] for each in earlier), default=0) + 1}]


def compared(
    earlier: Sequence[Mapping[str, Any]], current: Mapping[str, Any] | None, choices: Choices
) -> list[Mapping[str, Any]]:
    """Those that are ticked. Until any is, they are this fit and the last other one of its file, target and rows."""
    fits = listed(earlier, current)
    if ticked := choices.several("ask.compared"):
        return [each for each in fits if str(each["number"]) in ticked]
    own = [each for each in fits if Choices.of(each["choices"]) == choices.of_fit]
    alike = [
        each
        for each in fits
        if each not in own and each["choices"]["file"] == choices.text("file")
        if any((each["target"], each["rows"]) == (this["target"], this["rows"]) for this in own)
    ]
    return [each for each in fits if each in (*own, *alike[-1:])]
