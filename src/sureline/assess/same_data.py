"""Whether two models were fitted to the same target and rows. Each check gives the fault, or None."""

import math

from sureline.model import Model
from sureline.names import counted, name_key


def target_mismatch(a: Model, b: Model) -> str | None:
    first, second = (name_key(each.outcome.name) for each in (a, b))
    if first != second and a.named and b.named:
        return f"one predicts {a.outcome.name}, and the other {b.outcome.name}. Fit the same target, on one scale."
    if a.roles.get("trials") != b.roles.get("trials"):
        return "they do not count the target out of the same trials. Fit both with the same."
    return None


def rows_mismatch(a: Model, b: Model) -> str | None:
    one, other = a.findings.reading, b.findings.reading
    mine, theirs = a.findings.fingerprint, b.findings.fingerprint
    assert mine is not None and theirs is not None  # noqa: PT018
    has_gaps = one.n_dropped or other.n_dropped
    remedy = "Remove the rows that have a gap in any column of either, and fit both again."
    remedy = remedy if has_gaps else "Fit both to the same table."
    if one.n_rows != other.n_rows:
        return f"one was fitted to {counted(one.n_rows, 'row')}, and the other to {other.n_rows:,}. {remedy}"
    if one.n_dropped == other.n_dropped and one.missing != other.missing and mine.places != theirs.places:
        return f"they left out different rows for gaps. {remedy}"
    size, same_weights = mine.root_mean_square, a.roles.get("weight") == b.roles.get("weight")
    if not (_agree(mine.mean, theirs.mean, size) and _agree(size, theirs.root_mean_square, size)):
        return f"their values of {a.outcome.name} differ, so they have other rows or other classes. {remedy}"
    if {a.weight_kind, b.weight_kind} - {None, "precision"} or same_weights:
        if a.weight_kind != b.weight_kind or not _agree(one.weight, other.weight, one.weight):
            return "their rows have different weights. Fit both with the same."
        same_weights = True
    differing = [name for name, checksum in mine.levels.items() if theirs.levels.get(name, checksum) != checksum]
    for name in a.extents.keys() & b.extents.keys() if a.named and b.named else ():
        x, z = a.extents[name], b.extents[name]
        largest = max(abs(x.low), abs(x.high))
        # The mean is weighted, and by the trials too.
        is_weighted_alike = same_weights and a.family.kind.trials_role == b.family.kind.trials_role
        pairs = [(x.low, z.low), (x.high, z.high), *[(x.middle, z.middle)] * is_weighted_alike]
        products = [each.products[name] for each in (mine, theirs) if name in each.products]
        if not all(_agree(*pair, largest) for pair in pairs) or (
            products and not _agree(products[0], products[-1], largest * size)
        ):
            differing.append(name)
    return f"their values of {min(differing)} differ, so they have other rows. {remedy}" if differing else None


def _agree(a: float, b: float, size: float) -> bool:
    return math.isclose(a, b, rel_tol=0, abs_tol=1e-11 * size)
