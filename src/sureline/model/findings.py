"""What a fit found, in the user's own names and units."""

from dataclasses import dataclass, field
from pathlib import PurePath
from typing import Literal

from msgspec import structs

from sureline.inference.boundary import Crossing
from sureline.inference.hypotheses import TermTest
from sureline.inference.uncertainty import Coefficient
from sureline.linalg.root import Root
from sureline.notes import Note
from sureline.notes.reading import FileRead, Place
from sureline.solvers.separation import Kind as Separation
from sureline.table.survey import Dataset

Measure = Literal["mean squared error", "log loss", "mean deviance"]
MixedMethod = Literal["restricted", "laplace", "quadrature"]
Finder = Literal["rule", "exact solver", "logistic regression", "sweep"]
# "reml" is for curves whose smoothness it chose. A linear mixed model's REML is "restricted".
Method = Literal[
    "ols", "nls", "mle", "firth", "ridge", "lasso", "elastic net", "reml", "penalised", "perceptron", MixedMethod
]
Errors = Literal["model", "scaled", "robust", "cluster"]
Intervals = Literal["t", "wald", "profile", "F profile", "posterior"]


@dataclass(frozen=True)
class PenaltyPath:
    alphas: tuple[float, ...]  # heaviest first
    chosen: int
    n_kept: tuple[int, ...]  # the coefficients that are not zero, of `n_terms`
    n_terms: int
    traces: dict[str, tuple[float, ...]]  # the largest coefficients, each per standard deviation of its term
    # Of cross-validation, if that made the choice.
    n_folds: int = 0
    measure: Measure | None = None
    scores: tuple[float | None, ...] = ()  # None where some held-out row overflows
    std_errs: tuple[float | None, ...] = ()
    baseline: float | None = None  # the score with no terms

    @property
    def alpha(self) -> float:
        return self.alphas[self.chosen]


@dataclass(frozen=True)
class Fingerprint:
    """Averages rather than hashes, since two readers of one file can differ in the last digit."""

    mean: float  # of the target; each class stands for a number
    root_mean_square: float
    places: int = 0  # a checksum of where the rows were in the table, if some had gaps
    levels: dict[str, int] = field(default_factory=dict)  # for each category, a checksum of its levels' counts
    products: dict[str, float] = field(default_factory=dict)  # in a small table: each number's mean with the target
    # For a target such as log(y): the first two figures for y itself, and the sum of the transform's log slopes.
    own_units: tuple[float, float] | None = None
    log_jacobian: float | None = None


@dataclass(frozen=True)
class Reading:
    """What was read."""

    n_rows: int
    weight: float
    n_dropped: int = 0
    n_weightless: int = 0
    missing: dict[str, int] = field(default_factory=dict)
    description: tuple[Note, ...] = ()

    @classmethod
    def of(cls, data: Dataset) -> "Reading":
        # A model is sent to other people, so it names the files without their folders.
        description = tuple(
            structs.replace(note, file=PurePath(note.file).name) if isinstance(note, FileRead) else note
            for note in data.table.origin.description
        )
        return cls(data.n_rows, data.weight, data.n_dropped, data.n_weightless, data.missing, description)


@dataclass(frozen=True)
class CurveSummary:
    name: str
    edf: float  # effective degrees of freedom: 1 is a straight line
    n_bases: int


@dataclass(frozen=True)
class Verdict:
    """Whether the perceptron's classes can be separated, and the evidence."""

    separable: bool
    margin: float | None
    n_errors: float
    n_epochs: int
    found_by: Finder
    witness: tuple[int, ...] = ()  # positions in the table
    witness_rows: tuple[Place, ...] = ()  # the same, as the user would look them up


@dataclass(frozen=True)
class Goodness:
    """How well the model fits. A figure is None where the family or the method has none."""

    edf: float | None = None  # the degrees of freedom used
    loss: float | None = None  # on the solver's scale
    log_likelihood: float | None = None
    aic: float | None = None
    bic: float | None = None
    dispersion: float | None = None
    residual_sd: float | None = None
    r_squared: float | None = None


@dataclass(frozen=True)
class Inference:
    """What comes with coefficients that have standard errors."""

    kind: Intervals
    tests: tuple[TermTest, ...] = ()  # only those that need the rows; see `term_tests`
    # The root of the terms' covariance, where a change of units alone does not give it.
    term_roots: Root | None = field(default=None, compare=False)


@dataclass(frozen=True)
class Effect:
    """What goes with a change in one feature: of a `step`, between two `levels`, or with neither, a doubling."""

    feature: str
    estimate: float  # on the link's scale, unless it `is_average`
    lower: float | None = None
    upper: float | None = None
    p_value: float | None = None
    step: float | None = None
    levels: tuple[str, str] | None = None  # one, and the one that it is compared with
    n_levels: int = 2  # of more, those two were picked, and the interval allows for that
    label: str | None = None  # its class, where each has its own
    where: dict[str, str] = field(default_factory=dict)  # the values of the columns that it depends on
    is_average: bool = False  # a change in a probability, averaged over the fitted rows

    @property
    def is_signed(self) -> bool:
        """Whether its interval lies to one side of zero."""
        return (self.lower or 0) > 0 or (self.upper or 0) < 0


@dataclass(frozen=True)
class Skill:
    """How well a model predicts, beside one with no features."""

    measure: str  # a key of its scores
    value: float
    baseline: float
    n_rows: int
    gain: float | None = None  # for a probability: how far it lowers the mean deviance
    is_held_out: bool = False
    held_whole: str | None = None  # the column whose levels were held out with all their rows


@dataclass(frozen=True)
class Digest:
    """What the plain findings need from the rows: see `assess.digest`. An update or an older file has none of it."""

    skill: Skill | None = None
    averages: tuple[Effect, ...] = ()


@dataclass(frozen=True)
class Findings:
    """What a summary shows of any fit. The results of one kind of fit are on its own kind of `Model`."""

    method: Method
    reading: Reading
    terms: tuple[Coefficient, ...]
    goodness: Goodness = Goodness()
    inference: Inference | None = None
    errors: Errors | None = None
    separation: Separation | None = None
    dropped_terms: tuple[str, ...] = ()
    curves: tuple[CurveSummary, ...] = ()
    cuts: tuple[Coefficient, ...] = ()  # between an ordinal model's classes
    boundary: tuple[Crossing, ...] | None = None
    fingerprint: Fingerprint | None = None
    digest: Digest = Digest()
    notes: tuple[Note, ...] = ()
