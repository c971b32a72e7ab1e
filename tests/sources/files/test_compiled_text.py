"""The compiled reader gives exactly what Python's `float` and the careful reader give, or declines."""

import csv
import io
import math
from decimal import ROUND_DOWN, ROUND_UP, Context, Decimal
from fractions import Fraction
from itertools import product

import numpy as np
import polars as pl
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from sureline.sources.files.cells import ColumnParser
from sureline.sources.files.compiled.records import separate_numbers
from sureline.sources.files.regular import RegularReader
from sureline.sources.files.sheet import grid_chunk
from sureline.sources.files.stretches import Stretch

NAMES = ["a", "b", "c"]


def read(numerals, decimal="."):
    found = separate_numbers(["".join(f"{each}\n" for each in numerals).encode()], np.array([True]), ";", decimal)
    return found and found.numbers[0]


def assert_same_bits(found, numerals):
    assert found.tobytes() == np.array([float(each) for each in numerals]).tobytes()


@pytest.mark.parametrize("form", ["{!r}", "{:.18e}", "{:+.15G}", "{:.3e}"])
def test_floats_of_every_size_are_read_to_the_last_bit(form):
    rng = np.random.default_rng(0)
    powers = np.r_[rng.integers(-220, 12, 15_000), rng.integers(-5, 5, 15_000), rng.integers(45, 240, 5_000)]
    numerals = [form.format(x) for x in (rng.normal(size=len(powers)) * 10.0**powers).tolist()]
    assert_same_bits(read(numerals), numerals)


def test_numerals_next_to_halfway_between_two_floats_round_the_right_way():
    rng, numerals = np.random.default_rng(1), []
    for x in (rng.random(10_000) * 10.0 ** rng.integers(-200, 8, 10_000)).tolist():
        halfway = Context(1000).divide(Context(1000).add(Decimal(x), Decimal(math.nextafter(x, math.inf))), 2)
        numerals += [f"{Context(19, rounding).plus(halfway):e}" for rounding in (ROUND_DOWN, ROUND_UP)]
    assert_same_bits(read(numerals), numerals)


def test_the_numerals_nearest_of_all_to_halfway_are_read_rightly_or_declined():
    hardest = []
    for power, bits in product(range(-250, 251), range(6, 9)):
        ratio = Fraction(2) ** (round(power * math.log2(10)) + bits) / Fraction(10) ** power
        digits, halves = ratio.limit_denominator(2**54).as_integer_ratio()
        if halves > 2**53 and halves % 2:  # an odd number of half steps between floats
            hardest.append(f"{digits}e{power}")
    assert len(hardest) > 200
    for numeral in hardest:
        assert (found := read([numeral])) is None or found[0] == float(numeral)


def test_whole_numbers_exactly_halfway_round_to_even():
    numerals = [2**53 + 1, 2**53 + 3, 2**63 + 1024, 2**63 + 3072, 10**19 - 1]
    assert_same_bits(read(numerals), numerals)


def test_every_plain_form_is_read():
    numerals = ["0", "-0", "-0.0", "+5", "5.", ".5", "-.5e+01", "007", "1E5", "0." + "0" * 11 + "1234567890123456789"]
    assert_same_bits(read(numerals), numerals)
    assert_same_bits(read([f'"{each}"' for each in numerals[:-1]]), numerals[:-1])
    assert_same_bits(read([each.replace(".", ",") for each in numerals], ","), numerals)


@pytest.mark.parametrize(
    "cell",
    [
        *["4503599627370496.5", "1e23", "1" * 20, "0" * 33, "1e-300", "1e400", "1e" + "1" * 9],  # in doubt, or too much
        *["-", ".", "-.", "e5", "1e", "1e+", "1e5.0", "1.2.3", "--1", "1-", "1,5", " 1", "1_0", "１", "inf", "\0NA"],
    ],
)
def test_anything_else_is_declined(cell):
    assert read([1, cell, 2]) is None


@settings(max_examples=500)
@given(st.from_regex(r"[-+]?[0-9]{0,20}\.?[0-9]{0,20}([eE][-+]?[0-9]{1,3})?", fullmatch=True) | st.text("01.e+-/:"))
def test_what_is_accepted_is_what_python_reads(numeral):
    if (found := read([numeral])) is not None:
        assert_same_bits(found, [numeral])


def test_without_a_decimal_mark_no_byte_is_taken_for_one():
    accepted = [byte for byte in range(256) if separate_numbers([b"1%c5\n" % byte], np.array([True]), ";", None)]
    assert bytes(accepted) == b"\n0123456789Ee"


NUMBERS = ["1", "-2.5", "2,5", "1e3", '"4"', "1.234", "", '""', "NA", '"NA"', "#DIV/0!"]
TEXTS = [
    "表",
    "ソ",
    "ポ",
    "x^",
    "long " * 15,
    '"x,;|y"',
    '"two\n\nlines"',
    f'"{"say " * 9}""hi"""',
    "5'10\"",
    '"a"b',
    '"',
]
CELLS = st.sampled_from(NUMBERS * 3 + TEXTS)


@settings(max_examples=1500)
@given(
    rows=st.lists(st.lists(CELLS, min_size=3, max_size=3) | st.lists(CELLS, max_size=4), min_size=1, max_size=2),
    plain=st.frozensets(st.sampled_from(NAMES), min_size=1),
    delimiter=st.sampled_from(",;\t|"),
    decimal=st.sampled_from([".", ",", None]),
    encoding=st.sampled_from(["utf-8", "cp932"]),
)
def test_a_stretch_is_read_as_the_careful_reader_reads_it_or_not_at_all(rows, plain, delimiter, decimal, encoding):
    text = "".join(delimiter.join(row) + "\n" for row in rows)
    reader = RegularReader(NAMES, delimiter, decimal, plain, [])
    if quick := reader.read_compiled(Stretch([text.encode(encoding)], encoding)):
        grid = list(csv.reader(io.StringIO(text), delimiter=delimiter, skipinitialspace=True, strict=True))
        careful = grid_chunk(grid, 0, NAMES, "t")
        assert quick.rows.tolist() == careful.rows.tolist()
        for found, cells in zip(quick.cells, careful.cells, strict=True):
            if found.name in plain:
                parsed = ColumnParser(found.name, "number", decimal).parse(cells)
                assert (parsed.strays, parsed.ambiguity) == ([], None)
                np.testing.assert_array_equal(found, parsed.values)
            else:
                assert found.fill_null("").equals(cells)


def test_quoted_text_gaps_and_legacy_encodings_are_not_declined():
    label = 'ソ "表"\n' * 9
    text = f'1.5,"{label.replace(chr(34), chr(34) * 2)}",NA,3\n,ポ,2,4\n'
    reader = RegularReader([*NAMES, "d"], ",", ".", frozenset("acd"), [])
    chunk = reader.read_compiled(Stretch([text.encode("cp932")[:6], text.encode("cp932")[6:]], "cp932"))
    assert chunk.cells.with_columns(pl.col(pl.Float64).fill_nan(None)).rows() == [
        (1.5, label, None, 3),
        (None, "ポ", 2, 4),
    ]
