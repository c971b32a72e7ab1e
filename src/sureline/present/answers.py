"""Effects, means and inverse predictions in words and tables."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

from sureline.assess.effects import MEDIANS, Estimates
from sureline.assess.inverse import Inversion
from sureline.formatting import format_number
from sureline.inference.boundary import Crossing
from sureline.model import Model
from sureline.names import counted, listed
from sureline.notes import Note
from sureline.output import PathLike
from sureline.present import methods
from sureline.present.paper.digits import estimate_cells, p_cell
from sureline.present.paper.of_model import size_sentence
from sureline.present.paper.writing import Line, PaperTable
from sureline.present.term_table import Rows, crossing_interval, p_text
from sureline.present.terminal import paragraphs, table_lines, wrapped
from sureline.table.labels import label_text

_UNITS = {"date": "a day", "time": "an hour"}


@dataclass(frozen=True)
class AverageTable:
    """Effects, or the means `by` some columns, or their differences. Probabilities are shown as percentages."""

    model: Model
    found: Estimates

    @property
    def title(self) -> str:
        subject, by = _subject(self.model), listed(self.found.by)
        is_change = not by or self._has_pairs
        unit = (", in percentage points" if is_change else ", in percent") if self._is_share else ""
        if not by:
            return f"Average effects on {subject}{unit}"
        return f"{'Differences in' if is_change else 'Adjusted means of'} {subject} by {by}{unit}"

    @property
    def facts(self) -> list[str]:
        rows, by = counted(self.found.n_rows, "row"), listed(self.found.by)
        if by:
            facts = [f"Each mean is the average prediction over {rows}, all set to one level of {by}."]
        else:
            facts = [f"Averaged over {rows}: per unit of a number, or from the reference to each level."]
        facts += [f"The rows are weighted by {listed(self.found.weights)}."] * bool(self.found.weights)
        facts += [f"Each row keeps its own offset, {each.name}." for each in self.model.design.offsets]
        if not by:
            asked = {row["feature"] for row in self.found.rows}
            timed = (each for each in self.model.design.columns if each.name in asked and each.kind in _UNITS)
            facts += [f"The unit of {each.name} is {_UNITS[each.kind]}." for each in timed]
        if self._has_medians:
            facts += [f"The median is the estimate turned back into the units of {self.model.target}."]
        if self.model.findings.inference is not None:
            facts += [f"{_percent(self.found.level)} intervals by the delta method."]
            facts += [*methods.errors_sentences(self.model), *methods.cluster_cautions(self.model)]
            facts += ["The p-values are adjusted by Holm's method, and the intervals are not."] * self._has_pairs
        return facts

    def rows(self) -> Rows:
        header = [*self._labels, "estimate", "std err", f"{_percent(self.found.level)} interval", "p-value"]
        header += [f"median {self.model.target}", "its interval"] * self._has_medians
        rows = []
        for row in self.found.rows:
            estimate, std_err, lower, upper = ("" if x is None else format_number(x) for x in self._figures(row))
            figures = [estimate or "none", std_err, lower and f"{lower} to {upper}", p_text(row.get("p_value"))]
            if self._has_medians:
                median, lower, upper = ("" if row[key] is None else format_number(row[key]) for key in MEDIANS)
                figures += [median, lower and f"{lower} to {upper}"]
            rows.append([*(row[name] or "" for name in self._labels), *figures])
        used = [j for j in range(len(header)) if any(row[j] for row in rows)]
        return [[row[j] for j in used] for row in (header, *rows)]

    def paper(self) -> PaperTable:
        labels = [name for name in self._labels if any(row[name] for row in self.found.rows)]
        header = [*map(str.capitalize, labels), "Estimate", f"{_percent(self.found.level)} CI"]
        header += ["p-value"] if "p_value" in self.found.rows[0] else []
        header += [f"Median {self.model.target}", header[-1]] * self._has_medians
        lines = []
        for row in self.found.rows:
            estimate, _, lower, upper = self._figures(row)
            cells = [*(row[name] or "" for name in labels), *estimate_cells(estimate, lower, upper)]
            cells += estimate_cells(*(row[key] for key in MEDIANS)) if self._has_medians else ()
            lines.append(Line([*cells, p_cell(row.get("p_value"))][: len(header)]))
        footnote = [f"{methods.title(self.model)}.", size_sentence(self.model), *self.facts]
        return PaperTable(self.title, header, lines, " ".join([*footnote, *map(str, self.found.notes)]))

    def save(self, path: PathLike) -> None:
        self.paper().save(path)

    def to_dict(self) -> dict[str, Any]:
        key = "differences" if self._has_pairs else "means" if self.found.by else "effects"
        return {key: self.found.rows, "n_rows": self.found.n_rows, "notes": list(map(str, self.found.notes))}

    def __str__(self) -> str:
        return _page(self.title, self.rows(), self.facts, self.found.notes)

    @property
    def _labels(self) -> list[str]:
        return [name for name in ("class", "feature", "level", "versus") if name in self.found.rows[0]]

    @property
    def _has_pairs(self) -> bool:
        return "versus" in self.found.rows[0]

    @property
    def _has_medians(self) -> bool:
        return "median" in self.found.rows[0]

    @property
    def _is_share(self) -> bool:
        return self.model.family.kind.predicts_probability

    def _figures(self, row: dict[str, Any]) -> list[float | None]:
        scale = 100 if self._is_share else 1
        return [None if row[key] is None else scale * row[key] for key in ("estimate", "std_err", "lower", "upper")]


@dataclass(frozen=True)
class Inverses:
    inversion: Inversion
    answers: list[tuple[float, list[Crossing], list[Note]]]  # for each value

    @property
    def notes(self) -> Sequence[Note]:
        return [note for answer in self.answers for note in answer[2]]

    def to_dict(self) -> dict[str, Any]:
        rows = [
            {"value": value, "crossings": list(map(self.inversion.plain, found)), "notes": list(map(str, notes))}
            for value, found, notes in self.answers
        ]
        return {"feature": self.inversion.column, "kind": self.inversion.kind, "values": rows}

    def __str__(self) -> str:
        return _inverse_text(self.inversion, self.answers)


def _inverse_text(inversion: Inversion, answers: Sequence[tuple[float, list[Crossing], list[Note]]]) -> str:
    model, column = inversion.model, inversion.column
    has_bounds = model.uncertainty is not None
    subject = model.target if model.inverse else _subject(model, inversion.chosen_class)
    rows = [[subject.removeprefix("the "), column, *[f"{_percent(inversion.level)} interval"] * has_bounds]]
    for value, found, _ in answers:
        for each in found:
            interval = crossing_interval(each, inversion.shown)
            rows.append([format_number(value, 6), inversion.shown(each.x), interval][: len(rows[0])])
        rows += [] if found else [[format_number(value, 6), "none", ""][: len(rows[0])]]
    facts = [f"With {listed((f'{n} = {v}' for n, v in inversion.at.items()), 20)}."] * bool(inversion.at)
    if has_bounds and inversion.kind == "observation":
        facts.append("Each interval allows for the noise of one new reading.")
    elif has_bounds and model.family.is_quadratic:
        facts.append("Each interval takes its value as exact. For one new reading, add --kind observation.")
    facts += [*methods.errors_sentences(model), *methods.cluster_cautions(model)] if has_bounds else []
    notes = [note for _, _, each in answers for note in each]
    return _page(f"{column} for a given {subject.removeprefix('the ')}", rows, facts, notes)


def _subject(model: Model, chosen_class: int | None = None) -> str:
    outcome, family = model.outcome, model.family
    if family.kind.trials_role is not None:
        return f"the share of {outcome.name}"
    if family.several_scores and chosen_class is None:
        return f"the probability of each class of {outcome.name}"
    if outcome.classes is None:
        return outcome.name
    label = outcome.classes[1 if chosen_class is None else chosen_class]
    return f"the probability of {outcome.name} = {label_text(label)}"


def _percent(level: float) -> str:
    return f"{100 * level:g}%"


def _page(title: str, rows: Rows, facts: Sequence[str], notes: Sequence[Note]) -> str:
    below = paragraphs([*facts, *(f"Note: {note}" for note in notes)])
    return "\n".join([*wrapped(title), "", *table_lines(rows), *[""] * bool(below), *below])
