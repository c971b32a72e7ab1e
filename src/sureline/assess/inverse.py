"""Inverse prediction: the value of one column at which the model gives a stated mean or probability."""

import math
from collections.abc import Mapping
from dataclasses import asdict, dataclass, replace
from datetime import datetime, timedelta
from functools import cached_property
from typing import Any

import numpy as np

from sureline.arrays import Vector
from sureline.assess.cells import find_feature, find_levels, kind_of
from sureline.assess.combinations import is_of_levels, open_terms
from sureline.design.block import Block
from sureline.doors import door, option
from sureline.errors import SurelineError
from sureline.fitting.subset import typed_number
from sureline.formatting import EPOCH, Kind, format_number, format_value
from sureline.inference.boundary import Crossing, crossings
from sureline.inference.uncertainty import LEVEL
from sureline.language import _
from sureline.linalg.root import dense_root
from sureline.model import Model, Prediction
from sureline.model.mean import Tangent
from sureline.model.model import Extent
from sureline.model.prediction import check_interval, check_level, class_names, weight_columns, with_weights
from sureline.names import listed
from sureline.notes import Note
from sureline.notes.answers import FarCrossing, NoCrossing, OpenInterval, RestsOnOpenEnds, SeveralCrossings
from sureline.notes.fit import OpenEnds


@dataclass(frozen=True)
class Inversion:
    model: Model
    column: str  # to solve for
    numbers: dict[str, float]  # the others, with any that the weight needs
    levels: dict[str, int]
    chosen_class: int | None
    kind: str
    level: float
    at: dict[str, Any]  # the other features, as given
    of_rise: bool = False  # a value is a share of the way from the first plateau to the last, as for an EC90

    @classmethod
    def of(cls, model: Model, at: Mapping[str, Any], kind: str = "mean", level: float = LEVEL) -> "Inversion":
        model.require_probabilities()
        model.require_listed()
        check_level(level)
        if kind != "mean":
            check_interval(model, level, kind, "kind")
            if not model.family.is_quadratic:
                raise SurelineError(
                    _("Only least squares inverts a single reading. Use {option}.", option=option("kind", "mean"))
                )
        own = model.given(list(map(str, at)))  # with a level named, the answer is that level's
        model = model.population() if len(own.design.columns) == len(model.given().design.columns) else own
        design, classes = model.design, class_names(model)
        kinds: dict[str, Kind] = {each.name: each.kind for each in (*weight_columns(model, kind), *design.columns)}
        kinds.pop(model.target, None)  # a weight such as 1 / y^2 takes the reading itself
        kinds |= {model.target: "category"} if classes else {}
        given = {find_feature(str(name), list(kinds)): value for name, value in at.items()}
        free = [name for name in design.numbers if name not in given and name not in design.levels]
        if not free:
            raise SurelineError(
                _("No numeric feature is left to solve for. The model needs one, not in {option}.", option=option("at"))
            )
        if unset := [name for name in kinds if name not in given and name != free[0]]:
            example = f"--at {unset[0]}=..." if door() == "command" else f"at={{{unset[0]!r}: ...}}"
            raise SurelineError(
                _(
                    "The answer for {column!r} depends on {others} too. Fix every column but the one to solve for, as "
                    "in {example}.",
                    column=free[0],
                    others=listed(map(repr, unset)),
                    example=example,
                )
            )
        levels = {n: find_levels(n, [given[n]], each)[0] for n, each in design.levels.items() if n in given}
        chosen = find_levels(model.target, [given.pop(model.target)], classes)[0] if classes else None
        numbers = {n: typed_number(n, v, kinds[n]) for n, v in given.items() if n in design.numbers or n not in levels}
        return cls(model, free[0], numbers, levels, chosen, kind, level, given)

    def solve(self, value: float | str) -> tuple[list[Crossing], list[Note]]:
        """The crossings within the data. Failing those, and not for a curve, the nearest beyond them."""
        if isinstance(value, str) and value.endswith("%") and self.model.is_equation:
            return replace(self, of_rise=True).solve(typed_number(self.model.target, value[:-1], "number") / 100)
        value = typed_number(self.model.target, value, "number")
        with np.errstate(all="ignore"):
            everywhere, grid, centre, half_width = self._crossings(value)
        inside = [each for each in everywhere if self._is_inside(each.x)]
        found = inside or self._nearest_outside(everywhere, grid, centre)
        # If a line's band holds the value at both far ends, its slope may have either sign, and no bound holds.
        is_open = not self._is_curved and len(everywhere) == 1 and (np.abs(centre) <= half_width)[[0, -1]].all()
        has_bounds = self.model.uncertainty is not None
        found = [Crossing(c.x) if not has_bounds or (is_open and None in (c.lower, c.upper)) else c for c in found]

        text = f"{100 * value:g}%" if self.of_rise else format_number(value, 6)
        span = _("{low} to {high}", low=self.shown(self._extent.low), high=self.shown(self._extent.high))
        found, doubts = self._of_equation(found, value, text)
        notes: list[Note] = [] if found else [NoCrossing(text, self.column, span if self._is_curved else None)]
        notes += [FarCrossing(text, self.column, span)] if found and not inside else []
        notes += [SeveralCrossings(text, self.column, len(found))] if len(found) > 1 else []
        is_unbounded = has_bounds and any(None in (each.lower, each.upper) for each in found)
        return found, notes + ([OpenInterval(text, self.column)] if is_unbounded else doubts)

    def _of_equation(self, found: list[Crossing], value: float, text: str) -> tuple[list[Crossing], list[Note]]:
        """Half the rise is at a parameter such as the EC50, whose own interval is better. A band misjudges a jump."""
        model = self.model
        if not model.is_equation or len(found) != 1:
            return found, []
        x = found[0].x
        if self.of_rise and value == 0.5 and self.level == LEVEL and model.sampling:
            for term in model.findings.terms:
                if math.isclose(term.coef, x, rel_tol=1e-9) and is_of_levels(term.name, self._labels):
                    return [Crossing(x, term.lower, term.upper)], []
        is_in_jump = any(isinstance(note, OpenEnds) and note.needed == "between" for note in model.findings.notes)
        unbounded = open_terms(model, self._labels)
        return found, [RestsOnOpenEnds(text, unbounded)] if unbounded and (self.of_rise or is_in_jump) else []

    @property
    def _labels(self) -> list[str]:
        return [self.model.design.levels[name][code] for name, code in self.levels.items()]

    def plain(self, crossing: Crossing) -> dict[str, Any]:
        """In the column's own units, so that of a date is a datetime. One beyond the calendar is no bound."""
        is_date = kind_of(self.model, self.column) == "date"
        return {key: _date(x) if is_date else x for key, x in asdict(crossing).items()}

    def shown(self, x: float) -> str:
        return format_value(x, kind_of(self.model, self.column), self._extent.digits)

    def _crossings(self, value: float) -> tuple[list[Crossing], Vector, Vector, Vector]:
        """All of them. Then the grid where the model is defined, its distance from the value, and its half-width."""
        goal, uncertainty = self._on_link_scale(value), self.model.uncertainty
        centre, half_width = self._band(self._grid, value)
        # A corrected band is missing where it rests on one cluster. That leaves the crossing, without bounds.
        is_defined = np.isfinite(centre if uncertainty is not None and uncertainty.corrections else centre + half_width)
        if not is_defined.any():
            raise SurelineError(_("The model predicts nothing at those values. Check {option}.", option=option("at")))
        grid, centre, half_width = (each[is_defined] for each in (self._grid, centre - goal, half_width))
        if np.abs(centre).max() <= 1e-14 * abs(goal):
            raise SurelineError(
                _("The model is flat: it gives {value:g} at every value of {column}.", value=value, column=self.column)
            )
        gaps = np.r_[np.abs(centre[self._is_inside(grid)]), 0]
        rounding = 1e-14 * (np.median(gaps) + abs(goal))

        def band(x: Vector) -> tuple[Vector, Vector]:
            """Within rounding is a hit: at a peak, or at the end of a curve, the sign never changes."""
            at_x, half_width = self._band(x, value)
            return np.where(self._is_inside(x) & (np.abs(at_x - goal) <= rounding), 0, at_x - goal), half_width

        # The sign also changes across a pole, where the mean is nowhere near the value.
        found = [each for each in crossings(band, grid) if abs(band(np.array([each.x]))[0][0]) <= 1e-6 * gaps.max()]
        return found, grid, centre, half_width

    def _is_inside(self, x: Any) -> Any:
        slack = 1e-9 * (self._extent.high - self._extent.low)
        return (x >= self._extent.low - slack) & (x <= self._extent.high + slack)

    def _nearest_outside(self, everywhere: list[Crossing], grid: Vector, centre: Vector) -> list[Crossing]:
        """One a side. A parabola's far root, past a turn that no row shows, gives way to one that follows the data."""
        below, above = (
            [c for c in everywhere if c.x < self._extent.low],
            [c for c in everywhere if c.x > self._extent.high],
        )

        def is_direct(crossing: Crossing) -> bool:
            start, end = sorted((crossing.x, min(max(crossing.x, self._extent.low), self._extent.high)))
            gaps = np.abs(centre[(grid >= start) & (grid <= end)])
            return bool(gaps.max() <= gaps[0 if crossing.x > self._extent.high else -1] * (1 + 1e-9))

        nearest = below[-1:] + above[:1]
        if self.model.is_equation:  # beyond a pole lies another branch, of which the rows say nothing
            return list(filter(is_direct, nearest))
        return nearest if len(nearest) < 2 else list(filter(is_direct, nearest)) or nearest

    def _on_link_scale(self, value: float) -> float:
        """On the scale of the band."""
        model, family = self.model, self.model.family
        if self.of_rise:
            if not 0 < value < 1 or self.kind != "mean":
                raise SurelineError(_("A share of the curve's rise is between 0% and 100%, and is not a new reading."))
            return value
        if family.kind.predicts_probability:
            if not 0 < value < 1:
                raise SurelineError(
                    _("The model gives a probability, never {value:g}. Ask for one such as 0.5 for 50%.", value=value)
                )
            return family.link(value)
        fitted = value if model.inverse is None else model.formula.target.at({model.target: [value]})[0]
        with np.errstate(all="ignore"):
            goal = family.link(float(fitted / model.outcome.scale))
        if not math.isfinite(goal):
            raise SurelineError(
                _(
                    "The model can never give {target} = {value:g}. Ask for a higher value.",
                    target=model.target,
                    value=value,
                )
            )
        return goal

    def _band(self, x: Vector, value: float) -> tuple[Vector, Vector]:
        if self.of_rise:
            return self._band_of_rise(x, value)
        model, rows = self.model, self._rows_at(x)
        values = {model.target: value, self.column: x, **self.numbers}
        batch = with_weights(model, rows.batch, self.kind, {name: np.full(len(x), v) for name, v in values.items()})
        middle, reach = Prediction(model, replace(rows, batch=batch)).band(self.level, self.kind)
        own = slice(None) if self.chosen_class is None else (slice(None), self.chosen_class)
        return middle[own], reach[own]

    def _rows_at(self, x: Vector) -> Block:
        return self.model.rows_at({self.column: x, **self.numbers, **self.levels})

    def _predicted(self, x: Vector) -> Prediction:
        return Prediction(self.model, self._rows_at(x))

    def _band_of_rise(self, x: Vector, share: float) -> tuple[Vector, Vector]:
        """Fieller's, of the mean less that share of the way, so that it allows for the plateaus' own uncertainty."""
        prediction, uncertainty = self._predicted(np.r_[x, self._plateaus]), self.model.uncertainty
        (first, last), tangent, reach = prediction.scores[-2:], prediction.jacobian, np.zeros(len(x))
        assert isinstance(tangent, Tangent)
        slots, slopes = tangent.of_own_slots()

        def combine(root: Any) -> Any:
            return (slopes[:-2] - [1 - share, share] @ slopes[-2:]) @ dense_root(root[slots])

        if uncertainty is not None:
            reach = uncertainty.estimate(reach, combine, self.level)[2]
        return (prediction.scores[:-2] - first) / (last - first), reach / abs(last - first)

    @cached_property
    def _plateaus(self) -> list[float]:
        """Where the rise starts and ends: far to the left or else at zero, and far to the right."""
        far = max(abs(self._extent.low), abs(self._extent.high)) * np.array([-1e120, -1e60, 0, 1e60, 1e120])
        left, near_left, zero, near_right, right = self._predicted(far).scores
        for start, value, is_level in ((far[0], left, math.isclose(left, near_left)), (0.0, zero, True)):
            rise = abs(right - value)
            if is_level and 1e-9 * abs(right) < rise < math.inf and abs(right - near_right) < 1e-4 * rise:
                return [start, far[-1]]
        raise SurelineError(
            _(
                "The curve does not run from one level to another, so it has no share of a rise. "
                "Give a value of {target}.",
                target=self.model.target,
            )
        )

    @property
    def _extent(self) -> Extent:
        return self.model.extents[self.column]

    @cached_property
    def _is_curved(self) -> bool:
        return any(self.column in term.columns for term in self.model.design.curved)

    @cached_property
    def _grid(self) -> Vector:
        """Fine across the data, on a plain scale and a logarithmic one. A formula is followed far beyond them."""
        low, high = self._extent.low, self._extent.high
        inside = np.union1d(np.linspace(low, high, 2049), np.geomspace(low, high, 513) if low > 0 else [])
        if self._is_curved:
            return inside
        beyond = (high - low) * np.geomspace(1e-3, 1e12, 600)
        small = max(abs(low), abs(high)) * np.geomspace(1e-30, 1, 600)
        return np.unique(np.concatenate([inside, low - beyond, high + beyond, small, -small, [0]]))


def _date(days: float | None) -> datetime | None:
    try:
        return None if days is None else EPOCH + timedelta(seconds=round(days * 86_400))
    except OverflowError:
        return None
