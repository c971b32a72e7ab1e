"""The few figures that a model's plain findings need from its rows, worked out while the rows are still there."""

import math
import operator
from dataclasses import replace
from functools import partial
from typing import Any

import numpy as np

from sureline.assess.associations import lone_effect, stands_alone, widened
from sureline.assess.averages import Scenario, Subdesign, average
from sureline.assess.effects import to_average
from sureline.assess.scores import score_sums, with_baseline
from sureline.model import Model, Prediction
from sureline.model.findings import Digest, Skill
from sureline.table.rows import LocalRows
from sureline.table.survey import Dataset

MOST_AVERAGED = 4  # the findings have room for no more
MOST_ROWS = 10_000  # in memory; a fit of more would be noticeably slowed, where one that reads files is not


def with_digest(model: Model, data: Dataset) -> Model:
    """`data` was fitted. A large table is scored on some of its rows, and goes without averages."""
    is_cheap = data.is_small and (data.n_rows <= MOST_ROWS or data.table.origin.from_files)
    if model.has_mean and model.findings.goodness.r_squared is None and not model.is_tuned:
        block = model.block(data.sample if is_cheap else data.checked)
        with np.errstate(all="ignore"):
            sums = score_sums(model, block, Prediction(model, block).scores)
            skill = skill_of(with_baseline(model, LocalRows([block], 1), sums), len(block))
        model = model.with_findings(digest=Digest(skill))
    # An estimator without a formula may be one of a search's thousands, whose findings nobody reads.
    is_read = data.table.origin.from_files or model.spec.formula is not None
    return with_averages(model, data) if is_cheap and is_read else model


def skill_of(scores: dict[str, Any], n_rows: int, is_held_out: bool = False) -> Skill | None:
    """From the scores that `with_baseline` gives."""
    plain = scores["no_features"]
    key = next(
        (key for key in ("auc", "accuracy", "deviance_explained", "r_squared") if scores.get(key) is not None), None
    )
    if key is None:
        return None
    losses = scores.get("log_loss"), plain.get("log_loss")
    gain = None if None in losses else 2 * (losses[1] - losses[0])
    return Skill(key, scores[key], plain[key] or 0.0, n_rows, gain, is_held_out)


def with_averages(model: Model, data: Dataset) -> Model:
    """The clearest terms' effects on a probability, averaged over the rows as `effects` does it."""
    findings, design = model.findings, model.design
    if findings.digest.averages or not (model.sampling and model.gives_probability) or model.family.kind.is_ordered:
        return model
    if design.random:  # its ratios, which hold within each level, are what its tables give
        return model
    p_values: dict[str, float] = {}
    for row in findings.terms:
        p_values[row.name] = min(p_values.get(row.name, 2), 2 if row.p_value is None else row.p_value)
    least = {
        term: min(p_values.get(design.names.get(slot, ""), 2) for slot in design.slots[term])
        for term in design.terms
        if stands_alone(model, term) and term.columns == [term.name]
    }
    terms = sorted((term for term in least if least[term] <= 1), key=least.__getitem__)[:MOST_AVERAGED]
    effects, scenarios = [effect for term in terms if (effect := lone_effect(model, term))], []
    for effect in effects:
        name = effect.feature
        values: Any = effect.levels or ()
        if values and name not in design.levels:
            values = model.extents[name].high, model.extents[name].low
        scenarios.append(Scenario(Subdesign(design, [name]), [{name: value} for value in values], True))
    if not scenarios:
        return model
    found = average(model, to_average(model, data.table).rows, scenarios)
    answers, averages, by_coef, levels = zip(found.values, found.jacobians, strict=True), [], [], []
    for effect in effects:
        by_class, jacobians = (each * (effect.step or 1) for each in next(answers))
        if effect.levels:
            by_class, jacobians = map(np.subtract, (by_class, jacobians), next(answers))
        k = int(np.abs(by_class).argmax())  # of several classes, the one that moves most
        label = model.outcome.class_texts[k] if len(by_class) > 1 else None
        averages.append(replace(effect, estimate=float(by_class[k]), label=label, is_average=True))
        by_coef.append(model.layout.flat(jacobians[k]))
        levels.append(widened(math.comb(effect.n_levels, 2) * len(by_class)))
    estimates = np.array([each.estimate for each in averages])
    ends = model.sampling.estimate(estimates, partial(operator.matmul, np.array(by_coef)), np.array(levels))[1:3]
    bounded = (
        replace(each, lower=lower, upper=upper)
        for each, lower, upper in zip(averages, *ends.tolist(), strict=True)
        if math.isfinite(upper - lower)
    )
    return model.with_findings(digest=Digest(findings.digest.skill, tuple(bounded)))
