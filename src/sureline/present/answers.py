"""The answers to questions about a fitted model, in words and tables."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any

from sureline.assess.effects import MEDIANS, Estimates
from sureline.assess.inverse import Inversion
from sureline.doors import option
from sureline.formatting import format_number
from sureline.inference.boundary import Crossing
from sureline.inference.uncertainty import Coefficient
from sureline.language import _, ngettext, sentences
from sureline.model import Model
from sureline.model.mixed import Population
from sureline.names import listed
from sureline.notes import Note
from sureline.output import PathLike
from sureline.present import methods
from sureline.present.documents import Line, PaperTable, estimate_cells, interval_text, p_cell, ratio_cells, read_cell
from sureline.present.methods import size_sentence
from sureline.present.tables import Rows, crossing_interval, number_cell, p_text, without_empty_columns
from sureline.present.terminal import paragraphs, screen, table_lines, wrapped

if TYPE_CHECKING:
    import polars as pl

# For each key of a row, its heading on a terminal and in a paper.
_LABELS = {
    "class": (_("class"), _("Class")),
    "feature": (_("feature"), _("Feature")),
    "within": ("", ""),  # it takes its columns' names
    "level": (_("level"), _("Level")),
    "versus": (_("versus"), _("Versus")),
}
_ADJUSTMENTS = {
    "holm": _("The p-values are adjusted by Holm's method, and the intervals are not."),
    "tukey": _("The p-values and the intervals are adjusted by Tukey's method, for all pairs."),
    "dunnett": _("The p-values and the intervals are adjusted by Dunnett's method, for each level against one."),
    "none": _("Neither the p-values nor the intervals are adjusted for the number of comparisons."),
}


@dataclass(frozen=True)
class AverageTable:
    """Effects, or the means `by` some columns, or their differences. Probabilities are shown as percentages."""

    model: Model
    found: Estimates
    subsets: Sequence[Note] = ()  # what `where` kept

    @property
    def title(self) -> str:
        subject, by = _subject(self.model), listed(self.found.by)
        if self.found.ratios and self.model.inverse is not None:
            return _("Ratios of the median of {target} by {columns}", target=self.model.target, columns=by)
        if self.found.ratios:
            return _("Ratios of {subject} by {columns}", subject=subject, columns=by)
        if by and not self._has_pairs:
            title = _("Adjusted means of {subject} by {columns}", subject=subject, columns=by)
            return _("{title}, in percent", title=title) if self._is_share else title
        title = _("Average effects on {subject}", subject=subject)
        if by:
            title = _("Differences in {subject} by {columns}", subject=subject, columns=by)
        return _("{title}, in percentage points", title=title) if self._is_share else title

    @property
    def facts(self) -> list[str]:
        found, model = self.found, self.model
        if found.by:
            rows = ngettext(
                "Each mean is the average prediction over {count:,} row, set to one level of {columns}.",
                "Each mean is the average prediction over {count:,} rows, all set to one level of {columns}.",
                found.n_rows,
                columns=listed([*found.by, *found.within]),
            )
        else:
            rows = ngettext(
                "Averaged over {count:,} row: per unit of a number, or from the reference to each level.",
                "Averaged over {count:,} rows: per unit of a number, or from the reference to each level.",
                found.n_rows,
            )
        facts: list[str] = [*(_("Read {file}", file=each) for each in self.subsets), rows]
        settings = listed((f"{name} = {value}" for name, value in found.at.items()), 20)
        facts += [_("Every row is first set to {settings}.", settings=settings)] * bool(settings)
        if found.nested:
            facts.append(
                _(
                    "The design is nested, so each mean takes only its own levels of {columns}, in proportion to "
                    "their rows.",
                    columns=listed(found.nested),
                )
            )
        facts += [_("The rows are weighted by {columns}.", columns=listed(found.weights))] * bool(found.weights)
        facts += _population_sentences(model)
        offsets = (each for each in model.design.offsets if not found.at.keys() >= {*each.columns})
        facts += [_("Each row keeps its own offset, {offset}.", offset=each.name) for each in offsets]
        asked = {row.get("feature") for row in found.rows}
        for each in model.design.columns:
            if each.name in asked and each.kind == "date":
                facts.append(_("The unit of {column} is a day.", column=each.name))
            elif each.name in asked and each.kind == "time":
                facts.append(_("The unit of {column} is an hour.", column=each.name))
        if self._has_medians:
            facts.append(_("The median is the estimate turned back into the units of {target}.", target=model.target))
        if model.findings.inference is not None:
            facts.append(_("{level:g}% intervals by the delta method.", level=100 * found.level))
            facts += methods.errors_and_cautions(model)
            facts += [_ADJUSTMENTS[found.adjust]] if found.adjust else []
            if found.within and found.adjust not in (None, "none"):
                facts.append(
                    _(
                        "The adjustment counts the comparisons within one level of {columns}.",
                        columns=listed(found.within),
                    )
                )
        return facts

    @property
    def notes(self) -> Sequence[Note]:
        return self.found.notes

    def rows(self) -> Rows:
        header: list[str] = [*self._headings(0), _("ratio") if self.found.ratios else _("estimate"), _("std err")]
        header += [_("{level:g}% interval", level=100 * self.found.level), _("p-value")]
        rows = [[*header, _("median {target}", target=self.model.target), _("its interval")]]
        for row in self.found.rows:
            estimate, std_err, *bounds = map(number_cell, self._figures(row))
            median, *its_bounds = (number_cell(row.get(key)) for key in MEDIANS)
            rows.append([*(row[name] or "" for name in self._labels), estimate or _("none"), std_err])
            rows[-1] += [interval_text(*bounds), p_text(row.get("p_value")), median, interval_text(*its_bounds)]
        return without_empty_columns(rows)

    def save(self, path: PathLike) -> None:
        labels, interval = self._labels, _("{level:g}% CI", level=100 * self.found.level)
        header = [*self._headings(1), _("Ratio") if self.found.ratios else _("Estimate"), interval]
        header += [_("p-value")] if "p_value" in self.found.rows[0] else []
        header += [_("Median {target}", target=self.model.target), interval] * self._has_medians
        lines = []
        for row in self.found.rows:
            estimate, _std_err, lower, upper = self._figures(row)
            shown = (ratio_cells if self.found.ratios else estimate_cells)(estimate, lower, upper)
            cells = [*(row[name] or "" for name in labels), *shown]
            cells += estimate_cells(*(row[key] for key in MEDIANS)) if self._has_medians else ()
            lines.append(Line([*cells, p_cell(row.get("p_value"))][: len(header)]))
        footnote = [methods.title_sentence(self.model), size_sentence(self.model), *self.facts]
        PaperTable(self.title, header, lines, sentences(*footnote, *map(str, self.notes))).save(path)

    def to_dict(self) -> dict[str, Any]:
        key = "differences" if self._has_pairs else "means" if self.found.by else "effects"
        answer = {"ratios" if self.found.ratios else key: self.found.rows, "n_rows": self.found.n_rows}
        return answer | {"notes": list(map(str, self.found.notes))}

    def __str__(self) -> str:
        return _page(self.title, self.rows(), self.facts, self.found.notes)

    @property
    def _labels(self) -> list[str]:
        return [name for name in _LABELS if any(row.get(name) for row in self.found.rows)]

    def _headings(self, style: int) -> list[str]:
        return [", ".join(self.found.within) if name == "within" else _LABELS[name][style] for name in self._labels]

    @property
    def _has_pairs(self) -> bool:
        return "versus" in self.found.rows[0]

    @property
    def _has_medians(self) -> bool:
        return "median" in self.found.rows[0]

    @property
    def _is_share(self) -> bool:
        return self.model.family.kind.predicts_probability and not self.found.ratios

    def _figures(self, row: dict[str, Any]) -> list[float | None]:
        scale = 100 if self._is_share else 1
        return [None if row[key] is None else scale * row[key] for key in ("estimate", "std_err", "lower", "upper")]


@dataclass(frozen=True)
class Inverses:
    inversion: Inversion
    answers: list[tuple[float | str, list[Crossing], list[Note]]]  # for each value

    @property
    def notes(self) -> Sequence[Note]:
        return [note for answer in self.answers for note in answer[2]]

    def to_dict(self) -> dict[str, Any]:
        rows = [
            {"value": value, "crossings": list(map(self.inversion.plain, found)), "notes": list(map(str, notes))}
            for value, found, notes in self.answers
        ]
        return {"feature": self.inversion.column, "kind": self.inversion.kind, "values": rows}

    @property
    def title(self) -> str:
        given = _given(self.inversion.model, self.inversion.chosen_class)
        return _("{column} for a given {value}", column=self.inversion.column, value=given)

    def rows(self) -> Rows:
        inversion, model = self.inversion, self.inversion.model
        given, has_bounds = _given(model, inversion.chosen_class), model.uncertainty is not None
        rows = [[given, inversion.column, _("{level:g}% interval", level=100 * inversion.level)]]
        for value, found, _notes in self.answers:
            cells = [[inversion.shown(each.x), crossing_interval(each, inversion.shown)] for each in found]
            text = value if isinstance(value, str) else format_number(value, 6)
            rows += [[text, *each] for each in cells or [[_("none"), ""]]]
        return [row[: 2 + has_bounds] for row in rows]

    def save(self, path: PathLike) -> None:
        header, *rows = self.rows()
        footnote = sentences(methods.title_sentence(self.inversion.model), *self.facts, *map(str, self.notes))
        PaperTable(self.title, header, [Line(list(map(read_cell, row))) for row in rows], footnote).save(path)

    @property
    def facts(self) -> list[str]:
        inversion, model = self.inversion, self.inversion.model
        has_bounds = model.uncertainty is not None
        settings = listed((f"{name} = {value}" for name, value in inversion.at.items()), 20)
        facts: list[str] = [_("With {settings}.", settings=settings)] if settings else []
        if isinstance(model, Population):
            facts += _population_sentences(model)
        elif model.design.random:
            facts.append(_("This is for the levels that are named, with their own random effects."))
        if shares := [value for value, *_rest in self.answers if isinstance(value, str)]:
            facts.append(_("A percentage is that share of the way from the curve's first level to its last."))
        if has_bounds and inversion.kind == "observation":
            facts.append(_("Each interval allows for the noise of one new reading."))
        elif has_bounds and model.family.is_quadratic and len(shares) < len(self.answers):
            kind = option("kind", "observation")
            facts.append(_("Each interval takes its value as exact. For one new reading, add {option}.", option=kind))
        facts += methods.errors_and_cautions(model) if has_bounds else []
        return facts

    def __str__(self) -> str:
        return _page(self.title, self.rows(), self.facts, self.notes)


@dataclass(frozen=True)
class Combinations:
    """Of a model's coefficients."""

    model: Model
    answers: list[tuple[str, Coefficient, list[Note]]]  # for each expression
    level: float

    @property
    def notes(self) -> Sequence[Note]:
        return [note for answer in self.answers for note in answer[2]]

    def to_dict(self) -> dict[str, Any]:
        rows = [
            {"expression": text, "estimate": found.coef}
            | {key: getattr(found, key) for key in ("std_err", "lower", "upper", "p_value")}
            for text, found, _notes in self.answers
        ]
        return {"estimates": rows, "notes": list(map(str, self.notes))}

    @property
    def title(self) -> str:
        return methods.title(self.model)

    def rows(self) -> Rows:
        interval = _("{level:g}% interval", level=100 * self.level)
        rows: Rows = [[_("expression"), _("estimate"), _("std err"), interval, _("p-value")]]
        for text, found, _notes in self.answers:
            estimate, std_err, *ends = map(number_cell, (found.coef, found.std_err, found.lower, found.upper))
            rows.append([text, estimate, std_err, interval_text(*ends), p_text(found.p_value)])
        return without_empty_columns(rows)

    @property
    def facts(self) -> list[str]:
        if self.model.findings.inference is None:
            return [_("This fit has no standard errors, so there are no intervals.")]
        method = _(
            "Arithmetic on one term carries over that term's 95% interval, and other intervals are by the delta "
            "method. Each p-value tests a value of zero."
        )
        logged = _("For a ratio between groups, that method is applied to its logarithm, and there is no p-value.")
        has_ratio = any(each.std_err and each.lower and each.p_value is None for _text, each, _notes in self.answers)
        return [method, *[logged] * has_ratio, *methods.errors_and_cautions(self.model)]

    def __str__(self) -> str:
        return _page(self.title, self.rows(), self.facts, self.notes)


def _population_sentences(model: Model) -> list[str]:
    if not (groups := listed(each.name for each in model.design.random)):
        return []
    return [_("This is for the population, averaged over the random effects of {groups}.", groups=groups)]


def _subject(model: Model) -> str:
    """What is averaged."""
    target, labels = model.outcome.name, model.outcome.class_texts
    if model.family.kind.trials_role:
        return _("the share of {target}", target=target)
    if model.family.several_scores:
        return _("the probability of each class of {target}", target=target)
    return _("the probability of {target} = {label}", target=target, label=labels[1]) if labels else target


def _given(model: Model, chosen_class: int | None) -> str:
    """What is inverted."""
    if model.family.kind.trials_role:
        return _("share of {target}", target=model.outcome.name)
    if labels := model.outcome.class_texts:
        label = labels[1 if chosen_class is None else chosen_class]
        return _("probability of {target} = {label}", target=model.outcome.name, label=label)
    return model.target


def _page(title: str, rows: Rows, facts: Sequence[str], notes: Sequence[Note]) -> str:
    return screen(wrapped(title), table_lines(rows), paragraphs([*facts, *methods.note_lines(notes)]))


@dataclass(frozen=True)
class LevelTable:
    """Every level's effects."""

    frame: "pl.DataFrame"

    def to_dict(self) -> dict[str, Any]:
        return {"levels": self.frame.to_dicts()}

    def __str__(self) -> str:
        header = [_("group"), _("level"), _("random effect"), _("estimate"), _("std err")]
        rows = ([*row[:3], *map(format_number, row[3:])] for row in self.frame.iter_rows())
        fact = _(
            "Each estimate is a level's difference from the fixed coefficient. The less a level's rows tell, the "
            "nearer to zero it is drawn."
        )
        return screen(table_lines([header, *rows]), paragraphs([fact]))
