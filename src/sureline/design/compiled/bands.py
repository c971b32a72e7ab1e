"""Gaussian bases within a tile. They go in groups of eight, and a row meets only the groups that reach it."""

from typing import NamedTuple

import numpy as np

from sureline.arrays import AnyArray, Indices, Matrix, Vector
from sureline.design.compiled.elementary import exp_of_minus
from sureline.design.compiled.groups import add_multiple, add_outer, set_distances
from sureline.design.compiled.intrinsics import GROUP, aligned_zeros, in_order
from sureline.design.gaussians import REACH
from sureline.design.terms import Design


class Bands(NamedTuple):
    """Arrays by lane: each curve's bases in standardised units, padded to whole groups."""

    slots: Indices  # -1 for padding
    centers: Vector
    widths: Vector
    coef: Vector
    feature: Indices  # by group, as are the next two: the slot of its x, and the stretch that it reaches
    low: Vector
    high: Vector
    gradient: Vector
    products: Vector  # flat: the straight slots, then the lanes, each against every lane
    # One tile's rows: row i meets groups[edges[i]:edges[i + 1]], with eight values for each.
    edges: Indices
    groups: Indices
    values: Vector


def new_bands(design: Design, coef: Vector, tile_rows: int) -> Bands:
    lanes = []
    for feature in design.curves:
        assert feature.basis is not None
        basis, own = feature.basis, design.slots[feature.name]
        standard = (basis.centers - feature.center) / feature.scale, basis.widths / feature.scale
        table = np.array([own.bases, *standard, [own.powers[0]] * len(basis)])
        lanes.append(np.pad(table, [(0, 0), (0, -len(basis) % GROUP)], "edge"))
        lanes[-1][0, len(basis) :] = -1
    slot_numbers, centers, widths, features = np.hstack(lanes)
    slots, n = slot_numbers.astype(np.intp), len(centers)
    return Bands(
        slots,
        centers,
        widths,
        coef[slots] * (slots >= 0),
        features[::GROUP].astype(np.intp),
        (centers - REACH * widths).reshape(-1, GROUP).min(axis=1),
        (centers + REACH * widths).reshape(-1, GROUP).max(axis=1),
        np.zeros(n),
        aligned_zeros((design.n_straight + n) * n),
        np.zeros(tile_rows + 1, dtype=np.intp),
        np.zeros(tile_rows * n // GROUP + 1, dtype=np.intp),
        aligned_zeros(tile_rows * n),
    )


def store_sums(bands: Bands, gradient: Vector, gram: Matrix) -> None:
    """From lanes back to slots, which they end."""
    real = np.flatnonzero(bands.slots >= 0)
    n_straight = len(gradient) - len(real)
    gradient[n_straight:] = bands.gradient[real]
    if len(gram):
        rows = np.r_[np.arange(n_straight), n_straight + real]
        gram[n_straight:] = bands.products.reshape(-1, len(bands.slots))[np.ix_(rows, real)].T


@in_order
def load_bands(bands: Bands, tile: Matrix, count: int, score: Vector) -> None:
    """Work out the bases of the tile's rows, and add their share to the scores."""
    edges, groups, values = bands.edges, bands.groups, bands.values
    centers, sharpness, coef = bands.centers, 1 / bands.widths, bands.coef
    feature, low, high = bands.feature, bands.low, bands.high
    n = 0
    for i in range(count):
        for group in range(len(feature)):
            x = tile[np.uintp(feature[group]), i]
            groups[np.uintp(n)] = group
            n += (low[group] < x) & (x < high[group])  # a branch here could not be predicted
        edges[i + 1] = n
        for entry in range(edges[i], n):
            group = groups[entry]
            set_distances(values, GROUP * entry, tile[feature[group], i], centers, sharpness, GROUP * group)
    for k in range(GROUP * n):
        values[k] = exp_of_minus(values[k] * values[k] / 2) * (abs(values[k]) < REACH)
    if coef.any():
        for i in range(count):
            for entry in range(edges[i], edges[i + 1]):
                share = 0.0
                for k in range(GROUP):
                    share += values[np.uintp(GROUP * entry + k)] * coef[np.uintp(GROUP * groups[entry] + k)]
                score[i] += share


@in_order
def add_band_gradient(bands: Bands, count: int, slope: Vector) -> None:
    edges, groups, values, gradient = bands.edges, bands.groups, bands.values, bands.gradient
    for i in range(count):
        for entry in range(edges[i], edges[i + 1]):
            add_multiple(gradient, GROUP * groups[entry], slope[i], values, GROUP * entry)


@in_order
def add_band_products(bands: Bands, tile: Matrix, n_dense: int, level_slots: AnyArray, first: int, count: int) -> None:
    """The tile has been scaled, so tile[0] holds sqrt(curvature). Lanes are crossed only with later groups."""
    edges, groups, values, products = bands.edges, bands.groups, bands.values, bands.products
    pitch = len(bands.slots)
    n_straight = len(products) // pitch - pitch
    for i in range(count):
        root = tile[0, i]
        weight = root * root
        for entry in range(edges[i], edges[i + 1]):
            column, own = GROUP * groups[entry], GROUP * entry
            for slot in range(n_dense):
                add_multiple(products, slot * pitch + column, root * tile[slot, i], values, own)
            for j in range(len(level_slots)):
                add_multiple(products, level_slots[j, first + i] * pitch + column, weight, values, own)
            for earlier in range(edges[i], entry + 1):
                corner = (n_straight + GROUP * groups[earlier]) * pitch + column
                add_outer(products, corner, pitch, weight, values, GROUP * earlier, own)
