"""The files that the page was handed or has made, and the fits that are kept so as not to be made again."""

import re
import secrets
import threading
import weakref
from contextlib import ExitStack
from dataclasses import dataclass
from functools import cached_property, lru_cache
from pathlib import Path
from typing import TYPE_CHECKING, NamedTuple

from sureline import jobs
from sureline.errors import SurelineError
from sureline.language import _, language
from sureline.names import decoded
from sureline.web.controls import Choices

if TYPE_CHECKING:
    from sureline.present.pictures.figure import Drawing
    from sureline.present.summary import Summary

MOST_BYTES = 500 * 10**6
PICTURE_INCHES, PICTURE_DPI = 5.2, 170
# A wheel has them inside this package, and a checkout at its top.
_HERE = Path(__file__).parent
EXAMPLE_FOLDER = _HERE / "examples" if (_HERE / "examples").is_dir() else _HERE.parents[2] / "examples"
TOO_LARGE = _(
    "The page takes files of up to {size:,} MB. For a larger one, run sureline app with its name.",
    size=MOST_BYTES // 10**6,
)


@dataclass(frozen=True)
class File:
    """A path that messages call by the name that its user knows. That name never reaches the disk."""

    token: str
    name: str
    path: Path

    def __fspath__(self) -> str:
        return str(self.path)

    def __str__(self) -> str:
        return "./-" if self.name == "-" else self.name  # a bare dash is standard input

    @property
    def stem(self) -> str:
        return re.sub(r"(?s).*[/\\]|\.\w+\Z", "", self.name) or "sureline"

    @property
    def is_model(self) -> bool:
        return self.path.suffix.lower() == ".json"


class Picture(NamedTuple):
    token: str
    caption: str


class OpenFit:
    """A fit whose rows last for as long as anything refers to it."""

    def __init__(self, store: "Store", choices: Choices) -> None:
        self.store, file, cleanup = store, store.file(choices), ExitStack()
        weakref.finalize(self, cleanup.close)
        if file.is_model:
            self.files, self.fit = None, jobs.Fit(jobs.load(file))
        else:
            self.files, overview = store.data(choices), store.overview(choices)
            self.fit = cleanup.enter_context(jobs.fitted(self.files, store.settled(choices).spec(overview)))
        self._pictures: dict[tuple[str, tuple[str, ...], int], Picture] = {}

    @cached_property
    def summary(self) -> "Summary":
        return jobs.summary(self.fit.model)

    def picture(self, drawing: "Drawing", along: tuple[str, ...], place: int) -> Picture:
        from sureline.present.pictures.figure import figure_of
        from sureline.present.pictures.style import image_of

        if (key := (language(), along, place)) not in self._pictures:
            file = self.store.new("picture.png")
            file.path.write_bytes(image_of(figure_of([drawing], width=PICTURE_INCHES), dpi=PICTURE_DPI))
            self._pictures[key] = Picture(file.token, str(drawing.caption))
        return self._pictures[key]


class Store:
    """A file is known by a token that cannot be guessed, so a tab can name only what it was given."""

    def __init__(self, folder: Path, given: str | None = None) -> None:
        self.folder, self.ready = folder, threading.Event()
        self.files = {path.stem: File(path.stem, path.name, path) for path in EXAMPLE_FOLDER.glob("*.csv")}
        self.given = None if given is None else File(secrets.token_hex(16), decoded(given), Path(given).absolute())
        if self.given:
            if not self.given.path.exists():
                raise SurelineError(_("There is no file {path}. Check the name and the folder.", path=self.given))
            self.files[self.given.token] = self.given
        # Each takes the file's time of change too, as the one named on the command line may be edited.
        self._overview = lru_cache(8)(lambda choices, stamp: jobs.overview(choices.files(self.file(choices))))
        self._kept = lru_cache(8)(lambda choices, where, stamp: jobs.overview(self.data(choices), where))
        self._read: weakref.WeakValueDictionary[object, jobs.Overview] = weakref.WeakValueDictionary()
        self._changing = lru_cache(40)(
            lambda choices, subject, names, stamp: jobs.changing_within(self.data(choices), subject, names)
        )
        self._opened = lru_cache(3)(lambda choices, stamp: OpenFit(self, choices))
        self._model = lru_cache(40)(lambda choices, stamp: self.opened(choices).fit.model)

    def new(self, name: str) -> File:
        token, ending = secrets.token_hex(16), re.search(r"(\.[A-Za-z0-9]{1,9})?\Z", name)
        self.files[token] = File(token, name or "table", self.folder / (token + (ending[0] if ending else "")))
        return self.files[token]

    def file(self, choices: Choices, control: str = "file") -> File:
        if (file := self.files.get(choices.text(control))) is None:
            raise SurelineError(_("That file is no longer here. Open it again."))
        return file

    def data(self, choices: Choices) -> "jobs.Files":
        """On the sheet that is shown, which the reader might otherwise pass over for another with these columns."""
        overview = self.overview(choices)
        sheet = {"sheet": overview.sheet} if len(overview.sheets) > 1 else {}
        return choices.but(sheet).files(self.file(choices), overview)

    def overview(self, choices: Choices) -> "jobs.Overview":
        key = choices.of_reading, self._stamp(choices)
        overview = self._read[key] = self._overview(*key)
        return overview

    def kept(self, choices: Choices) -> "jobs.Overview":
        """Of the rows that meet the condition. The controls follow all the rows, so that it can be changed."""
        where = choices.text("where").strip()
        return self._kept(choices.of_reading, where, self._stamp(choices)) if where else self.overview(choices)

    def settled(self, choices: Choices) -> Choices:
        """Each subject gets its own slope where just one number changes within subjects, as time does.

        One slope for all would make its interval too narrow wherever the subjects differ in it (Barr et al. 2013).
        """
        if choices.has_any(["slope", "formula", "shape"]) or not (names := choices.sloped(self.overview(choices))):
            return choices
        changing = self._changing(choices.of_reading, choices.text("subject"), tuple(names), self._stamp(choices))
        return choices.but({"slope": changing[0]}) if len(changing) == 1 else choices

    def has_read(self, choices: Choices) -> bool:
        return (choices.of_reading, self._stamp(choices)) in self._read

    def opened(self, choices: Choices) -> OpenFit:
        return self._opened(choices.of_fit, self._stamp(choices))

    def model(self, choices: Choices) -> "jobs.Model":
        model: jobs.Model = self._model(choices.of_fit, self._stamp(choices))
        return model

    def _stamp(self, choices: Choices) -> int:
        self.ready.wait()
        path = self.file(choices).path
        return path.stat().st_mtime_ns if path.exists() else 0

    def warm_up(self) -> None:
        """Load the libraries while the person looks for their file. Others wait, as two threads' imports can clash."""
        try:
            files = jobs.Files([self.files["births"]])
            jobs.overview(files)
            with jobs.fitted(files, jobs.Spec.of(formula="low ~ age")) as fit:
                fit.figure(fit.drawings())
        finally:
            self.ready.set()
