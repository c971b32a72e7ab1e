"""Cutting a text file into stretches of whole records, whose lines end in a line feed."""

import codecs
import io
from collections.abc import Iterator
from pathlib import Path

import numpy as np

HEAD_BYTES, STRETCH_BYTES = 2**20, 2**23
SHORTEST_END = 2**18  # the last stretch holds both the totals and the footnotes
LONGEST_QUOTATION = 2**24  # a lone quote, as in 5'10", never closes


def stretches(path: Path, encoding: str) -> Iterator[tuple[bytes, float]]:
    """A short head, then longer stretches, each with the share of the file done. Their parser checks their UTF-8."""
    size, length, is_utf8 = path.stat().st_size, HEAD_BYTES, codecs.lookup(encoding).name.startswith("utf-8")
    # As Latin-1, the bytes of UTF-8 pass through unchanged, in a fraction of the time that decoding takes.
    with path.open("rb") as file, io.TextIOWrapper(file, "latin-1" if is_utf8 else encoding) as text:
        is_ready = is_utf8 and b"\n" in file.peek() and b"\r" not in file.peek()

        def lines(n: int) -> bytes:
            if not is_ready:
                return (text.read(n) + text.readline()).encode("latin-1" if is_utf8 else "utf-8")
            data = file.read(n) + file.readline()
            return data.replace(b"\r\n", b"\n").replace(b"\r", b"\n") if b"\r" in data else data

        while True:
            parts = [lines(length)]
            quotes, limit = occurrences(parts[0], b'"'), file.tell() + LONGEST_QUOTATION
            while quotes % 2 and file.tell() < limit and (line := lines(0)):
                parts.append(line)
                quotes += line.count(b'"')
            if file.tell() + min(SHORTEST_END, HEAD_BYTES) > size:
                break
            yield b"".join(parts), file.tell() / size
            length = STRETCH_BYTES
        last = b"".join([*parts, lines(-1)]).rstrip(b"\x1a\n")
    yield last and last + b"\n", 1.0


def occurrences(data: bytes, byte: bytes) -> int:
    """Several times faster than `bytes.count`, and other threads run meanwhile."""
    return int(np.count_nonzero(np.frombuffer(data, np.uint8) == ord(byte))) if byte in data else 0
