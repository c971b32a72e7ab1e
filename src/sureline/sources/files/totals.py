"""Totals, subtotals and means, known by their arithmetic. A label only lowers the evidence needed."""

import re
from collections import Counter
from collections.abc import Mapping
from dataclasses import dataclass, field

import numpy as np
import polars as pl

from sureline.arrays import AnyArray, Indices, Mask, Matrix

_WORDS = {
    "sum": r"(?:grand\s*|sub\s*-?)?totals?|sum|summe|(?:ins)?gesamt|totale|all|overall|"
    r"[合総小]?\s*計|総合計|総数|全[国体]",
    "mean": r"(?:(?:grand|overall|national)\s*)?(?:average|avg|mean)|(?:全[国体]の?|総)?平均[値点]?",
    "median": "median|中央値",
    "std": r"s\.?d|stdev|std|標準偏差",
    "min": "min(?:imum)?|最小値?",
    "max": "max(?:imum)?|最大値?",
    "count": "count",
}
SUMMARY_WORD = (
    rf"(?i)^\W*(?:{'|'.join(_WORDS.values())})\W*$|^(?:total|all)\s|\s(?:(?:sub)?total|mean|average)\W*$|(?:計|平均)$"
)
# These say nothing by themselves, but go with a total or a mean above them.
STATISTIC = (
    r"(?i)^(?:n|s\.?e\.?m?\.?|var(?:iance)?|%?(?:cv|rsd)\W*|range|(?:25|50|75)%|分散|標準誤差|変動係数|[件人個]数|"
    rf"構成比|割合|前年比|{'|'.join(list(_WORDS.values())[2:])})$"
)
UNDER_MEAN = "under a mean"  # the label of such a row
_NEVER_A_LEVEL = re.compile(r"grandtotal|[合総小]+計|総数|全国")
# 全国 can also be a level, as of a sales area. Beside a prefecture, a city or a region, it is the nation.
PLACE = (
    r".[^都道府県市区町村][都道府県市区町村]$|"
    r"^(?:北海道|東北|関東|近畿|九州|東京|大阪|愛知|福岡|沖縄)"
)
MANY_PARTS = 7  # and so it is with this many other rows to each of its own
MOST_LABELLED = 300_000  # a label on more rows than this is a level


def statistic(label: str) -> str:
    """What a summary's label names. One such as "East total" is a "part"."""
    return next((name for name, words in _WORDS.items() if re.fullmatch(rf"(?i)\W*(?:{words})\W*", label)), "part")


@dataclass
class Totals:
    """Goes through a file's chunks, keeping only the rows that could be totals, with the sums above each."""

    sums: AnyArray | float = 0.0  # of each column's values, and then their counts
    kept: list[tuple[Indices, AnyArray, Matrix, Matrix]] = field(default_factory=list)
    has_places: bool = False  # in the column that has 全国

    def add(self, rows: Indices, numbers: Matrix, labels: Mapping[int, str]) -> None:
        """`numbers` is columns x rows. `labels` has the summary words, by position."""
        is_known = np.isfinite(numbers)
        known, picked = np.where(is_known, numbers, 0.0), np.arange(len(rows))
        labels = labels if sum(len(each[0]) for each in self.kept) < MOST_LABELLED else {}
        if len(rows) > 5000:
            sizes = np.abs(known)
            share = (1 / (sizes.sum(axis=1) + 1e-300)) @ sizes
            picked = np.unique([0, 1, *picked[-3:], *labels, *np.argpartition(share, -100)[-100:]])
        pieces = np.vstack([np.add.reduceat(each, picked, axis=1, dtype=np.float64) for each in (known, is_known)]).T
        running = self.sums + np.cumsum(np.vstack([0 * pieces[0], pieces]), axis=0)
        words = np.array([labels.get(k, "") for k in picked.tolist()], dtype=object)
        self.kept.append((rows[picked], words, numbers.T[picked], running[:-1]))
        self.sums = running[-1]

    def find(self) -> tuple[list[int], list[int]]:
        """The numbers of the rows that sum or average others, and of those that only claim to."""
        rows, words, values, above = (np.concatenate(each) for each in zip(*self.kept, strict=True))
        candidates = _Candidates.of(values)
        below = self.sums - above - candidates.own
        found = _labelled(candidates, words, above, below)
        for step, before, after in ((1, above, below), (-1, below[::-1], above[::-1])):
            if not found.any():
                found[::step][_stack(candidates[::step], before, after) or _chain(candidates[::step], before)] = True
        found |= _grand_total(candidates, words != "", found, self.sums - candidates.own[found].sum(axis=0))
        found |= _in_every_block(words, values, found, above, np.asarray(self.sums), self.has_places)
        doubtful = [] if found.any() else _outsized(candidates, above, below)
        doubtful += _unproven(candidates, words, found, np.asarray(self.sums))
        last = np.flatnonzero(~found & (np.arange(len(rows)) >= len(rows) - 3))
        doubtful += last[_bare_means(candidates[last], above[last], candidates.spread)].tolist()
        return rows[found].tolist(), rows[doubtful].tolist()


def closing_statistics(numbers: Matrix, labels: Mapping[int, str], start: int) -> range:
    """Of the labelled rows from `start` on, those that give statistics of the rest. Max may also be a dog."""
    n = numbers.shape[1]
    for first in range(max(start, 2), n):
        table = pl.DataFrame({str(j): column[:first] for j, column in enumerate(numbers)}, nan_to_null=True)
        names = [statistic(labels.get(k, "")).replace("part", "sum") for k in range(first, n)]
        expected = np.vstack([getattr(table, name)().cast(pl.Float64).to_numpy() for name in names])
        chance, is_right = _Candidates.of(numbers.T[first:]).compare(expected, 0)
        if is_right[0] and (is_right.sum() > 1 or names[0] == "median" or (names[0] == "std" and chance.prod() < 1e-3)):
            return range(first, n)
    return range(0)


@dataclass(frozen=True)
class _Candidates:
    """Rows that may be totals."""

    values: Matrix
    unit: Matrix  # of each value's last digit
    own: Matrix  # what each adds to the sums and counts

    @classmethod
    def of(cls, values: Matrix) -> "_Candidates":
        values = np.where(np.isinf(values), np.nan, values)
        known, unit = np.nan_to_num(values), 1e-9 * np.abs(values)
        clipped, slack = known.clip(-1e15, 1e15), 1e-14 * np.abs(known)
        for digits in range(10, -1, -1):
            unit[np.abs(clipped.round(digits) - known) <= slack] = 10.0**-digits
        return cls(values, unit, np.hstack([known, np.isfinite(values)]))

    def __getitem__(self, rows: Indices | slice) -> "_Candidates":
        return _Candidates(self.values[rows], self.unit[rows], self.own[rows])

    @property
    def spread(self) -> AnyArray:
        return np.asarray(np.ma.masked_invalid(self.values.clip(-1e100, 1e100)).std(axis=0).filled(0))

    def largest_but(self, k: int, among: Mask) -> AnyArray:
        others = among & (np.arange(len(among)) != k)
        return np.abs(self.own[others, : self.values.shape[1]]).max(axis=0, initial=0)  # type: ignore[no-any-return]

    def compare(self, expected: AnyArray, n_parts: AnyArray | int) -> tuple[Matrix, Mask]:
        """The chance that each value comes this close by luck (1 if it misses), and whether a row's all do."""
        size, miss = np.abs(self.values), np.abs(self.values - expected)
        rounding = np.maximum(np.minimum(self.unit * (0.5 + np.sqrt(n_parts)), 0.01 * size), self.unit / 2)
        is_close = miss <= rounding + 1e-9 * size
        hits = is_close & (size > 0)
        chance = np.where(hits, np.minimum((2 * miss + self.unit) / np.where(hits, size, 1), 1), 1)
        return chance, np.logical_and(hits.any(axis=1), (is_close | np.isnan(size)).all(axis=1))

    def as_sums(self, sums: AnyArray, most_chance: float, least_parts: int = 2) -> Mask:
        total, counts = np.split(sums, 2, axis=-1)
        chance, is_whole = self.compare(np.where(counts >= least_parts, total, np.nan), np.abs(counts))
        return (chance.prod(axis=1) < most_chance) | is_whole  # type: ignore[no-any-return]

    def as_means(self, sums: AnyArray) -> Mask:
        total, counts = np.split(sums, 2, axis=-1)
        return self.compare(total / np.where(counts > 1, counts, np.nan), 0)[1]


def _labelled(candidates: _Candidates, words: AnyArray, above: Matrix, below: Matrix) -> Mask:
    """A label marks totals if most of its rows sum their neighbours, or all of them together sum the rest."""
    kinds = {word: statistic(word) for word in set(words) - {""}}
    parts = {word for word, kind in kinds.items() if kind == "part" and word != UNDER_MEAN}
    shared = {word: "(mean)" if re.search("(mean|average|平均)$", word) else "part" for word in parts}
    groups = np.array([shared.get(word, word) for word in words], dtype=object)
    at = np.flatnonzero([kinds.get(word) in ("sum", "mean", "part") for word in words])
    found, some = np.zeros(len(words), dtype=bool), candidates[at]
    base = above[0] + candidates.own[0] + below[0] - some.own.sum(axis=0)
    upper, lower = above[at] - np.cumsum(some.own, axis=0) + some.own, below[at] - np.cumsum(some.own[::-1], 0)[::-1]
    runs = (
        base,
        np.diff(upper, axis=0, prepend=0),
        -np.diff(lower + some.own, axis=0, append=0),
        above[at] + below[at],
    )
    is_sum = np.any([some.as_sums(run, 0.02) for run in runs], axis=0)
    is_mean = np.any([some.as_means(run) for run in runs[:2]], axis=0)
    for group in set(groups[at]) - {UNDER_MEAN}:
        members, averages = groups[at] == group, statistic(group) == "mean"
        is_whole_group = group in ("all", "overall", "全体", "全国") and members.sum() == 1  # a survey gives its means
        agree = (is_mean if averages else is_sum | (is_mean & is_whole_group)) & members
        total, counts = np.split(some.own[members].sum(axis=0), 2)
        # With as many rows as the rest, the label of a balanced design would share its sums.
        together = _Candidates.of(np.where((counts > 0) & (counts < 0.6 * base[len(total) :]), total, np.nan)[None])
        if not averages and together.as_sums(base, 0.002)[0]:
            found[at[members]] = True
        elif agree.sum() > members.sum() / 2:
            found[at[agree if group == "part" else members]] = True
    for k in np.flatnonzero(words == UNDER_MEAN):
        found[k] = found[k - 1]
    return found


def _in_every_block(
    words: AnyArray, values: Matrix, found: Mask, above: Matrix, sums: AnyArray, has_places: bool
) -> Mask:
    """The nation's rows in a long table. Rates and averages sum nothing, but the label returns at equal intervals."""
    found, n_columns = found.copy(), len(sums) // 2
    fullest = n_columns + int(np.argmax(sums[n_columns:]))
    labels = [word for word in dict.fromkeys(words) if _NEVER_A_LEVEL.fullmatch(word)]
    for word in labels * 2:  # one label may be regular only among the rows that another leaves
        at = np.flatnonzero((words == word) & ~found)
        places, n = (above[:, fullest] - np.cumsum(found))[at], sums[fullest] - found.sum()
        if len(at) < 2 or 3 * len(at) > n + 1:
            continue
        starts = places[np.diff(places, prepend=-2) > 1]  # of each run of such rows
        lengths = np.diff(starts, append=starts[0] + n)
        is_regular = np.ptp(lengths) <= np.median(lengths) / 4 if len(starts) > 1 else n % len(at) == 0
        if is_regular and word == "全国" and not has_places and n <= MANY_PARTS * len(at):
            is_regular = _could_be_means(values[~found], words[~found] == word, is_one_run=len(starts) == 1)
        found[at] = is_regular
    return found


def _could_be_means(values: Matrix, is_marked: Mask, is_one_run: bool) -> bool:
    """Whether each marked row lies within the range of its block's others, as a mean does with any weights."""
    count = int(is_marked.sum())
    if len(values) % count:
        return False
    places = np.arange(len(values))
    blocks = places.reshape(-1, count).T if is_one_run else places.reshape(count, -1)
    own, others = (np.where(each[blocks, None], values[blocks], np.nan) for each in (is_marked, ~is_marked))
    is_low = np.fmin.reduce(own, axis=1) < np.fmin.reduce(others, axis=1)
    is_high = np.fmax.reduce(own, axis=1) > np.fmax.reduce(others, axis=1)
    return bool((is_marked[blocks].sum(axis=1) == 1).all() and blocks.shape[1] > 2 and not (is_low | is_high).any())


def _bare_means(candidates: _Candidates, above: Matrix, spread: AnyArray) -> Mask:
    """Means typed under their columns with no label, in more digits than luck would give. Or gaps filled with them."""
    is_fine = candidates.unit < 0.05  # the centre point of a design is the mean of the other runs too, but is round
    luck = np.prod(candidates.unit / np.maximum(spread, candidates.unit), axis=1, where=is_fine)
    return np.asarray(candidates.as_means(above) & (luck < 1e-5))


def _unproven(candidates: _Candidates, words: AnyArray, found: Mask, sums: AnyArray) -> list[int]:
    """Rows whose label and place are a summary's, without its arithmetic. One with no values at all is `found`."""
    rest, uses, doubtful = np.flatnonzero(~found), Counter(words), []
    total, counts = np.split(sums, 2)
    for k in np.flatnonzero((words != "") & ~found).tolist():
        kind, values = statistic(words[k]), candidates.values[k]
        is_claimed = bool(_NEVER_A_LEVEL.fullmatch(words[k])) and uses[words[k]] < counts.max()  # or all rows have it
        if k in (rest[0], rest[-1]) and uses[words[k]] == 1:
            found[k] = kind == "sum" and np.isnan(values).all()
            is_large = (values > 2 * candidates.largest_but(k, ~found)).any()
            # A mean over cases, under the means of groups of several sizes, is only near theirs.
            is_off = np.abs(values - total / np.maximum(counts, 1)) > candidates.spread / 2
            is_central = len(values) > 2 and not is_off.any()
            is_claimed |= kind == "mean" or (kind == "sum" and (is_large or is_central))
            is_claimed |= "total" in words[k] and is_large
        doubtful += [k] if is_claimed and not found[k] else []
    return doubtful


def _stack(candidates: _Candidates, above: Matrix, below: Matrix) -> list[int]:
    """A total with its subtotals right after it, as in the nation, its cities and its villages, before the data."""
    runs = above[2:30] - above[1:2]
    first = candidates[np.zeros(len(runs), dtype=np.intp)]
    rest = below[0] - runs
    is_cut = first.as_sums(runs, 1e-4) & first.as_sums(rest, 1e-4) & (rest[:, -1] > runs[:, -1])
    luck = first.compare(np.split(runs, 2, axis=1)[0], 1)[0].prod(axis=1)
    return next((list(range(k + 2)) for k in np.flatnonzero(is_cut & (luck < 1e-3)).tolist()), [])


def _outsized(candidates: _Candidates, above: Matrix, below: Matrix) -> list[int]:
    """Rows that sum too exactly for luck, though not all the others: a lone subtotal, or a total given twice."""
    for sums in (above, below, (above + below) / 2):
        total, counts = np.split(sums, 2, axis=1)
        chance, is_whole = candidates.compare(np.where(counts > 3, total, np.nan), np.abs(counts))
        for k in np.flatnonzero(is_whole & (chance.prod(axis=1) < 1e-5) & ((chance < 1).sum(axis=1) > 1)).tolist():
            # Few rows come near a total. In a series that doubles, the one before is half.
            shares = np.abs(candidates.values[:, chance[k] < 1] / candidates.values[k, chance[k] < 1]).min(axis=1)
            if (shares > 0.6).sum() <= min(3, len(sums) / 4) and not (abs(shares - 0.5) < 0.01).any():
                return [k]
    return []


def _chain(candidates: _Candidates, above: Matrix) -> list[int]:
    """Subtotals of any name, each summing the rows since the last. They must cover all but a grand total."""
    for start in range(min(2, len(above))):
        links, evidence = [], 0.0
        while start < len(above):
            window = slice(start, start + 2000)
            total, counts = np.split(above[window] - above[start], 2, axis=1)
            chance, is_whole = candidates[window].compare(np.where(counts > 1, total, np.nan), counts)
            luck = chance.prod(axis=1)
            if not (is_link := is_whole | (luck < 0.02)).any():
                break
            k = int(np.argmin(np.where(is_link, luck, 2)))
            links.append(start + k)
            start, evidence = start + k + 1, evidence - np.log10(luck[k] * (k + 1) + 1e-300)
        if len(links) > 1 and start >= len(above) - 1 and evidence > 3 + len(links) / 4:
            return links
    return []


def _grand_total(candidates: _Candidates, is_labelled: Mask, found: Mask, sums: AnyArray) -> Mask:
    """A row of any name that sums all the others."""
    total, counts = np.split(sums - candidates.own, 2, axis=1)
    chance, is_whole = candidates.compare(np.where(counts > 2, total, np.nan), np.abs(counts))
    luck, is_total = chance.prod(axis=1), np.zeros(len(found), dtype=bool)
    for k in np.flatnonzero((luck < 0.02) & ~found)[:20].tolist():
        hits = chance[k] < 1
        share = (candidates.largest_but(k, ~found)[hits] / np.abs(candidates.values[k, hits])).min()
        is_typical = is_whole[k] and (k in (0, len(found) - 1) or hits.sum() > 1)
        # In a series that doubles, the last value is the sum of the others too.
        is_clear = (share < 0.45 and (is_typical or luck[k] < 1e-4)) or (0.55 < share < 1 and luck[k] < 1e-7)
        is_total[k] = is_labelled[k] or is_clear
    return is_total
