"""A model seen along one or two of its columns, with the others held still, and the series that colours stand for."""

from collections.abc import Mapping
from dataclasses import dataclass, field, replace
from functools import cached_property
from itertools import islice, product
from typing import Any

import numpy as np
from matplotlib.axes import Axes
from matplotlib.axis import Axis

from sureline.arrays import AnyArray, Mask, Matrix, Vector
from sureline.assess.cells import codes_of, is_logged, kind_of, value_text
from sureline.assess.scores import Observations
from sureline.assess.validation import ExpandedRows, expand_counts
from sureline.design.block import Block
from sureline.formula.tree import LOG_BASES, column
from sureline.language import _, pgettext
from sureline.model import Model, Prediction
from sureline.names import listed
from sureline.present.methods import left_side
from sureline.present.pictures.figure import title_legend
from sureline.present.pictures.style import BLUE, MOST_POINTS, class_colours, colour_of, marker_of
from sureline.present.pictures.text import is_whole, label_axis, literal
from sureline.table.sampling import scattered

MOST_HELD_NAMED = 4


@dataclass(frozen=True)
class View:
    model: Model
    seen: Observations | None
    names: tuple[str, ...]  # the columns that vary
    only: Mapping[str, float] = field(default_factory=dict)  # the level of the rows shown, in one of several panels

    @cached_property
    def features(self) -> list[str]:
        return drawn_features(self.model)

    @cached_property
    def exposures(self) -> list[str]:
        """The columns of offset(log(...)): a rate is drawn for one unit of each."""
        logged = (each.args[0] for each in self.model.design.offsets if each.op == "log")
        names = [each.name for each in logged if each.op == "column" and each.name not in self.features]
        return names if self.model.family.is_log_linear else []

    @cached_property
    def held(self) -> dict[str, float]:
        """A number is held at its mean, and a category or a 0/1 column at its reference."""
        model, design, varying = self.model, self.model.design, {*self.names, *self.only}
        extents = {name: model.extents[name] for name in design.numbers if name not in varying}
        held = {name: extent.low if extent.is_binary else extent.middle for name, extent in extents.items()}
        held |= dict.fromkeys(self.exposures, 1.0)
        names = [name for name in design.levels if name not in {*varying, *design.only_groups}]
        orders = {name: list(range(len(levels))) for name, levels in design.levels.items()}
        for term in design.absorbed_terms:  # they have no reference, so start from the median level
            levels = model.coef[design.span(term)]
            order = np.argsort(levels)[np.count_nonzero(model.response(levels) == 0) * model.family.can_escape :]
            orders[term.name] = np.roll(order, -(len(order) // 2)).tolist()
        if design.null_vector is None and not any(term.empty for term in design.terms):
            return held | {name: orders[name][0] for name in names}
        # No row may have had all the references at once, so take the first levels that occur together.
        ranges = (orders[name] for name in (*names, *varying) if name in design.levels)
        cells = np.array(list(islice(product(*ranges), 10_000))).T
        tried = dict(zip([*names, *(name for name in varying if name in design.levels)], cells, strict=True))
        first = int(model.rows_at(held | tried).is_known.argmax())
        return held | {name: int(tried[name][first]) for name in names}

    @property
    def groups(self) -> set[str]:
        """The columns that only group random effects. In year + (1 | year), the year does more."""
        return {*self.model.design.only_groups} - {*self.model.design.numbers}

    @property
    def is_adjusted(self) -> bool:
        """Whether the rows differ in something that the picture holds still."""
        return bool(self.held)

    @property
    def moves_rows(self) -> bool:
        """Whether `heights` are more than the observed values, or the observed rates."""
        is_number = not self.model.family.kind.predicts_probability
        return self.seen is not None and is_number and len(self.held) > len(self.exposures)

    @cached_property
    def sample(self) -> Block | None:
        if self.seen is None:
            return None
        block = self.seen.sample
        for name, value in self.only.items():
            block = block.take(values_of(block, name) == value)
        return block

    @cached_property
    def _expanded(self) -> ExpandedRows | None:
        """A row that counts several of a class is drawn that often, as classes are spread out."""
        if self.seen is None or not self.sample or not self.model.family.kind.takes_labels:
            return None
        return expand_counts(self.model, self.sample, self.seen.multiples(self.sample), MOST_POINTS)

    @cached_property
    def shown(self) -> Block | None:
        """The rows to draw."""
        if self._expanded:
            return self._expanded.block
        return self.sample and replace(self.sample, batch=scattered(self.sample.batch, MOST_POINTS))

    def rows(self, settings: Mapping[str, Any]) -> Block:
        """Made-up rows. `settings` gives each column that varies a value, or one for each row."""
        return self.model.rows_at({**self.held, **self.only, **settings})

    @cached_property
    def _of_population(self) -> "View":
        return replace(self, model=self.model.population())

    def prediction(self, settings: Mapping[str, Any]) -> Prediction:
        """Averaged over any random effects."""
        return Prediction(self._of_population.model, self._of_population.rows(settings))

    def predicted(self, settings: Mapping[str, Any]) -> tuple[Matrix, AnyArray | None]:
        """With the columns of `observed_shares`; and their intervals along a last axis, if there are any."""
        prediction = self.prediction(settings)
        if not self.model.has_mean:
            return np.where(prediction.failed, np.nan, prediction.classes)[:, None], None
        with np.errstate(all="ignore"):
            mean = prediction.response.reshape(len(prediction.block), -1)
            return mean, None if self.model.uncertainty is None else prediction.interval().reshape(*mean.shape, 2)

    def heights(self, block: Block) -> Vector:
        """The fit plus partial residuals: the target, less what the model says the held columns add to each row."""
        model = self.model
        if not self.is_adjusted:
            return model.observed(block)
        there = self.rows({name: values_of(block, name) for name in (*self.names, *self.groups)})
        shift = Prediction(model, there).scores - Prediction(model, block).scores
        shift[np.isfinite(shift) & (block.y == 0) & model.family.can_escape] = 0  # its own rate may be zero
        moved = block.y * np.exp(shift) if model.family.is_log_linear else block.y + shift
        return model.in_own_units(moved * model.outcome.scale)

    def is_whole(self, name: str) -> bool:
        """Whether the column counts, as years do, so that a tick between its values would mean nothing."""
        extent = self.model.extents[name]
        return is_whole(np.array([extent.low, extent.high]) if self.shown is None else values_of(self.shown, name))

    @property
    def target_is_logged(self) -> bool:
        inverse = self.model.inverse
        return inverse is not None and inverse.function in LOG_BASES and inverse.constant == 0

    def grid(self, name: str, count: int, pad: float = 0.0) -> Vector:
        """Evenly along the column's axis, over the fitted rows and those shown, and a share `pad` beyond."""
        ends = np.array([self.model.extents[name].low, self.model.extents[name].high])
        values = np.append(ends, [] if self.shown is None else values_of(self.shown, name))
        logged = is_logged(self.model, name)
        values = np.log(values[values > 0]) if logged else values
        beyond = pad * (np.ptp(values) or 20)
        places = np.linspace(values.min() - beyond, values.max() + beyond, count)
        return np.exp(places) if logged else places

    @property
    def quantity(self) -> str:
        """What `predicted` gives."""
        if self.model.family.several_scores:
            return _("probability")
        return " / ".join([left_side(self.model, self.model.target), *self.exposures])

    @property
    def fit_label(self) -> str:
        if self.model.design.random and not self.model.inverse:
            return pgettext("legend", "average")
        return pgettext("legend", "median") if self.model.inverse else pgettext("legend", "fit")

    @property
    def rows_label(self) -> str:
        return pgettext("legend", "rows, adjusted") if self.moves_rows else pgettext("legend", "rows")

    def note(self, draws_rows: bool = True) -> str:
        """What is held, and how many rows are left out."""
        parts = [self._setting(name, value) for name, value in self.only.items()]
        if held := [name for name in self.held if name not in self.exposures]:
            if len(held) > MOST_HELD_NAMED:
                parts.append(_("{count:,} other columns at their mean or reference", count=len(held)))
            else:
                parts.append(_("at {settings}", settings=listed(self._setting(name, self.held[name]) for name in held)))
        if self.model.n_clusters and any(term.std_err is None for term in self.model.findings.terms):
            parts.append(_("no interval where it would rest on one or two clusters"))
        seen, sample = self.seen, self.sample
        if draws_rows and seen is not None and sample is not None and self.shown is not None:
            if len(self.shown) < len(sample) or not seen.data.is_small:
                parts.append(_("{count:,} of {total:,} rows drawn", count=len(self.shown), total=seen.data.n_rows))
            if self._expanded and self._expanded.is_reweighted:
                parts.append(_("a rare class has more than its share of the points"))
        return "; ".join(parts)

    def _setting(self, name: str, value: float) -> str:
        extent = self.model.extents.get(name)
        is_daily = extent and kind_of(self.model, name) == "date" and extent.high - extent.low > 30
        return f"{name} = {value_text(self.model, name, round(value) if is_daily else value)}"

    def panels(self) -> list["View"]:
        """Colour tells classes apart, so several classes get a panel for each level of a second column."""
        if len(self.names) < 2 or not self.model.family.several_scores:
            return [self]
        first, second = self.names
        return [replace(self, names=(first,), only={second: value}) for value in codes_of(self.model, second)] or [self]


def drawn_features(model: Model) -> list[str]:
    """The columns that terms are made from, in the formula's order. An exposure or an absorbed column is none."""
    return list(dict.fromkeys(name for term in model.design.terms if not term.absorbed for name in term.columns))


def values_of(block: Block, name: str) -> AnyArray:
    """As `codes_of` has them."""
    return block.levels[name] if name in block.design.levels else block.values(column(name))


@dataclass(frozen=True)
class Series:
    label: str = ""  # none where it is the only one
    colour: str = BLUE
    marker: str = "o"
    setting: dict[str, float] = field(default_factory=dict)
    column: int = 0  # of the view's predictions

    def has(self, block: Block) -> Mask:
        mine = np.ones(len(block), dtype=bool)
        for name, value in self.setting.items():
            mine &= values_of(block, name) == value
        return mine


def series_of(ax: Axes, view: View) -> list[Series]:
    """One for each class, or for each level of the view's second column. The legend gets their title."""
    model = view.model
    if model.family.several_scores:
        title_legend(ax, model.target)
        labels = model.outcome.class_texts
        colours = class_colours(len(labels), model.family.kind.is_ordered)
        return [Series(literal(label), colours[k], marker_of(k), column=k) for k, label in enumerate(labels)]
    if len(view.names) < 2:
        return [Series()]
    name, remarks = view.names[1], [_("medians")] * (model.inverse is not None) + [_("rows adjusted")] * view.moves_rows
    title_legend(ax, f"{name} ({'; '.join(remarks)})" if remarks else name)
    return [
        Series(literal(value_text(model, name, code)), colour_of(k), marker_of(k), {name: code})
        for k, code in enumerate(codes_of(model, name))
    ]


def label_response(axis: Axis, view: View) -> None:
    model = view.model
    is_number = not model.family.kind.predicts_probability
    label_axis(axis, view.quantity, model.outcome.kind if is_number else "number", log=view.target_is_logged)


def label_feature(axis: Axis, view: View, name: str) -> None:
    label_axis(axis, name, kind_of(view.model, name), log=is_logged(view.model, name), whole=view.is_whole(name))
