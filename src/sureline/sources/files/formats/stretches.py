"""Cutting a text file into stretches of whole records, whose lines end in a line feed."""

import codecs
from collections.abc import Iterator
from dataclasses import dataclass
from functools import partial
from pathlib import Path

import numpy as np

HEAD_BYTES, STRETCH_BYTES = 2**20, 2**23
BLOCK_BYTES = 2**18  # stays in the processor's cache while it is worked on
LONGEST_QUOTATION = 2**24  # a lone quote, as in 5'10", never closes


@dataclass(frozen=True)
class Stretch:
    data: bytes  # whatever parses it checks its UTF-8
    share_done: float


def stretches(path: Path, encoding: str) -> Iterator[Stretch]:
    """A short head, then longer stretches. The last is long enough to hold both the totals and the footnotes."""
    parts: list[bytes] = []
    held, quotes, wanted, size = 0, 0, HEAD_BYTES, path.stat().st_size
    with path.open("rb") as file:
        step = min(BLOCK_BYTES, HEAD_BYTES)
        blocks: Iterator[bytes] = iter(partial(file.read, step), b"")
        if not codecs.lookup(encoding).name.startswith("utf-8"):
            blocks = map(str.encode, codecs.iterdecode(blocks, encoding))
        for block in _with_line_feeds(blocks):
            is_due = held >= wanted and file.tell() + step <= size
            if is_due and (end := _first_record_end(block, quotes, held >= wanted + LONGEST_QUOTATION)):
                yield Stretch(b"".join([*parts, block[:end]]), file.tell() / size)
                parts, held, quotes, wanted, block = [], 0, 0, STRETCH_BYTES, block[end:]
            parts.append(block)
            held += len(block)
            quotes += occurrences(block, b'"')
    last = b"".join(parts).rstrip(b"\x1a\n")
    yield Stretch(last and last + b"\n", 1.0)


def occurrences(data: bytes, mark: bytes) -> int:
    """Overlapping ones too. Several times faster than `bytes.count`, and other threads run meanwhile."""
    if not all(byte in data for byte in mark):
        return 0
    codes, starts = np.frombuffer(data, np.uint8), max(len(data) - len(mark) + 1, 0)
    found = codes[:starts] == mark[0]
    for k in range(1, len(mark)):
        found &= codes[k : k + starts] == mark[k]
    return int(np.count_nonzero(found))


def _with_line_feeds(blocks: Iterator[bytes]) -> Iterator[bytes]:
    after_return = False
    for block in blocks:
        rest = block.removeprefix(b"\n") if after_return else block
        after_return = block.endswith(b"\r")
        if b"\r" not in rest:
            yield rest
        elif occurrences(rest, b"\r") == occurrences(rest, b"\r\n"):
            yield rest.replace(b"\r", b"")  # ten times faster than replacing the pair
        else:
            yield rest.replace(b"\r\n", b"\n").replace(b"\r", b"\n")


def _first_record_end(block: bytes, quotes_before: int, ignore_quotes: bool) -> int:
    """Just past the first line end that is not inside quotes, or 0."""
    start, quotes = 0, quotes_before
    while end := block.find(b"\n", start) + 1:
        quotes += block.count(b'"', start, end)
        if ignore_quotes or quotes % 2 == 0:
            break
        start = end
    return end
