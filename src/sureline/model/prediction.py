"""A model's predictions for some rows, and why a row has none or should not be trusted.

Every front door, picture and score gets its predictions here.
"""

from collections.abc import Iterator, Mapping
from dataclasses import dataclass, replace
from functools import cached_property, partial
from typing import Any

import numpy as np
from scipy import special

from sureline.arrays import AnyArray, Mask, Matrix, Vector
from sureline.design.block import Block
from sureline.design.jacobians import score_covariances, score_roots
from sureline.doors import door, option
from sureline.errors import SurelineError
from sureline.families.several import SeveralScores, complements
from sureline.formatting import format_value
from sureline.inference.uncertainty import LEVEL
from sureline.language import _
from sureline.model.model import Model, PathModel
from sureline.names import listed
from sureline.policy import POLICY
from sureline.table.batch import Batch, Values
from sureline.table.labels import LabelIndex, label_text
from sureline.table.table import Column
from sureline.table.tally import find_faults

LEAST_SPREAD = 1e-9
FAR = 0.5  # of the training range's length, beyond either end


@dataclass(frozen=True)
class Prediction:
    model: Model
    block: Block

    @cached_property
    def scores(self) -> Vector:
        """On the solver's scale. They are not finite for a row with a gap or an unknown level."""
        block, design = self.block, self.model.design
        with np.errstate(all="ignore"):
            scores = self.model.mean.value(block, self.model.coef)
        if design.categories:
            scores[~block.is_known] = np.nan
        if not design.is_plain or design.curved:  # e^-x and a Gaussian are zero at infinity
            scores[~np.isfinite(block.batch.number_matrix()).all(axis=0)] = np.nan
        return scores

    @cached_property
    def jacobian(self) -> Block:
        """Of the scores."""
        return self.model.mean.jacobian(self.block, self.model.coef)

    @property
    def failed(self) -> Mask:
        finite = np.isfinite(self.scores)
        if self.model.family.kind.is_count and self.block.offset is not None:
            finite |= np.isneginf(self.scores) & np.isneginf(self.block.offset)  # no exposure, and so no events
        return np.asarray(~(finite if finite.ndim == 1 else finite.all(axis=1)))

    @property
    def margins(self) -> Vector:
        """For two classes: how far each score lies above the one at which they are equally likely."""
        return self.scores - self.model.family.link(0.5)

    @property
    def response(self) -> Vector:
        return self.model.response(self.scores)

    @property
    def classes(self) -> AnyArray:
        """Positions among the outcome's classes."""
        return self.model.family.likeliest(self.scores)

    @property
    def probabilities(self) -> Matrix:
        return self.model.family.probabilities(self.scores)

    def band(self, level: float = LEVEL, kind: str = "mean") -> tuple[AnyArray, AnyArray]:
        """On the link's scale, the middle of each interval and its half-width, which is zero without a covariance.

        With several scores they are rows x classes, of each class's log-odds against the rest.
        """
        model, uncertainty = self.model, self.model.uncertainty
        with np.errstate(all="ignore"):
            if model.family.several_scores:
                return self._class_bands(level)
            if uncertainty is None:
                return self.scores, np.zeros(len(self.scores))
            variances = model.variances(self.jacobian, uncertainty.root_by_slot)
            reach = np.sqrt(variances + model.unseen_variances(self.block) if kind == "observation" else variances)
            if uncertainty.corrections:  # each row then has degrees of freedom of its own
                chunks = (Prediction(model, each).jacobian for each in self.block.chunks(model.parameters.n_narrow))
                reach *= np.concatenate([uncertainty.multiplier(level, partial(_scores_roots, j)) for j in chunks])
            else:
                reach *= uncertainty.multiplier(level)
            if kind == "observation":
                noise = (model.findings.goodness.residual_sd or 0.0) / model.outcome.scale / np.sqrt(self._precision)
                reach = np.hypot(reach, uncertainty.multiplier(level) * noise)
        return self.scores, reach

    def interval(self, level: float = LEVEL, kind: str = "mean") -> Matrix:
        """Rows x 2; with several scores, rows x classes x 2. `check_interval` says whether there are any."""
        model = self.model
        if kind == "observation" and not model.family.is_quadratic:
            return self._observation_bounds(level)
        middle, reach = self.band(level, kind)
        reach = np.where(np.isinf(middle), 0, reach)
        ends = np.stack([middle - reach, middle + reach], axis=-1)
        return model.in_own_units(model.family.link.inverse(ends) * model.outcome.scale)

    @property
    def _precision(self) -> Vector | float:
        """Of each new observation."""
        weight = self.block.batch.weight if weight_columns(self.model, "observation") else None
        return 1.0 if weight is None else np.where(weight > 0, weight, np.nan)

    def _class_bands(self, level: float) -> tuple[Matrix, Matrix]:
        shares, uncertainty = self.probabilities, self.model.uncertainty
        rest, reach, done = complements(shares.T).T, np.zeros(shares.shape), 0
        if uncertainty is not None:
            for covariances in score_covariances(self.block, uncertainty.root_by_slot):
                rows = slice(done, done := done + len(covariances))
                slopes = self.block.several.probability_slopes(self.scores[rows])
                slopes /= (shares[rows] * rest[rows])[:, :, None]
                errors = np.sqrt(np.maximum(np.vecdot(slopes @ covariances, slopes), 0)).ravel()
                errors *= uncertainty.multiplier(level, partial(_log_odds, self.block, rows, slopes))
                reach[rows] = errors.reshape(slopes.shape[:2])
        return np.log(shares) - np.log(rest), reach

    def _observation_bounds(self, level: float) -> Matrix:
        """A new count or amount falls in a negative binomial or gamma distribution with the right two moments."""
        model, outcome = self.model, self.model.outcome
        assert model.uncertainty is not None
        multiplier, mean = model.uncertainty.multiplier(level), outcome.mean(self.scores)
        weight = self._precision * (outcome.weight_scale if model.weight_kind == "precision" else 1.0)
        dispersion = (model.findings.goodness.dispersion or 1.0) / weight
        tails = special.ndtr(multiplier * np.array([[-1], [1]]))  # Student's t, if it is used, lengthens them
        with np.errstate(all="ignore"):
            variance = np.square(self.band(level)[1] / multiplier)  # of the scores
            unseen = model.unseen_variances(self.block)  # a new level's effects multiply the mean by a lognormal factor
            mean, variance = mean * np.exp(unseen / 2), variance + (1 + variance) * np.expm1(unseen)
            if model.family.estimates_dispersion:
                spread = np.maximum(dispersion * (1 + variance) + variance, LEAST_SPREAD)  # variance / mean^2
                return np.asarray(special.gammaincinv(1 / spread, tails) * mean * spread).T
            from scipy.stats import nbinom  # slow to import

            excess = dispersion * (1 + outcome.shape * mean * (1 + variance)) + mean * variance - 1
            excess = np.maximum(excess, LEAST_SPREAD)  # variance / mean - 1
            return np.asarray(nbinom.ppf(tails, np.maximum(mean, 1e-300) / excess, 1 / (1 + excess))).T


def _scores_roots(rows: Block, root: Any) -> Matrix:
    """Of levels' own parts only the length matters, which spares a column for each level."""
    return rows.matvec(root) if isinstance(root, np.ndarray) else np.sqrt(rows.squared_lengths(root))[:, None]


def _log_odds(block: Block, rows: slice, slopes: AnyArray, root: Matrix) -> Matrix:
    """A row of roots for each row and class."""
    roots = np.concatenate([each for _, each in score_roots(block.take(rows), root)])
    return np.asarray(slopes @ roots).reshape(-1, root.shape[1])


def weight_columns(model: Model, kind: str) -> list[Column]:
    """The columns that give a new row its own weight, where its interval depends on that."""
    is_needed = kind == "observation" and model.weight_kind == "precision"
    return model.role_columns("weight") if is_needed else []


def with_weights(model: Model, batch: Batch, kind: str, values: Mapping[str, Values]) -> Batch:
    """`values` has the `weight_columns`."""
    if not (names := [column.name for column in weight_columns(model, kind)]):
        return batch
    return replace(batch, roles={"weight": model.roles["weight"].at({name: values[name] for name in names})})


def class_names(model: Model) -> list[str] | None:
    """Where each class has a mean of its own."""
    return model.outcome.class_texts if model.family.several_scores else None


def score_matrix(block: Block, coef: Matrix) -> Matrix:
    """Rows x scores, from slots x scores."""
    scores = block.matvec(coef[:, 0])[:, None] if coef.shape[1] == 1 else block.matvec(coef)
    return np.asarray(scores if block.offset is None else scores + block.offset[:, None])


def mean_and_slopes(model: Model, scores: Matrix) -> tuple[Matrix, AnyArray]:
    """Rows x classes, and rows x classes x scores. A transformed target stays on the fitted scale."""
    family = model.family
    if isinstance(family, SeveralScores):
        return family.probabilities(scores), family.probability_slopes(scores)
    mean, scale = family.mean(scores[:, 0]), model.outcome.scale
    return scale * mean[:, None], scale * family.link.slope(scores[:, 0])[:, None, None]


def checked_threshold(model: Model, threshold: float | None) -> float:
    if threshold is None:
        return 0.5
    if not (model.family.kind.has_boundary and model.has_mean):
        raise SurelineError(
            _("{option} is for a model of two classes with probabilities. Omit it.", option=option("threshold"))
        )
    if not 0 < threshold < 1:
        raise SurelineError(
            _(
                "{option} is {value!r}, but must be between 0 and 1, such as 0.2.",
                option=option("threshold"),
                value=threshold,
            )
        )
    return threshold


def check_level(level: float) -> None:
    if not 0 < level < 1:
        raise SurelineError(
            _("{option} is {value!r}, but must be between 0 and 1, such as 0.95.", option=option("level"), value=level)
        )


def check_interval(model: Model, level: float, kind: str, flag: str = "interval") -> None:
    """`flag` is what the command calls `kind`."""
    keyword = "kind" if door() == "python" else flag
    check_level(level)
    if kind not in ("mean", "observation"):
        raise SurelineError(_("kind is {value!r}, but must be 'mean' or 'observation'.", value=kind))
    if kind == "observation" and model.family.kind.takes_labels:
        raise SurelineError(
            _("A new observation is a class, which has no interval. Use {option}.", option=option(keyword, "mean"))
        )
    if kind == "observation" and not model.family.is_quadratic:
        if not model.family.is_log_linear or model.inverse is not None:
            raise SurelineError(
                _("This model bounds only its mean or probability. Use {option}.", option=option(keyword, "mean"))
            )
        if (
            model.family.may_overdisperse
            and model.findings.errors != "model"
            and model.findings.goodness.dispersion is None
        ):
            raise SurelineError(
                _(
                    "Robust errors do not trust the Poisson spread, so they cannot bound a new count. Use {option}, "
                    "or fit {model}.",
                    option=option(keyword, "mean"),
                    model=option("model", "negbin"),
                )
            )
    if model.uncertainty is None and isinstance(model, PathModel):
        raise SurelineError(
            _(
                "This penalised fit has no intervals, as it keeps no covariance. A ridge fit of up to {limit:,} terms "
                "has them.",
                limit=POLICY.banded_terms,
            )
        )
    if model.uncertainty is None:
        raise SurelineError(
            _("This fit has no residual degrees of freedom, so it has no intervals. Fit more rows or fewer terms.")
        )


def obstacles(block: Block, row: int) -> list[str]:
    one = block.take(slice(row, row + 1))
    return list(_in_columns(one)) or list(_in_terms(one))


def _in_columns(row: Block) -> Iterator[str]:
    design, batch = row.design, row.batch
    (gaps, infinities), names = find_faults(batch), list(design.numbers)
    for j in sorted(j for j in gaps | infinities if j < len(batch.numbers)):
        name = design.name_of(1 + j) if design.n_unlisted else names[j]
        yield (
            _("{column} is missing (NaN or blank)", column=name)
            if j in gaps
            else _("{column} is infinite (inf)", column=name)
        )
    for name, category in zip(design.categories, batch.categories, strict=True):
        if name in design.only_groups:
            continue
        if category.codes[0] < 0:
            yield _("{column} is missing", column=name)
        elif row.levels[name][0] < 0:
            label, known = label_text(category.levels[category.codes[0]]), listed(map(repr, design.levels[name]), 6)
            yield _(
                "{column} is {label!r}, which the model has not seen (it knows {known})",
                column=name,
                label=label,
                known=known,
            )


def _in_terms(row: Block) -> Iterator[str]:
    design = row.design
    for expression in dict.fromkeys(
        [*(n.expression for term in (*design.terms, *design.random_terms) for n in term.numbers), *design.offsets]
    ):
        if not np.isfinite(row.values(expression)[0]):
            yield _("{term} has no finite value", term=expression.name)
    if row.is_across_sets[0]:
        levels = (f"{t.name}[{t.categories[0].levels[row.cells(t)[0]]}]" for t in design.absorbed_terms)
        yield _("no fitted rows link {levels}, so their sum is not known", levels=listed(levels))
    for term in design.coded:
        if (cell := int(row.cells(term)[0])) in term.empty:
            yield _("the model has seen no row with {cell}", cell=design.slot_names[design.slots[term][cell]])
            return


def lookalike_levels(block: Block) -> Iterator[str]:
    """New levels of a grouping that differ from a fitted one only in case, spaces or width."""
    design = block.design
    for name in sorted(design.only_groups.intersection(design.categories)):
        category, known = block.batch.categories[design.categories[name]], design.all_levels[name]
        forgiving = LabelIndex(known, loose=True)
        new = (category.levels[code] for code in np.unique(category.codes[block.levels[name] < 0]) if code >= 0)
        if label := next((label_text(each) for each in new if forgiving.find(each) >= 0), None):
            yield _(
                "{column} = {label!r} is predicted as a new level, though the model knows {known!r}. If they are the "
                "same, spell them alike.",
                column=name,
                label=label,
                known=known[forgiving.find(label)],
            )


def extrapolations(model: Model, block: Block) -> Iterator[tuple[int, str]]:
    """Rows with a value far outside the training range, such as 42000 typed for 4200."""
    numbers = (column for column in model.design.columns if column.kind != "category")
    for column, values in zip(numbers, block.batch.numbers, strict=True):
        extent = model.extents[column.name]
        slack = FAR * (extent.high - extent.low)
        low, high = (format_value(end, column.kind) for end in (extent.low, extent.high))
        far = np.isfinite(values) & ((values < extent.low - slack) | (values > extent.high + slack))
        for row in np.flatnonzero(far).tolist():
            value = format_value(float(values[row]), column.kind)
            yield (
                row,
                _(
                    "{column} = {value} is far outside the training range, {low} to {high}",
                    column=column.name,
                    value=value,
                    low=low,
                    high=high,
                ),
            )
