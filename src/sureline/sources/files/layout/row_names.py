"""Headers that programs write out of step with the data: R's is one cell short, and NumPy's is a comment."""

import re
from itertools import takewhile

from sureline.errors import SurelineError
from sureline.names import name_key
from sureline.sources.files.layout.block import Grid, shape
from sureline.sources.files.options import ReadOptions

_COUNTER = re.compile(
    r"(?i)(.*[\W_])?(id|n[or]?|i|index|row|#|t|time|da(y|te)|trial|run|sample|subject|obs)\.?|.*番号|日付?|回"
)
_REMARKS = re.compile(r"(?i)(note|comment|remark|memo)s?|備考|メモ")


def uncommented(comment: list[str], first: list[str], expected: tuple[str, ...]) -> list[str]:
    """The names in a comment that has one for each of the values right below it; any other comment as it is."""
    if not comment or comment[0] in expected or "word" in map(shape, first) or re.search("[:=]|^# of", comment[0]):
        return comment
    names = list(filter(None, [comment[0].lstrip("# "), *comment[1:]]))
    return names if len(names) == len(first) > 1 else comment


def has_row_names(grid: Grid, top: int, text: str, options: ReadOptions, label: str) -> bool:
    """`top` is the first row that is no comment. A delimiter at the end of each row of data can look the same."""
    names, body = grid[top] if grid else [], list(takewhile(bool, grid[top + 1 : top + 200]))
    if not body or options.header_row not in (None, top + 1) or any(len(row) != len(names) + 1 for row in body):
        return False
    first, second, *_ = zip(*body, strict=True)
    if len(set(first)) < len(first) or not all(names) or "number" in map(shape, names[:1]):
        return False
    if len(names) == 1 and "number" not in {shape(cell) for cell in body[0][1:]}:
        return False  # a title, above a header of two names
    is_counted = first == tuple(str(k + 1) for k in range(len(first)))
    is_quoted, is_full = re.search(r'"\n"\d+"[^"]{2}', text[:20_000]) is not None, any(row[-1] for row in body)
    # A name such as id may be that of the first cells, unless the second are in order too.
    is_running = is_full and second == tuple(sorted(second, key=lambda cell: (len(cell), cell)))
    is_named = _COUNTER.fullmatch(names[0]) and not is_running
    if not is_quoted and (is_named or any(shape(cell) == "number" and not cell.isdigit() for cell in first)):
        return False
    if is_quoted or is_full or (is_counted and _REMARKS.fullmatch(names[-1])):
        return True
    if is_counted and len(names) > 2 and name_key(names[-1]) not in map(name_key, options.expected):
        raise SurelineError(
            f"The rows of {label} have one cell more than its header, so either they start with R's row names or "
            f"{names[0]!r} counts them and they end in a spare delimiter. Add a name at the start or end of the header."
        )
    return False
