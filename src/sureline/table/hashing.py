"""Hashes that are the same in every process, so that rows can be chosen by their values and not their order."""

from zlib import crc32

import numpy as np

from sureline.arrays import AnyArray
from sureline.table.batch import Category, Values
from sureline.table.labels import label_text

GOLDEN = np.uint64(0x9E3779B97F4A7C15)  # 2^64 over the golden ratio: multiplying by it scatters close values


def checksum(text: str) -> int:
    return crc32(text.encode(errors="replace"))


def label_checksums(category: Category) -> AnyArray:
    """By row."""
    return np.fromiter(map(checksum, map(label_text, category.levels)), np.uint64)[category.codes]


def hash_values(values: Values) -> AnyArray:
    if not isinstance(values, Category):
        return mixed((values.astype(np.float64) + 0.0).view(np.uint64))
    return mixed(label_checksums(values))


def mixed(bits: AnyArray) -> AnyArray:
    """The last step of SplitMix64, by which every bit comes to depend on every other."""
    bits = bits + GOLDEN
    for shift, factor in ((30, 0xBF58476D1CE4E5B9), (27, 0x94D049BB133111EB)):
        bits = (bits ^ (bits >> shift)) * np.uint64(factor)
    return np.asarray(bits ^ (bits >> 31))
