"""One offline page about a fit, fit to send to a colleague."""

import shlex
from collections.abc import Iterable, Sequence
from importlib.metadata import version
from pathlib import Path

from sureline.assess.effects import effects, to_average
from sureline.assess.observations import Observations
from sureline.assess.scores import score_sums, with_baseline
from sureline.assess.validation import Validation, counts_of, cross_validate
from sureline.errors import SurelineError
from sureline.language import _, ngettext, sentences
from sureline.model import Prediction
from sureline.names import decoded
from sureline.present.answers import AverageTable
from sureline.present.influential import influential_table
from sureline.present.pages import render
from sureline.present.pictures.checks import Checked, check_drawings
from sureline.present.pictures.figure import NARROW, Drawing, figure_of
from sureline.present.pictures.style import data_url
from sureline.present.pictures.view import features_of
from sureline.present.scores import confusion_table, score_table
from sureline.present.summary import Summary
from sureline.table.rows import LocalRows

MOST_TERMS, MOST_EFFECTS = 1000, 200


def command_without_folders(arguments: Iterable[str], paths: Iterable[str | Path]) -> str:
    """The command as typed, but with each of its `paths` as a bare name, since a report is sent to other people."""
    names = {Path(each): Path(each).name or "." for each in paths}

    def shown(argument: str) -> str:
        flag, equals, value = argument.partition("=") if argument.startswith("--") else ("", "", argument)
        return flag + equals + names.get(Path(value), value) if value else argument

    return shlex.join(["sureline", *(decoded(shown(each)) for each in arguments)])


def report_page(seen: Observations, drawings: Sequence[Drawing], command: str) -> str:
    model, summary, validation = seen.model, Summary(seen.model), cross_validate(seen)
    scores = [(_("on the fitted rows"), seen.scores())]
    checked = Checked(model, validation.tried, Prediction(model, validation.tried).scores)
    if validation.is_usable:
        checked = Checked(model, validation.tried.take(validation.predicted), validation.scores[validation.predicted])
        found = with_baseline(model, LocalRows([checked.block], 1), score_sums(model, checked.block, checked.scores))
        # A perceptron's scores are not on one scale from fold to fold.
        scores.append((_("cross-validated"), found | ({} if model.has_mean else {"auc": None})))
    confusion = scores[-1][1].get("confusion")
    checks = check_drawings(checked) if model.has_mean else []
    return render(
        "report.html",
        summary=summary,
        pictures=list(map(_narrow, drawings)),
        wide=data_url(figure_of(drawings)) if len(drawings) == 1 else None,
        tables=summary.tables(MOST_TERMS),
        effects=_effects(seen),
        validation=_describe(validation, seen),
        faults=_faults(validation),
        scores=score_table(model, scores),
        checks=[(title, _narrow(drawing)) for title, drawing in checks],
        confusion=confusion and confusion_table(model.outcome, confusion),
        is_estimated=validation.is_reweighted,
        influential=influential_table(seen),
        has_counts=counts_of(model, seen.sample) is not None,
        command=command,
        version=version("sureline"),
    )


def _narrow(drawing: Drawing) -> str:
    return data_url(figure_of([drawing], width=NARROW))


def _effects(seen: Observations) -> AverageTable | str | None:
    """The average effects, or a sentence on why there are none."""
    model = seen.model
    if not model.has_mean or not (features := features_of(model)):
        return None
    levels = model.design.levels
    count = sum(len(levels[name]) - 1 if name in levels else 1 for name in features) * model.layout.n_scores
    if count > MOST_EFFECTS:
        return _(
            "There are more than {most} of them. Save the model, and list them with sureline effects.",
            most=MOST_EFFECTS,
        )
    try:
        return AverageTable(model, effects(model, to_average(model, seen.data.table)))
    except SurelineError as error:
        return str(error)


def _describe(validation: Validation, seen: Observations) -> str:
    if not validation.is_usable:
        return _("Too few rows could be cross-validated, so all this is on the fitted rows, which flatters the model.")
    model, folds = seen.model, validation.folds
    facts = [_("In {folds}-fold cross-validation, each row is predicted by a fit that did not see it.", folds=folds)]
    if "cluster" in model.roles:
        facts.append(_("Nor did that fit see any row of the same {column}.", column=model.roles["cluster"].name))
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
    return sentences(*facts, _("The checks below use those predictions."))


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
