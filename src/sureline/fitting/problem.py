"""A dataset seen through a design: what every recipe starts from, and how each ends in a model."""

from dataclasses import dataclass, replace
from functools import cached_property, partial
from typing import Any

import numpy as np

from sureline.arrays import Vector
from sureline.design.block import COMPILE_FROM_CELLS, Block
from sureline.design.outcome import Outcome
from sureline.design.terms import Design, Feature
from sureline.errors import SurelineError
from sureline.fitting.standardise import PILOT_ROWS, centers_and_spreads, middle_and_spread, power_of_two_near
from sureline.fitting.target import two_classes
from sureline.inference.wald import Uncertainty
from sureline.model import Findings, Model, Settings
from sureline.model.findings import Reading
from sureline.model.model import Extent
from sureline.model.settings import Family
from sureline.names import listed
from sureline.policy import POLICY
from sureline.solvers.solution import Solution
from sureline.table.labels import label_text, likely_typos
from sureline.table.rows import LocalRows, Rows
from sureline.table.survey import Dataset, thinned

# A command makes one fit, which alone must repay the loading of the compiled kernels. These usually make few passes.
COMMAND_COMPILES_FROM_CELLS: dict[Family | None, int] = {"linear": 2**27, "logistic": 2**26}


@dataclass(frozen=True)
class Problem:
    data: Dataset
    settings: Settings
    inputs: tuple[str, ...]
    design: Design
    outcome: Outcome
    spreads: Vector  # of each number
    target_center: float  # of a numeric target, over its scale
    many_passes: bool = False  # are known to lie ahead, whatever the family

    @classmethod
    def of(cls, data: Dataset, settings: Settings, inputs: tuple[str, ...]) -> "Problem":
        """With the straight design: powers of each number, and the levels of each category."""
        table, centred = data.table, bool(settings.fit_intercept)
        assert table.target is not None
        if settings.classify:
            outcome, target_center = two_classes(data, settings), 0.0
        else:
            values = np.asarray(thinned(data.sample, PILOT_ROWS).target, dtype=np.float64)
            middle, spread = middle_and_spread(values[None], centred)
            scale = float(power_of_two_near(spread if spread[0] else np.abs(middle))[0])
            outcome, target_center = Outcome(table.target.name, table.target.kind, scale), middle[0] / scale
        # A ridge penalty is on the centred terms, so then the centres matter and must be the means.
        on_means = settings.family != "curve" and settings.alpha != 0
        centers, spreads = centers_and_spreads(data, centred=centred, on_means=on_means)
        numbers = zip(centers.tolist(), power_of_two_near(spreads).tolist(), strict=True)
        levels = (tuple(sorted(set(map(label_text, counts)))) for counts in data.levels)
        features = tuple(
            Feature(column.name, column.kind, levels=next(levels))
            if column.kind == "category"
            else Feature(column.name, column.kind, *next(numbers), degree=int(settings.degree))
            for column in table.features
        )
        design = Design(features, centred, table.origin.from_files)
        return cls(data, settings, inputs, design, outcome, spreads, target_center)

    def __post_init__(self) -> None:
        design = self.design
        sizes = {f.name: f.degree + max(len(f.levels) - 1, 0) + len(f.basis or ()) for f in design.features}
        check_size(sizes)

    def with_features(self, features: tuple[Feature, ...]) -> "Problem":
        return replace(self, design=replace(self.design, features=features))

    @cached_property
    def compiled(self) -> bool:
        design = self.design
        width = design.n_dense + len(design.categories) + 4 * len(design.curves)
        raised = COMMAND_COMPILES_FROM_CELLS if self.data.table.origin.from_files and not self.many_passes else {}
        return self.data.n_rows * width >= raised.get(self.settings.family, COMPILE_FROM_CELLS)

    @cached_property
    def sample(self) -> Block:
        return Block(self.design, self.outcome, self.data.sample, self.compiled)

    @cached_property
    def rows(self) -> Rows[Block]:
        block = partial(Block, self.design, self.outcome, compiled=self.compiled)
        if not self.data.is_small:
            return self.data.table.rows.map(block)
        # Small blocks are kept, with the products that they cache.
        batches = self.data.sample.split()
        blocks = [self.sample] if len(batches) == 1 else list(map(block, batches))
        return LocalRows(blocks, self.data.table.threads)

    def model(self, solution: Solution, user_coef: Vector, uncertainty: Uncertainty | None, **found: Any) -> Model:
        """`found` are the fields of `Findings`; what every fit reports about its data is added here."""
        data, origin = self.data, self.data.table.origin
        left_out = map(str, data.left_out.values())
        typos = [
            f"{column.name} = {rare!r} is fitted as a level of its own. If it is a slip for {common!r}, correct it."
            for column, counts in zip(data.table.categories, data.levels, strict=True)
            for rare, common in likely_typos(counts).items()
        ]
        findings = Findings(reading=Reading.of(data), **found)
        findings = replace(
            findings,
            dropped_terms=(*data.left_out, *findings.dropped_terms),
            departures=(*left_out, *findings.departures),
            remarks=(*findings.remarks, *typos, *map(str, origin.notes)),
        )
        extents = map(Extent, solution.low.tolist(), solution.high.tolist(), self._round_steps().tolist())
        return Model(
            self.settings,
            findings,
            self.inputs,
            origin.named,
            data.table.roles["weight"].name if "weight" in data.table.roles else None,
            self.outcome,
            self.design,
            tuple(extents),
            user_coef,
            solution.coef * self.outcome.scale,
            uncertainty,
        )

    def _round_steps(self) -> Vector:
        """The power of ten below each number's spread, but never a fraction of a count."""
        pilot = thinned(self.data.sample, PILOT_ROWS).number_matrix()
        spreads = np.minimum(self.spreads, pilot.max(axis=1) - pilot.min(axis=1))
        steps = 10.0 ** np.floor(np.log10(np.where(spreads > 0, spreads, 1.0)))
        return np.where((pilot == np.rint(pilot)).all(axis=1), np.maximum(steps, 1), steps)


def check_size(terms_by_column: dict[str, int]) -> None:
    total = sum(terms_by_column.values())
    if total <= POLICY.most_terms:
        return
    largest = sorted(terms_by_column, key=lambda name: -terms_by_column[name])
    if terms_by_column[largest[0]] > 100:
        cause = listed((f"{name!r} gives {terms_by_column[name]:,}" for name in largest), 3)
        remedy = "Leave that column out, or merge its levels into fewer."
    else:
        sizes = np.cumsum(list(terms_by_column.values()))
        cause = f"it is passed at column {list(terms_by_column)[int(np.argmax(sizes > POLICY.most_terms))]!r}"
        remedy = "Use fewer columns, or a lower degree."
    raise SurelineError(
        f"The model would have {total:,} terms, and the limit is {POLICY.most_terms:,}: {cause}. {remedy}"
    )
