"""Taking the columns of plain numbers out of delimited text."""

import math
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from sureline.arrays import AnyArray, Mask, Matrix
from sureline.jit import jit
from sureline.sources.files.compiled.decimals import read_decimal, read_scientific
from sureline.sources.files.compiled.intrinsics import WINDOW, byte_at, copy_window, distance_to
from sureline.sources.files.gaps import MISSING

QUOTE, LINE_FEED = b'"\n'
MARGIN = b"\n" * 2 * WINDOW
_GAPS = np.array([int.from_bytes(word.encode()) for word in MISSING if word.isascii() and len(word) < 8])


@dataclass(frozen=True)
class Separated:
    numbers: Matrix  # columns x rows, with NaN for a gap
    others: bytes  # the same records with only their other cells, each after a delimiter


def separate_numbers(parts: Sequence[bytes], is_number: Mask, delimiter: str, decimal: str | None) -> Separated | None:
    """None unless every record has all its cells, quotes enclose whole cells, and the numbers are all plain."""
    padded = np.frombuffer(b"".join([MARGIN, *parts, MARGIN]), np.uint8)
    text = padded[len(MARGIN) : -len(MARGIN)]
    n_lines = _count_lines(text)
    if n_lines * len(is_number) > len(text):  # so many lines cannot all be records, and would take too much memory
        return None
    numbers = np.empty((np.count_nonzero(is_number), n_lines))
    others = np.empty(0 if is_number.all() else len(padded) + n_lines, np.uint8)
    mark = ord(decimal) if decimal and decimal != delimiter else LINE_FEED  # which is inside no number
    n_rows, n_bytes = _separate(text, is_number, ord(delimiter), mark, numbers, others)
    return Separated(numbers[:, :n_rows], others[:n_bytes].tobytes()) if n_rows else None


@jit()
def _count_lines(text: AnyArray) -> int:
    """Five times as fast as `occurrences`: sums that fit in a byte vectorise."""
    count, whole = 0, len(text) // 128 * 128
    for start in range(0, whole, 128):
        some = np.uint8(0)
        for k in range(128):
            some = np.uint8(some + (text[np.uint64(start + k)] == LINE_FEED))
        count += int(some)
    for k in range(whole, len(text)):
        count += text[k] == LINE_FEED
    return count


@jit()
def _separate(
    text: AnyArray, is_number: Mask, delimiter: int, mark: int, numbers: Matrix, others: AnyArray
) -> tuple[int, int]:
    """Fill `numbers` and `others`. Returns how many rows and bytes they hold: none, if the text is declined."""
    at, row, n_bytes = int(np.intp(text.ctypes.data)), 0, 0
    stop, last, target = at + len(text), len(is_number) - 1, int(np.intp(others.ctypes.data))
    while at < stop:
        if row == numbers.shape[1] or byte_at(at) == LINE_FEED:
            return 0, 0
        column, n_empty = 0, 0
        for j in range(len(is_number)):
            if is_number[j]:
                end = at + distance_to(at, delimiter, LINE_FEED)
                value = read_decimal(at, end, mark, 0)
                if math.isnan(value):
                    first, after = _inside_quotes(at, end)
                    value = read_scientific(first, after, mark)
                    if math.isnan(value) and not _is_gap(first, after):
                        return 0, 0
                    n_empty += first == after
                numbers[np.uint64(column), np.uint64(row)] = value
                column += 1
            else:
                end = _end_of_text(at, stop, delimiter)
                others[np.uint64(n_bytes)] = delimiter
                for done in range(0, end - at, WINDOW):
                    copy_window(at + done, target + n_bytes + 1 + done)
                n_bytes += 1 + end - at
            if end >= stop or byte_at(end) != (LINE_FEED if j == last else delimiter):
                return 0, 0
            at = end + 1
        if n_empty and column - n_empty < 2:  # perhaps an empty row or a remark, which NaN would hide
            return 0, 0
        if len(others):
            others[np.uint64(n_bytes)] = LINE_FEED
            n_bytes += 1
        row += 1
    return row, n_bytes


@jit(inline=True)
def _inside_quotes(start: int, end: int) -> tuple[int, int]:
    if byte_at(start) == QUOTE and end - start >= 2 and byte_at(end - 1) == QUOTE:
        return start + 1, end - 1
    return start, end


@jit()
def _is_gap(start: int, end: int) -> bool:
    word = 0
    for at in range(start, end):
        word = word * 256 + (byte_at(at) or 255)  # or a NUL at its start would vanish
    return end - start < 8 and word in _GAPS


@jit(inline=True)
def _end_of_text(at: int, stop: int, delimiter: int) -> int:
    """The address after a cell, or of a quote in the wrong place."""
    if byte_at(at) != QUOTE:
        step = WINDOW
        while step == WINDOW:
            step = min(distance_to(at, delimiter, LINE_FEED), distance_to(at, QUOTE, QUOTE))
            at += step
        return at
    while byte_at(at) == QUOTE:  # a doubled quote closes one run and opens the next
        at, step = at + 1, WINDOW
        while step == WINDOW and at < stop:
            step = distance_to(at, QUOTE, QUOTE)
            at += step
        at += 1
    return at
