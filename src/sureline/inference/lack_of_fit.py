"""Does a straight model miss a bend or an interaction? Score tests, and the pure error of replicates."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from itertools import chain, combinations, compress
from typing import NamedTuple

import numpy as np

from sureline.arrays import Matrix, Vector
from sureline.design.block import Block
from sureline.design.terms import Term
from sureline.inference.score_tests import ScoreTests, pure_error_test, replicate_groups
from sureline.solvers.solution import Solution

ROWS_PER_BEND = 15
ROWS_PER_PRODUCT = 8
ROWS_PER_COLUMN = 3  # where the rows must also estimate the dispersion, however many trials each has
LEAST_REPLICATED = 0.5  # of the rows. A few rows alike are likelier to be one subject seen twice
MOST_NUMBERS_TO_BEND = 10
MOST_TERMS_TO_CROSS = 5
MOST_PRODUCTS = 60
MOST_INTERACTIONS = 3
NAMING_P = 0.02
LEAST_EVENTS = 2.0  # expected where a product is not zero; with fewer, one event would look like an interaction


class Miss(NamedTuple):
    crossed: tuple[Term, ...]  # the two terms of an interaction, or none for a bend
    p_value: float  # an interaction's allows for the number tried
    bent: Term | None = None  # the number that bends most, if that can be told
    by_replicates: bool = False  # they show that something is missed, but not what


def lack_of_fit(block: Block, fit: Solution, scaled: bool, below: float, counted: bool = False) -> list[Miss]:
    """The misses with a p-value below this: interactions, then a bend. Each is tested after those before it.

    The block may be a sample, as what the model's own terms can explain is taken out. With `scaled`, the dispersion is
    estimated. With `counted`, the weights are copies of rows.
    """
    _, slope, curvature = block.derivatives(fit.coef)
    counts = block.copies if counted else np.ones(len(block))
    curvature = np.maximum(curvature, 1e-150)  # it underflows in rows that are all but certain
    weight = block.weight * curvature
    # An event of probability p tells as much as 4 p (1 - p) of a measured row.
    rows = _Residuals(block, fit, -slope / curvature, weight, counts, min(4 * weight.sum(), block.weight.sum()))
    misses = _by_scores(rows, scaled, below)
    if misses and scaled and not block.family.estimates_dispersion:
        # Extra spread may be one multiple of the variance, or grow with the counts. A miss must show under both.
        found = {each.crossed for each in misses}
        misses = [each for each in _by_scores(_with_williams_weights(rows), scaled, below) if each.crossed in found]
    return _by_replicates(rows, below) if scaled and not misses else misses


@dataclass(frozen=True)
class _Residuals:
    block: Block
    fit: Solution
    working: Vector  # the residuals on the scale of the score, as in IRLS
    weight: Vector  # their precisions, up to the dispersion
    counts: Vector  # how many observations each row stands for
    information: float  # what they are all worth, in measured rows

    @cached_property
    def own(self) -> Matrix:
        """The model's own columns, as columns x rows."""
        return self.block.matvec(self.fit.factor.root).T


def _with_williams_weights(rows: _Residuals) -> _Residuals:
    """As if noise in each score were what brings Pearson's statistic to its degrees of freedom (Williams 1982)."""
    squares, information = rows.weight * rows.working**2, rows.weight / rows.counts
    df, variance = max(rows.counts.sum() - len(rows.fit.factor.free), 1), 0.0
    for _ in range(30):  # Newton's method on the statistic's reciprocal, which is nearly straight
        inflation = 1 + variance * information
        if (pearson := squares @ (1 / inflation)) <= 1.001 * df:
            break
        variance += (pearson / df - 1) * pearson / (squares @ (information / inflation**2))
    return replace(rows, weight=rows.weight / inflation)


def _by_replicates(rows: _Residuals, below: float) -> list[Miss]:
    """This needs no more rows than a calibration has, where the score tests need many."""
    block = rows.block
    columns = [*block.batch.number_matrix(), *block.levels.values()]
    if not columns or 2 * np.count_nonzero(np.diff(np.sort(columns[0])) == 0) < LEAST_REPLICATED * len(block):
        return []
    groups = replicate_groups(columns)
    if np.mean(np.bincount(groups)[groups] > 1) < LEAST_REPLICATED:
        return []
    test = pure_error_test(groups, rows.working, rows.weight, rows.own.T)
    if test is None or (p_value := test.cautious_p_value) >= below:
        return []
    # With a fault established, the score tests may try more columns than they otherwise would, to name it.
    named = _by_scores(rows, True, NAMING_P, is_sure=True)
    return [named[0]._replace(p_value=p_value) if named else Miss((), p_value, by_replicates=True)]


def _by_scores(rows: _Residuals, scaled: bool, below: float, is_sure: bool = False) -> list[Miss]:
    block, coef, weight, n_free = rows.block, rows.fit.coef, rows.weight, len(rows.fit.factor.free)
    df = min(rows.information, rows.counts.sum()) if scaled else rows.information
    spare = int((df if block.family.estimates_dispersion else rows.information) - n_free)
    most = int(df - n_free) // ROWS_PER_COLUMN
    bends = _bends(block, block.matvec(coef), weight, most if is_sure else min(spare // ROWS_PER_BEND, most))
    products = dict(_products(block, coef, weight, most if is_sure else min(spare // ROWS_PER_PRODUCT, most)))
    if not products and len(bends) == 0:
        return []
    own, pearson = rows.own, float(weight @ rows.working**2) if scaled else None

    def tests_after(taken: Matrix, tried: Sequence[Matrix] = (*products.values(), bends)) -> ScoreTests:
        columns = np.concatenate([*tried, taken])
        rooted = columns * np.sqrt(weight)
        tests = ScoreTests.of(rooted @ rooted.T, columns @ (weight * rows.working), df, pearson)
        return tests.after(slice(len(columns) - len(taken), None))

    start, places = 0, {}
    for pair, each in products.items():
        places[pair] = slice(start, start := start + len(each))
    tests = tests_after(own)
    misses: list[Miss] = []
    likely = {pair: place for pair, place in places.items() if tests.p_value(place) * len(places) < below}
    if likely:
        # Where x and z go together, x z looks like x^2. So an interaction must also beat its numbers' own bends.
        strict = tests_after(
            np.concatenate([own, *(_own_bends(block, t, weight) for t in {*chain(*likely)} if t.numbers)])
        )
        while likely and len(misses) < MOST_INTERACTIONS:
            pair = min(likely, key=lambda each: (strict.p_value(places[each]), -strict.gain(places[each])[0]))
            place = likely.pop(pair)
            if (p_value := strict.p_value(place) * len(places)) >= below:
                break
            misses.append(Miss(pair, p_value))
            tests, strict = tests.after(place), strict.after(place)
    if len(bends) and (p_value := tests.p_value(slice(start, start + len(bends)))) < below:
        terms, hinges = _hinges_of_numbers(block, weight)
        alone = tests_after(own, [hinges])
        can_bend = (len(np.unique(_own_columns(block, term))) > 2 for term in terms)
        gains = {term: alone.gain(slice(k, k + 1))[0] for k, term in compress(enumerate(terms), can_bend)}
        misses.append(Miss((), p_value, max(gains, key=gains.__getitem__, default=None)))
    return misses


def _bends(block: Block, score: Vector, weight: Vector, most: int) -> Matrix:
    """Hinges at weighted quantiles of the score, and at the mean of each number."""
    design = block.design
    if most < 1 or not design.numbers:
        return np.empty((0, len(block)))
    order = np.argsort(score)
    shares = np.arange(1, min(most, 5) + 1) * (weight.sum() / (min(most, 5) + 1))
    knots = score[order[np.searchsorted(np.cumsum(weight[order]), shares)]]
    hinges = np.abs(score - knots[:, None])
    if len(design.columns) == 1 or len(design.dense) > min(MOST_NUMBERS_TO_BEND, most - len(knots)):
        return np.asarray(hinges)
    return np.concatenate([hinges, _hinges_of_numbers(block, weight)[1]])


def _hinges_of_numbers(block: Block, weight: Vector) -> tuple[list[Term], Matrix]:
    design = block.design
    singles = [k for k, single in enumerate(design.singles[: len(design.dense)]) if single]
    numbers = block.standard[1:][singles]
    return [design.dense[k] for k in singles], np.abs(numbers - (numbers @ weight / weight.sum())[:, None])


def _products(block: Block, coef: Vector, weight: Vector, most: int) -> Iterator[tuple[tuple[Term, ...], Matrix]]:
    """Interactions that the model lacks. The likeliest are between the main effects that move the score most."""
    design = block.design
    effects = [term for term in design.terms if sum(each.power for each in term.numbers) + len(term.categories) == 1]
    if len(effects) < 2 or most < 1:
        return
    columns = {term: _own_columns(block, term) for term in effects}
    if len(effects) > 2:
        moves = np.array([coef[design.slots[t].stop - len(z) : design.slots[t].stop] @ z for t, z in columns.items()])
        spreads = np.square(moves) @ weight - np.square(moves @ weight) / weight.sum()
        effects = [effects[k] for k in np.argsort(-spreads)[:MOST_TERMS_TO_CROSS].tolist()]
    room, taken = MOST_PRODUCTS, [set(term.columns) for term in design.terms if term not in columns]
    for a, b in combinations(effects, 2):
        names = {*a.columns, *b.columns}
        is_new = len(names) == len(a.columns) + len(b.columns) and not any(names <= each for each in taken)
        if not is_new or len(columns[a]) * len(columns[b]) > min(most, room):
            continue
        products = (columns[a][:, None] * columns[b]).reshape(-1, len(block))
        if not block.family.estimates_dispersion and (a.categories or b.categories):
            products = products[(products != 0) @ weight >= LEAST_EVENTS]
        if len(products):
            room -= len(products)
            yield tuple(sorted((a, b), key=design.terms.index)), products


def _own_columns(block: Block, term: Term) -> Matrix:
    """The columns of a main effect, as columns x rows."""
    if term.numbers:
        slots = block.design.slots[term]
        return block.standard[slots.start : slots.stop]
    return np.asarray(block.cells(term) == np.arange(1, term.size)[:, None], dtype=np.float64)


def _own_bends(block: Block, term: Term, weight: Vector) -> Matrix:
    """The square and the cube of a number, and hinges at its quartiles."""
    (x,) = _own_columns(block, term)
    x = x - x @ weight / weight.sum()
    return np.array([x * x, x * x * x, *np.abs(x - np.quantile(x, [0.25, 0.5, 0.75])[:, None])])
