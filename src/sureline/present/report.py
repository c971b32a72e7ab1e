"""One offline page about a fit, fit to send to a colleague."""

from collections.abc import Sequence
from dataclasses import replace
from typing import Any

import numpy as np

from sureline.arrays import Vector
from sureline.assess.associations import stands_alone
from sureline.assess.digest import skill_of, with_averages
from sureline.assess.effects import effects, to_average
from sureline.assess.influence import most_influential
from sureline.assess.scores import Observations, score_sums, with_baseline
from sureline.assess.validation import Validation, counts_of, cross_validate
from sureline.design.block import Block
from sureline.errors import SurelineError
from sureline.formatting import Kind, digits_between, format_amount, format_number
from sureline.formula.tree import column
from sureline.language import N_, _, ngettext, sentences
from sureline.model import Prediction
from sureline.policy import VERSION
from sureline.present.answers import AverageTable
from sureline.present.findings import odds_in_points
from sureline.present.pages import render
from sureline.present.pictures.checks import Checked, check_drawings
from sureline.present.pictures.figure import NARROW, Drawing, figure_of
from sureline.present.pictures.style import data_url
from sureline.present.pictures.view import drawn_features
from sureline.present.summary import Summary
from sureline.present.tables import confusion_table, score_table
from sureline.present.terminal import POSIX, POWERSHELL
from sureline.table.labels import label_text
from sureline.table.rows import LocalRows

MOST_TERMS, MOST_EFFECTS, MOST_UNFOLDED = 1000, 200, 24
INFLUENTIAL_ROWS, MOST_FEATURES_SHOWN = 5, 6


def report_page(seen: Observations, drawings: Sequence[Drawing], command: Sequence[Sequence[str]]) -> str:
    """`command` has the words that repeat it, in phrases."""
    model, validation = seen.model, cross_validate(seen)
    scores = [(_("on the fitted rows"), seen.scores())]
    checked = fitted = Checked(model, validation.tried, Prediction(model, validation.tried).scores)
    if validation.is_usable:
        checked = Checked(model, validation.tried.take(validation.predicted), validation.scores[validation.predicted])
        found = with_baseline(model, LocalRows([checked.block], 1), score_sums(model, checked.block, checked.scores))
        # A perceptron's scores are not on one scale from fold to fold.
        scores.append((_("cross-validated"), found | ({} if model.has_mean else {"auc": None})))
        if skill := skill_of(found, len(checked.block), is_held_out=True):
            skill = replace(skill, held_whole=validation.held_whole)
            model = model.with_findings(digest=replace(model.findings.digest, skill=skill))
    summary = Summary(with_averages(model, seen.data))
    tables, whole_tables = summary.tables(MOST_UNFOLDED), summary.tables(MOST_TERMS)
    confusion = scores[-1][1].get("confusion")
    checks = check_drawings(fitted if _checks_within_levels(seen) else checked) if model.has_mean else []
    return render(
        "report.html",
        summary=summary,
        odds=odds_in_points(summary.model),
        warnings=[note for note in model.findings.notes if not note.is_routine],
        notes=[note for note in model.findings.notes if note.is_routine],
        pictures=[(_narrow(each), each.caption) for each in drawings],
        wide=data_url(figure_of(drawings)) if len(drawings) == 1 else None,
        tables=list(zip(tables, whole_tables, strict=True)),
        most_unfolded=MOST_UNFOLDED,
        **_effects(seen),
        validation=_describe(validation, seen),
        faults=_faults(validation),
        scores=score_table(model, scores),
        checks=[(title, _narrow(drawing)) for title, drawing in checks],
        confusion=confusion and confusion_table(model.outcome, confusion),
        is_estimated=validation.is_reweighted,
        influential=influential_table(seen),
        has_counts=counts_of(model, seen.sample) is not None,
        commands=[shell.command(command) for shell in (POSIX, POWERSHELL) if command],
        version=VERSION,
    )


def _narrow(drawing: Drawing) -> str:
    return data_url(figure_of([drawing], width=NARROW))


def _effects(seen: Observations) -> dict[str, Any]:
    """The average effects, unless they would only repeat the coefficients; and a sentence on any that are left out."""
    model, none = seen.model, {"effects": None, "effects_left_out": ""}
    design, features = model.design, drawn_features(model)
    is_plain = all(stands_alone(model, t) and t.columns == [t.name] for t in design.terms if not t.absorbed)
    if not (model.has_mean and features) or (is_plain and model.family.is_quadratic and not model.is_equation):
        return none
    count = sum(len(design.levels[name]) - 1 if name in design.levels else 1 for name in features)
    if count * model.layout.n_scores > (MOST_TERMS if model.spec.l1_ratio else MOST_EFFECTS):
        too_many = N_("There are more than {most} of them. Save the model, and list them with sureline effects.")
        return none | {"effects_left_out": too_many(most=MOST_EFFECTS)}
    try:
        found = effects(model, to_average(model, seen.data.table))
    except SurelineError as error:
        return none | {"effects_left_out": str(error)}
    rows = [row for row in found.rows if row["estimate"] != 0 or not model.spec.l1_ratio]
    zeros = _("Those that the penalty set to zero are left out: {count:,} in all.", count=len(found.rows) - len(rows))
    table = AverageTable(model, replace(found, rows=rows)) if rows else None
    return {"effects": table, "effects_left_out": zeros if len(rows) < len(found.rows) else ""}


def _describe(validation: Validation, seen: Observations) -> str:
    if not validation.is_usable:
        return _("Too few rows could be cross-validated, so all this is on the fitted rows, which flatters the model.")
    model, folds = seen.model, validation.folds
    facts = [_("In {folds}-fold cross-validation, each row is predicted by a fit that did not see it.", folds=folds)]
    if validation.within:
        within = N_("The model cannot predict for a new {column}, so that fit did see other rows of the same one.")
        facts.append(within(column=validation.within))
    elif validation.held_whole:
        facts.append(_("Nor did that fit see any row of the same {column}.", column=validation.held_whole))
    if model.family.kind.trials_role:
        facts.append(_("Each trial is taken as a row."))
    elif counts_of(model, seen.sample) is not None:
        facts.append(_("Each counted observation is taken as a row."))
    if validation.share <= 1 - 1e-9:
        facts.append(_("It uses {count:,} rows from throughout the table.", count=len(validation.tried)))
    if validation.is_reweighted:
        facts.append(
            _("A rare outcome has more than its share of them, so they are weighted to stand for the whole table.")
        )
    if model.is_tuned:
        facts.append(
            _(
                "Each fold tunes its own penalty, so these scores are the fair ones. The score that chose the penalty, "
                "given with the terms, comes from other folds and is the best of many, so it can differ."
            )
        )
    if model.design.random:
        facts.append(_("On the fitted rows, each level has its own random effects, which flatters the scores there."))
    if _checks_within_levels(seen):
        return sentences(*facts, _("The checks below use the fitted rows, and so show what is left within levels."))
    return sentences(*facts, _("The checks below use those predictions."))


def _checks_within_levels(seen: Observations) -> bool:
    """The residuals of a level that was held out would be mostly its random effects."""
    return bool(seen.model.design.random) and not seen.model.family.kind.predicts_probability


def _faults(validation: Validation) -> list[str]:
    """Each cause for which a row has no prediction."""
    faults: list[str] = [
        _(
            "{count} of the {folds} folds could not be predicted, because the fit to the rest failed: {cause}",
            count=count,
            folds=validation.folds,
            cause=cause,
        )
        for cause, count in validation.failures.items()
    ]
    if validation.n_unseen:
        faults.append(
            ngettext(
                "{count:,} row had a level that no other fold has, and no prediction.",
                "{count:,} rows had a level that no other fold has, and no prediction.",
                validation.n_unseen,
            )
        )
    if other := len(validation.tried) - len(validation.predicted) - validation.n_unseen - validation.n_failed:
        faults.append(
            ngettext(
                "{count:,} row had no finite prediction from the other folds.",
                "{count:,} rows had no finite prediction from the other folds.",
                other,
            )
        )
    return faults


def influential_table(seen: Observations) -> list[list[str]] | None:
    model = seen.model
    if (picked := most_influential(seen, INFLUENTIAL_ROWS)) is None:
        return None
    block, locate = picked.block, seen.data.table.origin.locate
    columns: list[tuple[str, list[str]]] = [(_("place"), [str(locate(int(at))) for at in block.batch.positions])]
    columns.append((_("Cook's distance"), [format_number(-key, 2) for key in picked.keys]))
    columns += _observed_and_fitted(seen, block)
    for feature in model.design.columns[:MOST_FEATURES_SHOWN]:
        if feature.kind == "category":
            labels = block.batch.categories[model.design.categories[feature.name]]
            columns.append((feature.name, [label_text(labels.levels[code]) for code in labels.codes]))
        else:
            digits = model.extents[feature.name].digits + 2
            columns.append((feature.name, _cells(block.values(column(feature.name)), feature.kind, digits)))
    return [list(row) for row in zip(*([name, *cells] for name, cells in columns), strict=True)]


def _observed_and_fitted(seen: Observations, block: Block) -> list[tuple[str, list[str]]]:
    model, digits = seen.model, 4
    outcome, fitted = model.outcome, Prediction(model, block).response
    name: str = _("fitted")
    if labels := outcome.class_texts:
        observed, name = [labels[int(k)] for k in block.y], f"P({labels[1]})"
        if model.family.several_scores:
            fitted, name = fitted[np.arange(len(block)), block.y.astype(np.intp)], _("its probability")
    elif model.family.kind.trials_role:
        observed = [
            _("{successes:.0f} of {trials:.0f}", successes=share * n, trials=n)
            for share, n in zip(block.y, block.trials, strict=True)
        ]
    else:
        every = model.observed(seen.sample)
        digits = digits_between(every.min(), every.max())
        observed = _cells(model.observed(block), outcome.kind, digits + 2)
    kind = outcome.kind if model.family.is_quadratic else "number"
    return [(model.target, observed), (name, _cells(fitted, kind, digits))]


def _cells(values: Vector, kind: Kind, digits: int) -> list[str]:
    return [format_amount(value, kind, digits) for value in values.tolist()]
