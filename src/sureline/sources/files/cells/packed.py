"""Very many labels, such as a column of identifiers, kept without a Python object for each."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from itertools import pairwise
from typing import Any

import numpy as np
import polars as pl

from sureline.arrays import AnyArray


@dataclass(frozen=True, eq=False)
class PackedLabels(Sequence[str]):
    """Being arrays, they cost a pass nothing until one is asked for: the spool maps arrays rather than reading them."""

    text: AnyArray  # UTF-8
    edges: AnyArray

    @classmethod
    def of(cls, labels: pl.Series) -> "PackedLabels":
        text = np.frombuffer(labels.str.join("").item().encode(), np.uint8)
        return cls(text, np.append(0, np.cumsum(labels.str.len_bytes().to_numpy(), dtype=np.int64)))

    def __len__(self) -> int:
        return len(self.edges) - 1

    def __sizeof__(self) -> int:
        return self.text.nbytes + self.edges.nbytes

    def __iter__(self) -> Iterator[str]:
        if len(self) and self.text.all():  # so a zero byte can part them
            return iter(np.insert(self.text, self.edges[1:-1], 0).tobytes().decode().split("\0"))
        text = self.text.tobytes()
        return (text[start:stop].decode() for start, stop in pairwise(self.edges.tolist()))

    def __getitem__(self, index: Any) -> Any:
        k = range(len(self))[index]
        if isinstance(k, range):
            return [self[each] for each in k]
        return self.text[self.edges.item(k) : self.edges.item(k + 1)].tobytes().decode()
