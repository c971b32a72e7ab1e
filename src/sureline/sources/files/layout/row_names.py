"""R's write.table leaves the column of row names without a header cell, so its header is one cell short."""

import re

from sureline.errors import SurelineError
from sureline.names import name_key
from sureline.sources.files.layout.block import Grid, shape
from sureline.sources.files.options import ReadOptions

_COUNTER = re.compile(
    r"(?i)(.*[\W_])?(id|n[or]?|i|index|row|#|t|time|day|trial|run|sample|subject|obs)\.?|.*番号|日|回"
)
_REMARKS = re.compile(r"(?i)(note|comment|remark|memo)s?|備考|メモ")


def has_row_names(grid: Grid, text: str, options: ReadOptions, label: str) -> bool:
    """A delimiter at the end of each row of data looks the same, if the last column is empty."""
    names, body = grid[0] if grid else [], [row for row in grid[1:200] if row]
    first = [row[0] for row in body]
    if not body or options.header_row not in (None, 1) or any(len(row) != len(names) + 1 for row in body):
        return False
    if len(set(first)) < len(first) or not all(names) or "number" in map(shape, names[:1]):
        return False
    if len(names) == 1 and "number" not in {shape(cell) for cell in body[0][1:]}:
        return False  # a title, above a header of two names
    is_counted = first == [str(k + 1) for k in range(len(first))]
    is_quoted = re.match(r'".*\n"\d+"[^"]{2}', text) is not None
    if not is_quoted and (_COUNTER.fullmatch(names[0]) or not all(c.isdigit() or shape(c) == "word" for c in first)):
        return False
    if is_quoted or any(row[-1] for row in body) or (is_counted and _REMARKS.fullmatch(names[-1])):
        return True
    if is_counted and len(names) > 2 and name_key(names[-1]) not in map(name_key, options.expected):
        raise SurelineError(
            f"The rows of {label} have one cell more than its header, so either they start with R's row names or "
            f"{names[0]!r} counts them and they end in a spare delimiter. Add a name at the start or end of the header."
        )
    return False
