"""Results as data frames."""

from collections.abc import Sequence
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    import polars as pl

_TEXT = {"class", "feature", "level", "term", "versus"}


def frame_of(rows: Sequence[dict[str, Any]]) -> "pl.DataFrame":
    """A column keeps its type even where it is all gaps."""
    import polars as pl

    kinds = dict.fromkeys(_TEXT, pl.String) | {"reference": pl.Boolean, "aliased": pl.Boolean, "model": pl.Int64}
    return pl.DataFrame(rows, schema={name: kinds.get(name, pl.Float64) for name in (rows[0] if rows else ())})
