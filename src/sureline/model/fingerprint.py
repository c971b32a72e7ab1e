"""What tells one fit's rows from another's, without keeping them, and whatever their order."""

from dataclasses import dataclass, field


@dataclass(frozen=True)
class Fingerprint:
    """Averages rather than hashes, since two readers of one file can differ in the last digit."""

    mean: float  # of the target; each class stands for a number
    root_mean_square: float
    places: int = 0  # a checksum of where the rows were in the table, if some had gaps
    levels: dict[str, int] = field(default_factory=dict)  # for each category, a checksum of its levels' counts
    products: dict[str, float] = field(default_factory=dict)  # in a small table: each number's mean with the target
