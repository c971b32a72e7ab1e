"""The usual spellings of a missing value."""

import unicodedata

# fmt: off
SPREADSHEET_ERRORS = (
    "#N/A", "#DIV/0!", "#VALUE!", "#REF!", "#NAME?", "#NUM!", "#NULL!", "#SPILL!", "#CALC!", "#ERROR!",
    "#NV", "#WERT!", "#BEZUG!", "#ZAHL!", "#VALEUR!", "#NOMBRE!", "#N/D", "#NA", "#N/A N/A",
)
# Case matters among labels, where Na is sodium and Nan a name.
MISSING = frozenset({
    "", "NA", "na", "N/A", "n/a", "N/a", "N.A.", "n.a.", "<NA>", "NaN", "nan", "NAN", "NaT", "NULL", "null",
    "\\N", "欠損", "欠測", "欠損値", *SPREADSHEET_ERRORS,
})
# Any of these can be a real label.
MISSING_AMONG_NUMBERS = frozenset({
    *(spelling.lower() for spelling in MISSING), "-", "--", "---", "−", "–", "—", "―", "ー", "‐", ".", "..", "...",
    "?", "none", "nil", "missing", "unknown", "(blank)", "なし", "不明", "未測定", "未記入", "無回答",
})
# fmt: on


def is_gap_among_numbers(cell: str) -> bool:
    return unicodedata.normalize("NFKC", cell).strip().lower() in MISSING_AMONG_NUMBERS
