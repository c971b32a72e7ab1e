"""The jobs that make a model, and those that write one out as a file, a table, a picture or a report."""

import os
import shlex
import sys
from collections.abc import Iterator, Sequence
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass, replace
from functools import cached_property, partial
from pathlib import Path
from typing import TYPE_CHECKING, Any

from sureline.assess.digest import with_digest
from sureline.assess.related import suspects, with_related_rows
from sureline.doors import option, through
from sureline.errors import SurelineError
from sureline.fitting.draft import Draft, private_copy
from sureline.fitting.fit import drafted
from sureline.fitting.resolve import used_columns
from sureline.fitting.rules import UPDATE, check_together
from sureline.fitting.subset import subset
from sureline.jobs.data import Data, Files
from sureline.jobs.options import OPTIONS, READING
from sureline.language import _
from sureline.model import Model
from sureline.names import decoded
from sureline.output import PathLike, atomic_output
from sureline.present.progress_bar import progress_bar
from sureline.present.summary import Summary
from sureline.present.terminal import POSIX
from sureline.spec import Spec
from sureline.storage import load as load
from sureline.storage import save as save
from sureline.table.table import Table

if TYPE_CHECKING:  # a plain fit needs none of these, so each is imported by the job that does
    from matplotlib.figure import Figure

    from sureline.assess.scores import Observations
    from sureline.present.comparison import Comparison
    from sureline.present.pictures.figure import Drawing
    from sureline.teaching.learner import Lesson

summary = Summary


@dataclass(frozen=True)
class Outputs:
    """The files to make of a fit."""

    save: Path | None = None
    table: Path | None = None
    plot: Path | None = None
    report: Path | None = None
    plot_x: Sequence[str] = ()

    def __post_init__(self) -> None:
        if self.plot_x and not (self.plot or self.report):
            raise SurelineError(_("--plot-x chooses a picture, so it needs --plot or --report."))


@dataclass(frozen=True)
class Fit:
    """A model beside its rows, which last only until the `with` block that gave it ends."""

    model: Model
    table: Table | None = None
    data: Data | None = None  # that was fitted

    @cached_property
    def seen(self) -> "Observations | None":
        from sureline.assess.scores import Observations

        return None if self.table is None else Observations.of(self.model, self.table)

    def drawings(self, along: Sequence[str] = ()) -> list["Drawing"]:
        from sureline.present.pictures.choice import drawings_of

        return drawings_of(self.model, self.seen, along)

    def figure(self, drawings: Sequence["Drawing"], ax: Any = None, **how: Any) -> "Figure":
        """In the user's own Axes, or else in a new figure, with `figure_of`'s keywords."""
        from sureline.present.pictures.figure import draw_into, figure_of

        return figure_of(drawings, Summary(self.model).title, **how) if ax is None else draw_into(ax, drawings)

    def write(self, outputs: Outputs) -> None:
        if outputs.save:
            save(self.model, outputs.save)
        if outputs.table:
            Summary(self.model).save(outputs.table)
        drawings = self.drawings(outputs.plot_x) if outputs.plot or outputs.report else []
        if outputs.plot:
            from sureline.present.pictures.style import image_of

            with atomic_output(outputs.plot) as draft:
                draft.write_bytes(image_of(self.figure(drawings), outputs.plot.suffix.lower()[1:]))
        if outputs.report:
            from sureline.present.report import report_page

            assert self.seen is not None
            command = _report_command(self.model, self.data, outputs) if isinstance(self.data, Files) else []
            with atomic_output(outputs.report) as draft:
                draft.write_text(report_page(self.seen, drawings, command), encoding="utf-8")


@contextmanager
def fitted(data: Data, spec: Spec) -> Iterator[Fit]:
    with ExitStack() as cleanup:
        table = _table(data, spec, cleanup)
        yield Fit(_draft(data, spec, table, waits=False).model, table, data)


@progress_bar()
def draft(data: Data, spec: Spec) -> Draft:
    """As `fitted`, but of a small table in memory only what prediction needs is worked out yet."""
    with ExitStack() as cleanup:
        table = _table(data, spec, cleanup)
        own = private_copy(table)
        return _draft(data, spec, own or table, waits=own is not None)


finished = progress_bar()(Draft.finished)


def _draft(data: Data, spec: Spec, table: Table, waits: bool) -> Draft:
    """Unless it `waits`, it is finished while its rows last, and so needs no copy of any."""
    found, rows = drafted(table, spec)
    found.now(data.after_fit).later(partial(with_digest, data=rows))
    for name in suspects(found.model, table):
        with ExitStack() as cleanup:
            try:
                wider = _table(data, replace(found.model.spec, cluster=name), cleanup)
            except SurelineError:  # no reason to fail a fit that does not use the column
                continue
            own = private_copy(wider) if waits else None
            found.later(partial(with_related_rows, own or wider, name))
            if own is None:
                found.finished()
    return found if waits else Draft(found.finished())


def _table(data: Data, spec: Spec, cleanup: ExitStack) -> Table:
    check_together(spec)  # before any time is spent on reading
    table = data.to_fit(spec, cleanup)
    return table if spec.where is None else subset(table, spec.where, used_columns(spec, table))


@contextmanager
def reopened(model: Model, data: Data | None, where: str | None = None) -> Iterator[Fit]:
    """An earlier model beside rows that have its target, or alone."""
    from sureline.assess.scores import columns_to_score

    with ExitStack() as cleanup:
        yield Fit(model) if data is None else Fit(*data.for_model(model, columns_to_score(model), cleanup, where))


@progress_bar()
def update(model: Model, data: Data, drop_missing: bool = True, streaming: bool = False) -> Model:
    """The model of its earlier rows and these, of which its own `where` still chooses."""
    from sureline.assess.scores import labelled_rows
    from sureline.fitting.updating.update import check_updatable, update

    model.require_listed()
    if isinstance(data, Files):  # which may take long to read
        check_updatable(model)
    with reopened(model, data, model.spec.where) as new:
        check_updatable(model)  # after an array's columns, whose faults scikit-learn expects to hear of first
        assert new.table is not None
        return update(new.model, labelled_rows(new.model, new.table, drop_missing), streaming)


def check_can_update(spec: Spec) -> None:
    """Before there is a model. `update` also refuses one for what its fit turned out to be."""
    check_together(spec, also=[UPDATE])


def compare(models: Sequence[Model | PathLike], **style: Any) -> "Comparison":
    from sureline.present.comparison import Comparison

    return Comparison([each if isinstance(each, Model) else load(each) for each in models], **style)


def replay(
    files: Files, spec: Spec, film: Path, rate: float | None = None, steps: int | None = None, **how: bool
) -> "Lesson":
    """Train the textbook learner, with `run_lesson`'s keywords, and write every step as a page or a GIF."""
    from sureline.sources.files.options import Request
    from sureline.teaching.learner import material_from, run_lesson
    from sureline.teaching.replay import replay_gif, replay_page

    check_together(spec)
    with ExitStack() as cleanup, atomic_output(film) as draft:
        table = files.reader(cleanup)(Request(files.target, spec.features, spec.weights))
        lesson = run_lesson(material_from(table, Spec.of(spec.model, positive=spec.positive)), rate, steps, **how)
        if film.suffix.lower() == ".gif":
            draft.write_bytes(replay_gif(lesson))
        else:
            draft.write_text(replay_page(lesson), encoding="utf-8")
    return lesson


def _keywords(model: Model, files: Files) -> dict[str, Any]:
    """The fewest that repeat a fit of `files`."""
    reading = {name: getattr(files.reading, name) for name in READING} | {"categorical": files.categorical or None}
    given = {"target": files.target} | model.spec.keywords | reading
    return {
        name: list(value) if isinstance(value, tuple) and OPTIONS[name].repeat else value
        for name, value in given.items()
        if value is not None
    }


def _command(paths: Sequence[str], keywords: dict[str, Any]) -> list[list[str]]:
    """Its words, with each option's together."""
    with through("command"):
        options = [shlex.split(option(*each)) for each in keywords.items()]
    paths = [f"./{path}" if path.startswith("-") and path != "-" else path for path in map(decoded, paths)]
    pairs = (words[k : k + 2] for words in options for k in range(0, len(words), 2))
    return [["sureline", "fit"], *([path] for path in paths), *pairs]


def _report_command(model: Model, files: Files, outputs: Outputs) -> list[list[str]]:
    """A report is sent to other people, so it names no folder that the files share. It replaces none of its outputs."""
    assert outputs.report is not None
    paths = [Path(os.path.abspath(str(path))) for path in files.paths]  # noqa: PTH100
    names = [path.name for path in paths]
    if len(set(names)) < len(set(paths)):
        shared = os.path.commonpath(paths)
        names = [path.relative_to(shared).as_posix() for path in paths]
    again = decoded(f"{outputs.report.stem}-again{outputs.report.suffix}")
    return _command(names, _keywords(model, files) | {"plot_x": list(outputs.plot_x), "report": again})


def equivalents(model: Model, path: str, files: Files) -> tuple[str, str]:
    """The command and the Python call that repeat a fit of `files`, where its user knows them as `path`."""
    keywords = _keywords(model, files)
    command = POSIX.command(_command([path], keywords), width=sys.maxsize)
    # `sureline.fit` always takes a formula, which then says what these did.
    said = {"formula", "target", "features", "degree", "fit_intercept"}
    with through("python"):
        rest = [option(name, value) for name, value in keywords.items() if name not in said]
    return command, f"sureline.fit({', '.join([repr(model.spec.formula or str(model.formula)), repr(path), *rest])})"
