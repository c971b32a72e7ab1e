"""Does a straight model miss something?

Rao's score tests of further columns and of proportional odds, and the F test against the pure error of replicates.
"""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from itertools import chain, combinations, compress
from typing import NamedTuple

import numpy as np
from scipy import special
from scipy.linalg import lapack

from sureline.arrays import AnyArray, Indices, Matrix, Vector
from sureline.design.block import Block
from sureline.design.terms import Term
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
# A cut with few rows on one side gives false alarms, so such cuts are left out of the test.
ROWS_PER_TERM, FEWEST_ROWS, MOST_CUTS = 3, 15, 5
LEAST_LEFT = 1e-9  # of a column's squared length, below which the other columns are taken to explain it all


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


@dataclass(frozen=True)
class ScoreTests:
    """Of columns of unit length, less what the columns already taken explain."""

    gram: Matrix
    gradient: Vector
    df: float
    pearson: float | None  # None where the dispersion is known
    noise: float  # the rounding in it

    @classmethod
    def of(cls, gram: Matrix, gradient: Vector, df: float, pearson: float | None = None) -> "ScoreTests":
        norms = np.sqrt(gram.diagonal()) + 1e-150
        return cls(gram / norms / norms[:, None], gradient / norms, df, pearson, 1e-9 * (pearson or 0))

    def gain(self, place: slice) -> tuple[float, int]:
        """The statistic, and its degrees of freedom."""
        gram, gradient = self.gram[place, place], self.gradient[place]
        if len(gram) == 1:  # as most are
            return (float(gradient @ gradient) / gram.item(), 1) if gram.item() > LEAST_LEFT else (0.0, 0)
        whitened = gradient @ _inverse_root(gram)
        return float(whitened @ whitened), len(whitened)

    def p_value(self, place: slice) -> float:
        gain, rank = self.gain(place)
        if rank == 0 or rank >= self.df or gain <= self.noise:
            return 1.0
        if self.pearson is None:
            return float(special.chdtrc(rank, gain))
        df, left = self.df - rank, self.pearson - gain
        return float(special.fdtrc(rank, df, gain / rank / (left / df))) if left > 0 else 0.0

    def after(self, place: slice) -> "ScoreTests":
        root = _inverse_root(self.gram[place, place])
        shares, whitened = self.gram[:, place] @ root, self.gradient[place] @ root
        pearson = None if self.pearson is None else self.pearson - float(whitened @ whitened)
        gram, gradient = self.gram - shares @ shares.T, self.gradient - shares @ whitened
        return ScoreTests(gram, gradient, self.df - len(whitened), pearson, self.noise)


def _inverse_root(gram: Matrix) -> Matrix:
    """R with R R' = gram^+, for columns that were of unit length."""
    values, vectors, _ = lapack.dsyevd(gram)
    kept = values > LEAST_LEFT
    return np.asarray(vectors[:, kept] / np.sqrt(values[kept]))


class PureErrorTest(NamedTuple):
    statistic: float  # F
    df: int
    pure_df: int
    p_value: float  # exact, if the weights are in proportion to the rows' precisions
    cautious_p_value: float  # also allows for unequal spread, and for rows that were entered twice


def replicate_groups(columns: Sequence[AnyArray]) -> Indices:
    """Numbers the rows from 0, alike where every column is."""
    order = np.lexsort(columns)
    is_new = np.any([np.diff(each[order]) != 0 for each in columns], axis=0)
    groups = np.empty(len(order), dtype=np.intp)
    groups[order] = np.r_[0, np.cumsum(is_new)]
    return groups


def pure_error_test(groups: Indices, residuals: Vector, weight: Vector, jacobian: Matrix) -> PureErrorTest | None:
    """Fisher's test of a model against a free mean for each of the `replicate_groups`. None if there can be none.

    `jacobian` is rows x parameters, the derivatives of the fitted mean, so the model need not be linear.
    """
    sizes, totals = np.bincount(groups), np.bincount(groups, weight)
    if len(sizes) == len(groups) or not totals.all():
        return None
    means = np.bincount(groups, weight * residuals) / totals
    within = np.bincount(groups, weight * (residuals - means[groups]) ** 2)
    firsts = np.unique(groups, return_index=True)[1]
    columns = jacobian[firsts] * np.sqrt(totals)[:, None]
    columns = columns / (np.linalg.norm(columns, axis=0) + 1e-150)
    basis = columns @ _inverse_root(columns.T @ columns)
    df, pure_df = len(sizes) - basis.shape[1], len(groups) - len(sizes)
    scaled_means = means * np.sqrt(totals)
    lack = float(np.square(scaled_means - basis @ (basis.T @ scaled_means)).sum())
    if df < 1 or not within.sum() > 1e-20 * lack:
        return None
    pooled = float(within.sum()) / pure_df
    statistic = lack / df / pooled
    p_value = float(special.fdtrc(df, pure_df, statistic))

    # Brown and Forsythe's (1974) ratio, with Satterthwaite's degrees of freedom on both sides (Mehrotra 1997).
    variances = np.where(sizes > 1, within / np.maximum(sizes - 1, 1), pooled)
    leverages = np.square(basis).sum(axis=1)
    shares = (1 - leverages) * variances
    expected = float(shares.sum())
    if not expected > 1e-9 * pooled:
        return PureErrorTest(statistic, df, pure_df, p_value, 1.0)
    squares = (1 - 2 * leverages) @ variances**2 + np.square((basis.T * variances) @ basis).sum()
    noise = (shares**2 / np.where(sizes > 1, sizes - 1, np.inf)).sum() + shares[sizes == 1].sum() ** 2 / pure_df
    unrepeated = (replicate_groups([residuals.astype(np.float32), groups]).max() + 1 - len(sizes)) / pure_df
    cautious = special.fdtrc(expected**2 / squares, unrepeated * expected**2 / noise, unrepeated * lack / expected)
    return PureErrorTest(statistic, df, pure_df, p_value, max(float(np.nan_to_num(cautious, nan=1)), p_value))


def proportional_odds(block: Block, coef: Vector, slots: Indices) -> tuple[float, str]:
    """The p-value, and the term that fails most. `slots` are the free ones; the block may be a sample.

    Each tested cut is a logistic regression, and their scores are correlated as in Brant's test.
    """
    family, design = block.several, block.design
    shares = family.probabilities(block.scores(coef))
    above = np.cumsum(shares[:, :0:-1], axis=1)[:, ::-1]
    below, total = np.cumsum(shares[:, :-1], axis=1), block.weight.sum()
    smaller_side = np.minimum(block.weight @ above, total - block.weight @ above)
    usable = np.flatnonzero(smaller_side >= max(FEWEST_ROWS, ROWS_PER_TERM * len(slots)))
    if len(usable) < 2 or len(slots) < 2:
        return 1.0, ""
    cuts = np.unique(usable[np.linspace(0, len(usable) - 1, MOST_CUTS).round().astype(int)]).tolist()

    def gram(a: int, b: int) -> Vector:
        whole: Vector = block.gram(block.weight * above[:, max(a, b)] * below[:, min(a, b)]).rest
        return whole[np.ix_(slots, slots)]

    # One Newton step of each cut's own regression, and the covariance of those steps.
    inverses = {a: np.linalg.pinv(gram(a, a), hermitian=True) for a in cuts}
    steps = [inverses[a] @ block.rmatvec(block.weight * ((block.y > a) - above[:, a]))[slots] for a in cuts]
    covariance = np.block([[inverses[a] @ gram(a, b) @ inverses[b] for b in cuts] for a in cuts])

    def test(tested: Indices) -> tuple[float, int]:
        differences = np.kron(np.diff(np.eye(len(cuts)), axis=0), np.eye(len(slots))[tested])
        tests = ScoreTests.of(differences @ covariance @ differences.T, differences @ np.concatenate(steps), total)
        return tests.gain(slice(None))

    statistic, df = test(np.arange(1, len(slots)))
    owners = np.array(["", *(design.owners[slot].name for slot in slots[1:].tolist())])
    by_term = {name: test(np.flatnonzero(owners == name)) for name in dict.fromkeys(owners[1:].tolist())}
    worst = max(by_term, key=lambda name: (by_term[name][0] - by_term[name][1]) / np.sqrt(by_term[name][1] + 1e-9))
    return float(special.chdtrc(df, statistic)) if df else 1.0, worst
