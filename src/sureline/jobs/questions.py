"""Questions to a fitted model. An answer prints as text, and its `to_dict()` is for a program."""

import unicodedata
from collections.abc import Iterator, Mapping, Sequence
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass, replace
from pathlib import Path
from typing import TYPE_CHECKING, Any

from sureline.assess.effects import columns_to_average, effects, means
from sureline.assess.inverse import Inversion
from sureline.assess.scores import Observations, columns_to_score
from sureline.errors import SurelineError
from sureline.jobs.data import Data, Files
from sureline.jobs.fitting import reopened
from sureline.language import _, ngettext
from sureline.model import Model
from sureline.model.findings import Reading
from sureline.model.prediction import check_interval, checked_threshold
from sureline.notes import Note
from sureline.notes.answers import OtherRows
from sureline.notes.reading import Subset
from sureline.present.answers import AverageTable, Combinations, Inverses, LevelTable
from sureline.present.methods import describe_reading
from sureline.present.progress_bar import progress_bar
from sureline.present.tables import confusion_table, score_table
from sureline.present.terminal import paragraphs, table_lines
from sureline.table.rows import single_threaded_blas

if TYPE_CHECKING:
    import polars as pl

    from sureline.present.predictions import Predictions


@contextmanager
def predictions(
    model: Model,
    files: Files,
    interval: str = "mean",
    level: float = 0.95,
    threshold: float | None = None,
    where: str | None = None,
) -> Iterator[tuple["Predictions", Iterator["pl.DataFrame"]]]:
    """The files' rows with their predictions, a frame at a time, after the tally that is kept of them."""
    from sureline.present.predictions import Predictions

    model = model.for_files()
    if threshold is not None and model.family.kind.trials_role:
        raise SurelineError(_("For k of n the prediction is a share, not a class, so it has no --threshold. Omit it."))
    if model.uncertainty is not None or (interval, level) != ("mean", 0.95):
        check_interval(model, level, interval)
    tally = Predictions(model, level, interval, checked_threshold(model, threshold))
    with ExitStack() as cleanup, single_threaded_blas():
        files = replace(files, reading=replace(files.reading, expected=tuple(c.name for c in model.design.columns)))
        sources = files.sources(cleanup)
        chosen = None if where is None else files.rows_of(sources, ((), ()), cleanup, where)
        yield tally, tally.frames(sources, files.reading, chosen)


def predict(model: Model, files: Files, output: Path | None, **asked: Any) -> list[str]:
    """Write `predictions` to a file, or to standard output. Returns the sentences that account for the rows."""
    from sureline.present.export import check_format, write_table

    check_format(output)
    with predictions(model, files, **asked) as (tally, frames):
        write_table(frames, output, tally.verbatim)
    return tally.account()


@dataclass(frozen=True)
class Evaluation:
    model: Model
    scores: dict[str, Any]
    facts: list[str]

    def to_dict(self) -> dict[str, Any]:
        return self.scores

    def __str__(self) -> str:
        lines = [*paragraphs(self.facts), "", *table_lines(score_table(self.model, [(_("model"), self.scores)]))]
        if "confusion" in self.scores:
            lines += ["", *table_lines(confusion_table(self.model.outcome, self.scores["confusion"]))]
        return "\n".join(lines)


def evaluate(model: Model, data: Data, threshold: float | None = None, where: str | None = None) -> Evaluation:
    """Scores on rows whose target is known."""
    cutoff = checked_threshold(model, threshold)
    with reopened(model, data, where) as fit:
        assert fit.table is not None
        seen = Observations.of(fit.model, fit.table)
        scores = seen.scores(cutoff)
    weight_kind = model.weight_kind if "weight" in seen.data.table.roles else None
    facts = describe_reading(Reading.of(seen.data), model.outcome, weight_kind)
    if scores["n_unseen"]:
        facts.append(
            ngettext(
                "Not scored, for a level that the model has not seen: {count:,} row of those.",
                "Not scored, for a level that the model has not seen: {count:,} rows of those.",
                scores["n_unseen"],
            )
        )
    if threshold is not None:
        facts.append(_("The modelled class is predicted where its probability is above {cutoff:g}.", cutoff=cutoff))
    return Evaluation(model, scores, [*facts, *map(str, [*fit.table.origin.notes, *_other_rows(model, where)])])


@progress_bar()
def residuals(model: Model, data: Data, where: str | None = None) -> tuple["pl.DataFrame", list[Note]]:
    """A row for each of the data's, or for each that meets `where`."""
    from sureline.assess.influence import Residuals

    with reopened(model, data, where) as fit:
        assert fit.table is not None
        found = Residuals.of(fit.model, fit.table)
        return found.at(fit.table.positions()), found.notes


def write_residuals(model: Model, files: Files, output: Path | None, where: str | None = None) -> list[str]:
    """The files' own cells beside their `residuals`. Returns the sentences that account for the rows."""
    from sureline.assess.influence import Residuals
    from sureline.present.export import check_format, write_table
    from sureline.present.predictions import Copier

    check_format(output)
    with ExitStack() as cleanup:
        sources, wanted = files.sources(cleanup), columns_to_score(model)
        table = files.rows_of(sources, wanted, cleanup, where)
        found, copier = Residuals.of(model.for_files(), table), Copier(sources, files.reading, chosen=table)
        write_table(copier.beside(wanted[0], lambda chunk: found.at(chunk.rows).get_columns()), output, copier.verbatim)
    return [*copier.account(), *map(str, found.notes)]


@progress_bar()
def averages(model: Model, data: Data, where: str | None = None, **asked: Any) -> AverageTable:
    """Each feature's average effect, or with `by` each level's adjusted mean. `assess.effects` has the keywords."""
    model.require_listed()
    with ExitStack() as cleanup:
        model, table = data.for_model(model, columns_to_average(model), cleanup, where)
        found = means(model, table, **asked) if "by" in asked else effects(model, table, **asked)
    subsets = [each for each in table.origin.description if isinstance(each, Subset)]
    return AverageTable(model, replace(found, notes=(*found.notes, *_other_rows(model, where))), subsets)


def _other_rows(model: Model, where: str | None) -> list[Note]:
    return [OtherRows(model.spec.where)] if model.spec.where and where is None else []


def invert(
    model: Model,
    values: Sequence[Any],
    at: Mapping[str, Any] | None = None,
    kind: str = "mean",
    level: float = 0.95,
    typed: bool = False,
) -> Inverses:
    """Where the mean or the probability equals each value. If `typed`, the labels are a person's text."""
    inversion = Inversion.of(model.for_files() if typed else model, at or {}, kind, level)
    numbers = [_number(each, model) if isinstance(each, str) else each for each in values]
    return Inverses(inversion, [(value, *inversion.solve(value)) for value in numbers])


def estimate(model: Model, expressions: Sequence[str], level: float = 0.95) -> Combinations:
    """Arithmetic on the terms' names, with standard errors and intervals."""
    from sureline.assess.combinations import combination

    return Combinations(model, [(text, *combination(model, text, level)) for text in expressions], level)


def _number(text: str, model: Model) -> float | str:
    """Only a probability can be a percentage: a target's own column may hold them as 0 to 100."""
    text = unicodedata.normalize("NFKC", text).replace("\N{MINUS SIGN}", "-")
    if text.endswith("%") and model.is_equation:
        return text  # of the curve's rise
    try:
        return float(text[:-1]) / 100 if model.family.kind.predicts_probability and text.endswith("%") else float(text)
    except ValueError:
        if text.startswith("--"):
            raise SurelineError(_("{text!r} is no option that this command takes. See --help.", text=text)) from None
        raise SurelineError(_("{text!r} is no number. Give values such as 0.5.", text=text)) from None


def random_effects(model: Model) -> LevelTable:
    """A row for each effect of each level."""
    import polars as pl

    if not model.spreads:
        raise SurelineError(
            _("This model has no random effects. Write them in a formula, as in y ~ x + (1 | subject).")
        )
    frames = (
        pl.DataFrame(
            {"group": each.grouping.name, "level": levels, "name": name, "estimate": estimates, "std_err": errors}
        )
        for each in model.spreads
        for levels in [list(each.grouping.levels)]
        for name, estimates, errors in zip(each.grouping.names, each.estimates, each.errors, strict=True)
    )
    return LevelTable(pl.concat(frames))
