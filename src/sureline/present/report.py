"""One offline page about a fit, fit to send to a colleague."""

from importlib.metadata import version

from sureline.assess.observations import Observations
from sureline.assess.scoring import score_sums
from sureline.assess.validation import Validation, cross_validate
from sureline.formatting import format_number, format_value
from sureline.model import Prediction
from sureline.names import counted
from sureline.present.equation import equation
from sureline.present.pages import render
from sureline.present.pictures.checks import checks_figure
from sureline.present.pictures.figure import model_figure
from sureline.present.pictures.style import data_url
from sureline.present.scores import confusion_table, score_table
from sureline.present.summary import Summary
from sureline.table.labels import label_text

INFLUENTIAL_ROWS, MOST_FEATURES_SHOWN = 5, 6


def report_page(seen: Observations, command: str) -> str:
    model, validation = seen.model, cross_validate(seen)
    scores = {"on the fitted rows": seen.scores()}
    block, predicted = seen.sample, Prediction(model, seen.sample).scores
    if validation is not None:
        block, predicted = validation.block, validation.scores
        found = score_sums(model, block, predicted).to_dict()
        # A perceptron's scores are not on one scale from fold to fold.
        scores["cross-validated"] = found | ({"auc": None, "log_loss": None} if model.findings.verdict else {})
    confusion = list(scores.values())[-1].get("confusion")
    return render(
        "report.html",
        summary=Summary(model),
        equation=equation(model),
        picture=data_url(model_figure(model, seen)),
        validation=_describe(validation, seen.data.n_rows),
        scores=score_table(scores),
        checks=None if model.findings.verdict else data_url(checks_figure(model, block, predicted)),
        confusion=confusion and confusion_table(model.outcome, confusion),
        influential=_influential_rows(seen),
        command=command,
        version=version("sureline"),
    )


def _describe(validation: Validation | None, n_rows: int) -> str:
    if validation is None:
        return "There are too few rows to cross-validate, so all this is on the fitted rows, which flatters the model."
    used = len(validation.block) + validation.n_unpredicted
    rows = "each row" if used == n_rows else f"each of {used:,} rows from throughout the table"
    text = f"In {validation.folds}-fold cross-validation, {rows} is predicted by a fit that did not see it. "
    if validation.n_unpredicted:
        text += f"{counted(validation.n_unpredicted, 'row')} had a level or a class that no other fold has. "
    return text + "The checks below use those predictions."


def _influential_rows(seen: Observations) -> list[list[str]] | None:
    model = seen.model
    if model.uncertainty is None or not len((picked := seen.most_influential(INFLUENTIAL_ROWS)).block):
        return None
    block, outcome = picked.block, model.outcome
    values = {
        f.name: [format_value(float(x), f.kind) for x in column]
        for f, column in zip(seen.data.table.numbers, block.batch.numbers, strict=True)
    }
    for feature, category in zip(seen.data.table.categories, block.batch.categories, strict=True):
        values[feature.name] = [label_text(category.levels[code]) for code in category.codes]
    columns = [("row", [seen.data.table.origin.locate(int(at)).removeprefix("row ") for at in block.batch.positions])]
    columns.append(("Cook's distance", [format_number(-key, 2) for key in picked.keys]))
    fitted = Prediction(model, block).response
    if outcome.classes:
        columns.append((outcome.name, [label_text(outcome.classes[int(k)]) for k in block.y]))
        columns.append((f"P({label_text(outcome.classes[1])})", [format_number(p, 3) for p in fitted]))
    else:
        columns.append((model.target, [format_value(y, outcome.kind) for y in model.observed(block)]))
        columns.append(("fitted", [format_value(y, outcome.kind, 4) for y in fitted]))
    columns += [(feature.name, values[feature.name]) for feature in model.design.columns[:MOST_FEATURES_SHOWN]]
    return [list(row) for row in zip(*([name, *cells] for name, cells in columns), strict=True)]
