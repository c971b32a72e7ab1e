"""The first screen: from a table to a fit, its answers and its downloads."""

import operator
import re
import traceback
from collections.abc import Iterator, Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass, field
from typing import Any

from sureline import jobs
from sureline.errors import SurelineError
from sureline.jobs.options import READING
from sureline.language import _, joined
from sureline.names import in_formula, listed
from sureline.present.pages import render
from sureline.spec import FIT_OPTIONS
from sureline.web import asking, controls
from sureline.web.controls import ASKED, NO_COLUMN, Choices
from sureline.web.store import MOST_BYTES, File, OpenFit, Picture, Store

Message = dict[str, Any]

_OPTIONS = {*FIT_OPTIONS, *READING, "model"} & controls.LABELS.keys()
_SUGGESTED = _("Fit the suggested model")
# Each file's title, its question, and the choices that answer it.
EXAMPLES = {
    "penguins": (
        _("Penguins"),
        _("How does body mass grow with flipper length, in each species?"),
        {"target": "body_mass_g", "features": ["flipper_length_mm"], "group": "species"},
    ),
    "births": (
        _("Births"),
        _("Does smoking raise the risk of a low birth weight?"),
        {"target": "low", "features": ["weight_lb", "race", "smoke"]},
    ),
    "budworms": (
        _("Insecticide"),
        _("What dose kills half of the moths?"),
        {"target": "dead", "features": ["sex", "dose"], "form:dose": "log", "trials": "total"},
    ),
    "standards": (
        _("Calibration"),
        _("What amount does a new reading stand for?"),
        {"target": "density", "features": ["ml"]},
    ),
}
_FOR_TEMPLATES: dict[str, Any] = {
    "labels": controls.LABELS,
    "values": controls.VALUES,
    "changes_for": controls.changes_for,
    "examples": EXAMPLES,
    "megabytes": MOST_BYTES // 10**6,
    "reading": READING,
    "asking": asking,
    "listed": listed,
    "joined": joined,
    "merged": operator.or_,
    "zip": zip,
    "ASKED": ASKED,
    "NO_COLUMN": NO_COLUMN,
}


@dataclass
class AnalysisView:
    """All that is on the screen. The template shows whatever has been worked out so far."""

    choices: Choices
    earlier: list[dict[str, Any]]  # the tab's fits, each as `record` made it
    changed: str  # the control that was last changed, beside which an error goes
    is_cancelled: bool
    is_working: bool = True
    file: File | None = None
    overview: "jobs.Overview | None" = None
    kept: "jobs.Overview | None" = None  # for the grid
    formula: str = ""
    named: Sequence[str] = ()  # in it
    is_equation: bool = False
    opened: OpenFit | None = None
    error: SurelineError | None = None  # of the reading or the fit
    pictures: list[Picture | None] = field(default_factory=list)
    answer: Any = None  # to the question of the tab that is open
    refusal: SurelineError | None = None  # in its place

    @property
    def has_model(self) -> bool:
        """A saved one, or enough to fit one."""
        return bool(self.formula or (self.file and self.file.is_model))

    @property
    def tab(self) -> str:
        return (self.choices.text("ask.tab") or "result") if self.has_model else "data"

    @property
    def leaving_data(self) -> dict[str, str]:
        """A change to the terms shows its result, but does not take anyone away from a question."""
        return {"ask.tab": ""} if self.tab == "data" else {}

    @property
    def cause(self) -> str:
        """The control beside which the error goes. One about the file or its columns has none, and heads the pane."""
        of_table = (*READING, "categorical", "target", "features")
        if self.overview is None or self.error is None or self.error.option in of_table or self.changed in of_table:
            return ""
        return self.changed if self.changed in controls.LABELS and self.choices.text(self.changed) else ""

    @property
    def record(self) -> dict[str, Any] | None:
        """What the tab keeps of this fit, to list it and to come back to it."""
        if self.opened is None or self.file is None:
            return None
        model = self.opened.fit.model
        return {
            "choices": dict(self.choices.of_fit.held),
            "file": self.file.name,
            "formula": self.formula or model.formula_text,
            "target": model.outcome.name,
            "rows": model.findings.reading.n_rows,
            "aic": model.findings.goodness.aic,
        }

    def is_current(self, record: Mapping[str, Any]) -> bool:
        return Choices.of(record["choices"]) == self.choices.of_fit

    def described(self, record: Mapping[str, Any]) -> str:
        """What tells an earlier fit from others of the same formula."""
        held = Choices.of(record["choices"]).held
        options = [controls.spell(name, value) for name, value in held if name in _OPTIONS - {"features", "formula"}]
        levels = [controls.spell("reference", each) for each in [Choices(held).by_column("reference")] if each]
        is_own = record["choices"]["file"] == self.choices.text("file")
        return " ".join([*([] if is_own else [record["file"]]), *options, *levels])

    def only(self, choices: Mapping[str, Any]) -> dict[str, Any]:
        """The changes that leave these choices and no others."""
        return dict.fromkeys(dict(self.choices.held), "") | dict(choices)

    def buttons(self, suggestions: Any) -> list[tuple[str, dict[str, Any]]]:
        """A label and the changes, for each suggestion that the page has the controls for. A saved model has none."""
        found: list[tuple[str, dict[str, Any]]] = []
        for suggestion in suggestions if self.formula else ():
            if curve := suggestion.get("curve"):
                found.append(self._with_curve(curve))
            elif formula := suggestion.get("formula"):
                found.append(self._by_controls(formula) or (_SUGGESTED, {"formula": formula}))
            elif suggestion.keys() <= _OPTIONS:
                choice = joined(controls.spell(*each) for each in suggestion.items() if each[1])
                found.append((_("Fit with {choice}", choice=choice), controls.changes_for(suggestion)))
        return found

    def _by_controls(self, formula: str) -> tuple[str, dict[str, Any]] | None:
        """The choice that writes a suggested formula, if one does, so that the controls stay true to the fit."""
        if self.overview is None or self.choices.text("formula"):
            return None
        features, subject = self.choices.features(self.overview), jobs.parse_formula(formula).columns[-1]
        tries = [(controls.spell("shape", shape), {"shape": shape}) for shape in controls.VALUES["shape"]]
        if len(features) == 2:  # a group is crossed with every other feature
            tries += [(controls.spell("group", name), {"group": name}) for name in features]
        if subject == self.choices.text("subject"):
            tries.append((controls.spell("slope", _("average")), {"slope": NO_COLUMN}))
        else:
            slopes = [NO_COLUMN, *features]
            tries += [(controls.spell("subject", subject), {"subject": subject, "slope": each}) for each in slopes]
        for choice, changes in tries:
            with suppress(SurelineError):  # not every shape can be written for these columns
                if jobs.same_terms(self.choices.but(changes).formula(self.overview), formula):
                    return _("Fit with {choice}", choice=choice), changes
        return None

    def _with_curve(self, term: str) -> tuple[str, dict[str, Any]]:
        """By the column's own control, unless the formula was typed."""
        for name in self.choices.several("features"):
            if term == f"s({in_formula(name)})" and not self.choices.text("formula"):
                return _("Let the effect of {column} bend", column=name), {f"form:{name}": "s"}
        tilde = next(each for each in re.finditer(r"`[^`]*`|([~～〜])", self.formula) if each[1])  # a name may hold one
        formula = f"{self.formula[: tilde.start()]}~ {term} + {self.formula[tilde.end() :].strip()}"
        return _SUGGESTED, {"formula": formula}

    def message(self) -> Message:
        html = render("analysis/view.html", view=self, choices=self.choices, **_FOR_TEMPLATES)
        return {"html": html, "fit": self.record}


def show(store: Store, posted: Mapping[str, Any]) -> Iterator[Message]:
    """The screen, again after each step: the controls, then the numbers, then each picture."""
    choices = Choices.of(posted["choices"])
    view = AnalysisView(choices, posted["earlier"], posted["changed"], posted["cancelled"])
    try:
        if choices.text("file"):
            view.file = store.file(choices)
            yield from _work(store, view)
    except Exception as error:
        view.error = explained(error)
    view.is_working = False
    yield view.message()


def _work(store: Store, view: AnalysisView) -> Iterator[Message]:
    assert view.file is not None
    choices = view.choices
    if view.changed == "file" and not (view.is_cancelled or store.has_read(choices)):
        yield view.message()  # so that the last file's screen does not pass for this one's
    if not view.file.is_model and (not view.is_cancelled or store.has_read(choices)):
        view.overview = store.overview(choices)
        view.formula = choices.formula(view.overview)
        if not view.is_cancelled:  # it may read the file
            view.formula = store.settled(choices).formula(view.overview)
    if view.formula:
        tree = jobs.parse_formula(view.formula)
        view.named, view.is_equation = tree.columns, tree.op != "~"
    if view.tab == "data" and not view.is_cancelled:
        view.kept = store.kept(choices)
    if view.is_cancelled or not view.has_model:
        return
    yield view.message()
    view.opened = opened = store.opened(choices)
    try:
        if view.tab == "result":
            drawings = opened.fit.drawings(along := asking.along(opened.fit.model, choices))
            view.pictures = [None] * len(drawings)
            for place, drawing in enumerate(drawings):
                yield view.message()
                view.pictures[place] = opened.picture(drawing, along, place)
        elif view.tab == "ask":
            view.answer = asking.answer(store, opened, choices)
        elif view.tab == "compare":
            fits = asking.compared(view.earlier, view.record, choices)
            view.answer = len(fits) > 1 and _comparison(store, fits)
        elif view.tab == "save" and opened.files:
            view.answer = jobs.equivalents(opened.fit.model, str(view.file), opened.files)
    except Exception as error:
        view.refusal, view.pictures = explained(error), []


def _comparison(store: Store, fits: Sequence[Mapping[str, Any]]) -> Any:
    return jobs.compare([store.model(Choices.of(each["choices"])) for each in fits])


def download(store: Store, posted: Mapping[str, Any]) -> Iterator[Message]:
    """`what` is a kind of file and its ending, such as table.docx."""
    choices, kind = Choices.of(posted["choices"]), posted["what"].partition(".")[0]
    opened, source = store.opened(choices), store.file(choices)
    model, file = opened.fit.model, store.new(f"{source.stem}-{posted['what']}")
    if kind == "predictions":
        jobs.predict(model, store.data(choices), file.path, where=model.spec.where)
    elif kind == "new-predictions":
        jobs.predict(model, asking.new_rows(store, choices), file.path, interval=asking.interval(model, choices))
    elif kind == "answer":
        asking.answer(store, opened, choices).save(file.path)
    elif kind == "comparison":
        _comparison(store, asking.compared(posted["earlier"], None, choices)).save(file.path)
    else:
        along = asking.along(model, choices) if kind == "picture" else ()
        option = {"model": "save", "table": "table", "picture": "plot", "report": "report"}[kind]
        opened.fit.write(jobs.Outputs(**{option: file.path}, plot_x=along))
    yield {"download": f"files/{file.token}"}


def explained(error: Exception) -> SurelineError:
    """Whatever goes wrong, the page stays up and keeps its choices."""
    if isinstance(error, SurelineError):
        return error
    if isinstance(error, MemoryError):
        return SurelineError(_("The machine ran out of memory. Use fewer terms, or close other programs."))
    traceback.print_exception(error)
    return SurelineError(_("sureline failed here, through no fault of yours. The terminal has the details to report."))
