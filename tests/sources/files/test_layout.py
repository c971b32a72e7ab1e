"""One known table, dressed as people dress tables. Every row of it must come back, and nothing else."""

import csv
import io
import random
import warnings
from collections import Counter

import openpyxl
import pytest
from samples import column

from sureline import SurelineError, SurelineWarning, read_table
from sureline.sources.files import stretches

XY = [(k * 17 % 41 + 3, k * 34 % 82 + k * k % 11 + 6) for k in range(24)]
SUM_X, SUM_Y = map(sum, zip(*XY, strict=True))


def lines(form, part=slice(None)):
    return "".join([form.format(n=n, x=x, y=y) + "\n" for n, (x, y) in enumerate(XY, 1)][part])


def dressed(rng):
    """The sheet's rows, the table's own, and how many rows with something in them are not data or header."""
    n, is_japanese = rng.choice([6, 12, 40, 150]), rng.random() < 0.3
    makers = {
        "x": lambda: round(rng.uniform(1, 90), 2),
        "y": lambda: rng.randrange(50, 900),
        "z": lambda: round(rng.gauss(0, 4), 1),
        "kind": lambda: rng.choice(["甲", "乙"] if is_japanese else ["kind", "other"]),
    }
    names = ["x", "y", *rng.sample(["z", "kind"], rng.randrange(3))]
    rng.shuffle(names)
    table = [[f"{'地点' if is_japanese else 'site '}{k}", *(makers[name]() for name in names)] for k in range(n)]
    names = ["place", *names]
    for row in rng.sample(table, rng.randrange(2)):
        row[names.index("x")] = rng.choice(["", "NA", "?", "***"])

    def total(label, rows):
        cells = zip(names[1:], list(zip(*rows, strict=True))[1:], strict=True)
        return [label, *("" if c == "kind" else round(sum(v for v in vs if v != str(v)), 1) for c, vs in cells)]

    titles = rng.choice([[], [["Field survey"]], [["Field survey"], []], [["Operator:", "Sato"], ["Scans:", 10], []]])
    units = [["", *({"kind": ""}.get(name, "(mm)") for name in names[1:])]] * (rng.random() < 0.3)
    body, cut = list(table), rng.randrange(2, n - 1)
    label = rng.choice(["全国", "合計", "総数"] if is_japanese else ["Total", "All", "World"])
    match rng.randrange(7):
        case 0:
            body = [total(label, table), *table]
        case 1:
            body = [*table, *[[]] * rng.randrange(2), total(label, table)]
        case 2:
            parts = table[:cut], table[cut:]
            body = [row for part in parts for row in (*part, total("小計" if is_japanese else "Subtotal", part))]
            body += [total(label, table)] * rng.randrange(2)
        case 3:
            body[cut:cut] = [*[[]] * rng.randrange(2), *rng.choice([[], titles]), names, *units]
        case 4:
            body.insert(cut, [])
    second = [[], ["item", "setting", "checked"], ["gain", 2, "yes"], ["filter", 5, "no"]]
    below = rng.choice([[], [], [["Source: the harbour office"]], [[], ["checked"], ["by Sato"]], second])
    sheet = [*titles, names, *units, *body, *below]
    margin = [""] * rng.choice([0, 0, 1])
    return [row and margin + row for row in sheet], names, table, sum(map(bool, sheet)) - n - 1


@pytest.mark.parametrize("seed", range(120))
def test_a_table_in_a_random_layout(seed, tmp_path):
    rng = random.Random(seed)
    sheet, names, table, n_aside = dressed(rng)
    path = tmp_path / rng.choice(["t.csv", "t.csv", "t.csv", "t.xlsx"])
    if path.suffix == ".xlsx":
        book = openpyxl.Workbook()
        for row in sheet:
            book.active.append([None if cell == "" else cell for cell in row])
        book.save(path)
    else:
        width, text = rng.choice([0, max(map(len, sheet))]), io.StringIO()
        csv.writer(text, delimiter=rng.choice(",;\t")).writerows(row + [""] * (width - len(row)) for row in sheet)
        path.write_bytes(text.getvalue().encode(rng.choice(["utf-8", "utf-8-sig", "utf-16"])))
    with warnings.catch_warnings(record=True, action="always") as said:
        found = read_table(path)
    assert found.columns == names
    assert found.rows() == [tuple(None if cell in ("", "NA", "?", "***") else cell for cell in row) for row in table]
    skips = [part.split() for each in said for part in str(each.message).split("; ") if part.startswith("skipped")]
    assert sum(int(words[1]) for words in skips if words[2] != "empty") == n_aside


JMA = "ダウンロードした時刻：2025/01/01 9:00\n\n,甲町,甲町,甲町,甲町\n年月日,y,y,x,x\n{},,品質情報,,品質情報\n"
QUALTRICS = 'id,x,y\nResponse,Hours practised,Your score\n"{""ImportId"":""a""}","{""ImportId"":""b""}","{}"\n'
SHEETS = {
    "R's row names": '"x" "y"\n' + lines('"{n}" {x} {y}'),
    "R's row names with commas": "x,y\n" + lines("car {n}a,{x},{y}"),
    "R's row names and an empty last column": "x\ty\tnote\n" + lines("{n}\t{x}\t{y}\t"),
    "R's row names between a comment and notes": '# from R\n"x"\t"y"\n'
    + lines('"{n}"\t{x}\t{y}')
    + "\nchecked twice\n",
    "R's row names before an id": "id x y\n" + lines("{n} 10{n} {x} {y}"),
    "R's row names that are dates": "x,y\n" + lines("2024-01-{n:02},{x},{y}"),
    "a total above its subtotals": f"k,x,y\nWorld,{SUM_X},{SUM_Y}\nAsia,200,300\nRest,{SUM_X - 200},{SUM_Y - 300}\n"
    + lines("s{n},{x},{y}"),
    "a total of amounts with units": "k,x,y\n" + lines("s{n},{x}kg,{y}人") + f"合計,{SUM_X}kg,{SUM_Y}人\n",
    "a total beyond many rates": "k"
    + "".join(f",r{j}" for j in range(9))
    + f",x,y\nJapan{',3.3' * 9},{SUM_X},{SUM_Y}\n"
    + lines("s{n}" + ",{n}.{y}" * 9 + ",{x},{y}"),
    "the means of all on top": f"k,x,y\n全体,{SUM_X / 24:.1f},{SUM_Y / 24:.1f}\n" + lines("s{n},{x},{y}"),
    "a mean, its error and n": "k,x,y\n"
    + lines("{n},{x},{y}")
    + f"Mean,{SUM_X / 24:.1f},{SUM_Y / 24:.1f}\nSEM,2.4,4.9\nn,24,24\n",
    "a source below": "k,x,y\n" + lines("s{n},{x},{y}") + "資料：港湾局\n",
    "a counter and spare delimiters": "id,x,y\n" + lines("{n},{x},{y},"),
    "a survey": QUALTRICS + lines("R_{n}z,{x},{y}"),
    "weather": JMA.format("") + lines("2024/4/{n},{y},8,{x},8"),
    "weather with an empty row in its header": JMA.format(",,,,\n") + lines("2024/4/{n},{y},8,{x},8"),
    "codes above names": "code,x,y\n地域コード,日照,１５歳未満\n" + lines("R{n:05},{x},{y}"),
    "codes, years and names": "SSDSE-E,Prefecture,A1,A2\n年度,年度,2020,2021\n地域コード,都道府県,x,y\n"
    + lines("R{n:05},県{n},{x},{y}"),
    "names over groups": "site,before,,after,\n,x,u,y,v\n" + lines("s{n},{x},1,{y},2"),
    "an unknown unit": "site,x,y\n,furlongs,\n" + lines("s{n},{x},{y}"),
    "a preamble with values": "Date,2024-01-05\nScans,10\nsite,u,x,y\n" + lines("s{n},1,{x},{y}"),
    "a preamble as wide as the table": "Operator,Sato\nScans,10\nLamp,on\nx,y\n" + lines("{x},{y}"),
    "a title with a comma": "Field notes, June\nx,y\n" + lines("{x},{y}"),
    "a short first part": "x,y\n" + lines("{x},{y}", slice(1)) + "X,Y\n" + lines("{x},{y}", slice(1, None)),
    "parts with titles": "Run 1\nx,y\n"
    + lines("{x},{y}", slice(3))
    + "\nRun 2\nx,y\n"
    + lines("{x},{y}", slice(3, None)),
    "a wider and longer table below": "x,y\n" + lines("{x},{y}") + "\nSettings\na,b,c\n" + lines("k{n},on,{n}") * 3,
    "a table of the same shape below": "x,y\n" + lines("{x},{y}") + "\nu,v\n1,2\n3,4\n",
    "results below": "x,y\n" + lines("{x},{y}") + "\nslope,2.1\nintercept,4\n",
    "a total with no label": "x,y\n" + lines("{x},{y}") + f"{SUM_X},{SUM_Y}\n",
    "a total in the middle": "k,x,y\n"
    + lines("s{n},{x},{y}", slice(9))
    + f"Japan,{SUM_X},{SUM_Y}\n"
    + lines("s{n},{x},{y}", slice(9, None)),
    "a total beside a year and a rate": f"year,k,x,y,rate\n2020,全国,{SUM_X},{SUM_Y},4.2\n"
    + lines("2020,s{n},{x},{y},{n}.5"),
    "statistics below": "k,x,y\n" + lines("s{n},{x},{y}") + f"Min,3,6\nMean,{SUM_X / 24:.1f},{SUM_Y / 24:.2f}\n",
    "a long cell": "x,y,comment\n" + lines("{x},{y},ok").replace("ok", "a" * 200_000, 1),
}


@pytest.mark.parametrize("form", SHEETS)
def test_a_sheet_gives_its_table(read, form):
    assert read(SHEETS[form], columns=["x", "y"]).rows() == XY
    assert len(read(SHEETS[form])) == len(XY)


def test_the_rows_of_a_header_are_joined_and_any_of_them_selects(read, cli):
    assert read(SHEETS["weather"]).columns == ["年月日", "甲町 y", "甲町 y 品質情報", "甲町 x", "甲町 x 品質情報"]
    assert "heads several columns" in cli("fit", "t.csv", "-y", "品質情報").error
    assert read(SHEETS["names over groups"]).columns == ["site", "before x", "before u", "after y", "after v"]
    read(SHEETS["a survey"])
    found = cli("fit", "t.csv", "-y", "your score", "-x", "x", "--json").json
    assert (column(found, "name")[1], found["n_rows"]) == ("x", 24)
    assert "header in rows 1 to 3" in found["read"][0]


@pytest.mark.parametrize("names", ["2019,2020", "0.5,1,1.5"])
def test_names_can_be_numbers(read, names):
    table = read(f"country,{names}\n" + lines("c{n}z" + ",{x}" * len(names.split(","))))
    assert (table.columns[1:], len(table)) == (names.split(","), 24)


@pytest.mark.parametrize(
    "text",
    [
        "?,6.5,15.25\n" + lines("{n},{x},{y}"),
        "Tom,7,9\nAnn,3,4\nBob,5,1\nEve,2,8\n",
        "ND,ND\n" + lines("{x},{y}"),
        "1,2\nlow,high\n" + lines("{x},{y}"),
    ],
)
def test_data_is_no_header(read, text):
    with pytest.raises(SurelineError, match="header_row"):
        read(text)


@pytest.mark.parametrize("at", [0, 1, 3])
@pytest.mark.parametrize("words", ["s0,low,high", "Tom,ND,ND", "Tom,absent,<5", "s0,m,g"])
def test_an_early_row_of_words_is_neither_header_nor_units(read, words, at):
    text = "site,x,y\n" + lines("s{n},{x},{y}", slice(at)) + words + "\n" + lines("s{n},{x},{y}", slice(at, None))
    with pytest.raises(SurelineError, match=f"row {at + 2} .* {'na=' if words.startswith('Tom') else 'rows'}"):
        read(text)


def test_labels_may_spell_their_column_s_name(read):
    assert read("age,smoker\n31,smoker\n45,no\n,smoker\n28,no\n").shape == (4, 2)
    assert read("male,smoker\nmale,smoker\nfemale,no\nmale,no\nmale,smoker\n").shape == (4, 2)


@pytest.mark.parametrize("preamble", ["Bench meter\nScans: 10\n>>>Begin<<<\n", "Lamp:\ton\nScans:\t10\n", ""])
def test_a_preamble_above_data_with_no_header(read, preamble):
    assert read(preamble + lines("{x}\t{y}"), header_row=0).rows() == XY


@pytest.mark.parametrize("name", ["Max", "SD", "Min", "All", "Total", "Count"])
@pytest.mark.parametrize("at", [0, 10, 24])
def test_a_row_that_sums_nothing_is_data(read, name, at):
    rows = lines("s{n},{x},{y}").splitlines()
    rows.insert(at, f"{name},30,50")
    assert len(read("\n".join(["dog,x,y", *rows]))) == 25
    assert len(read("\n".join(["dog,x,y", *rows, f"合計,{SUM_X + 30},{SUM_Y + 50}"]))) == 25


def test_a_series_that_doubles_has_no_total(read):
    assert len(read("dose,y\n1,30\n" + "".join(f"{2**k},{30 * 2**k}\n" for k in range(20)))) == 21


@pytest.mark.parametrize("is_above", [False, True])
def test_subtotals_need_no_label(read, is_above):
    rows = []
    for k in range(0, 24, 6):
        members = lines("s{n},{x},{y}", slice(k, k + 6)).splitlines()
        total = "region {},{},{}".format(k, *map(sum, zip(*XY[k : k + 6], strict=True)))
        rows += [total, *members] if is_above else [*members, total]
    rows.insert(0 if is_above else len(rows), f"Japan,{SUM_X},{SUM_Y}")
    assert read("\n".join(["k,x,y", *rows]), columns=["x", "y"]).rows() == XY


def test_margins_are_found_in_any_order(read):
    margins = "".join(f"総数,{k},{XY[k][0] + XY[k + 12][0]},{XY[k][1] + XY[k + 12][1]}\n" for k in range(12))
    text = "sex,age,x,y\n" + margins + lines("男,{n},{x},{y}", slice(12)) + lines("女,{n},{x},{y}", slice(12, None))
    assert read(text, columns=["x", "y"]).rows() == XY


def test_a_total_that_does_not_add_up_is_refused_until_the_rows_are_given(read):
    text = "k,x,y\n" + lines("s{n},{x},{y}") + "Total,900,2000\n"
    with pytest.raises(SurelineError, match=r"Row 26 .* rows"):
        read(text)
    assert (len(read(text, rows="2:25")), len(read(text, rows=(2, None)))) == (24, 25)


@pytest.mark.parametrize(
    "rows",
    [
        f"World,{SUM_X}.0,{SUM_Y}\n" + lines("s{n},{x},{y}") + f"World,{SUM_X},{SUM_Y}\n",
        lines("s{n},{x},{y}") + f"North,{SUM_X},{SUM_Y}\n" + lines("t{n},{x},{y}", slice(9)),
        lines("s{n},{x},{y}") + f"計,{SUM_X + 90},{SUM_Y + 200}\n",
    ],
)
def test_a_total_of_only_some_rows_is_refused(read, rows):
    with pytest.raises(SurelineError, match="looks like a total"):
        read("k,x,y\n" + rows)


def test_a_joined_part_with_its_columns_in_another_order_is_refused(read):
    with pytest.raises(SurelineError, match="row 27"):
        read("x,y\n" + lines("{x},{y}") + "\ny,x\n" + lines("{y},{x}"))


def test_a_lone_column_of_labels_is_not_split_at_its_spaces(read):
    states = ["Ohio", "New York", "New Mexico", "North Dakota", "Utah"]
    assert read("state\n" + "\n".join(states))["state"].to_list() == states


def test_given_rows_are_data_and_the_others_are_counted(cli, read):
    read("k,x,y\n" + lines("s{n},{x},{y}") + f"Total,{SUM_X},{SUM_Y}\nby,hand,and,eye\n", rows=":26")
    found = cli("fit", "t.csv", "-y", "y", "-x", "x", "--rows", "4:26", "--json").json
    assert found["n_rows"] == 23
    assert "skipped 3 rows outside the table (from row 2)" in found["read"][0]
    assert "FIRST:LAST" in cli("fit", "t.csv", "-y", "y", "--rows", "9:4").error


@pytest.mark.parametrize("label", ["全国", "Japan"])
def test_a_large_file_s_first_row_can_be_its_total(cli, read, monkeypatch, label):
    monkeypatch.setattr(stretches, "HEAD_BYTES", 500)
    monkeypatch.setattr(stretches, "STRETCH_BYTES", 700)
    text = f"k,x,y\n{label},{SUM_X * 20},{SUM_Y * 20}\n" + lines("s{n},{x},{y}") * 20 + "\nitem,a,b,c\ngain,on,1,2\n"
    assert read(text, columns=["x", "y"]).rows() == XY * 20
    assert cli("fit", "t.csv", "-y", "y", "-x", "x", "--json").json["n_rows"] == 480
    assert read(text, columns=["x", "y"], rows="243:290").rows() == XY * 2


def test_too_many_columns_are_refused(read):
    with pytest.raises(SurelineError, match="31,000 columns"):
        read(",".join(f"x{j}" for j in range(31_000)) + "\n" + "1," * 30_999 + "1\n")


@pytest.mark.parametrize(
    "titles",
    ["a trial from the spring course\npot, length(cm), #seeds\n", "Trial 3, spring\n\n", "a; b; c\n", "Pots\n"],
)
def test_titles_above_columns_parted_by_spaces(read, titles):
    table = read(titles + "pot x y\n" + "".join(f"{k} {k * k % 7}.5  {k % 4}\n" for k in range(12)), columns=["x", "y"])
    assert table.rows() == [(k * k % 7 + 0.5, k % 4) for k in range(12)]


@pytest.mark.parametrize(("header", "first"), [("x\tz y", range(1, 7)), ("x\ty", [5, 3, 9, 8, 1, 2])])
def test_a_short_header_shifts_no_column(read, header, first):
    with pytest.raises(SurelineError, match="3 cells, but its header has only 2"):
        read(header + "\n" + "".join(f"{x}\t{x * x % 7}.5\t{x % 4}\n" for x in first))


def test_row_names_without_quotes_are_mentioned(tmp_path):
    (tmp_path / "t.txt").write_text("x\ty\n" + "".join(f"{k}\t{k * k % 7}.5\t{k % 4}\n" for k in range(1, 7)))
    with pytest.warns(SurelineWarning, match="one cell short"):
        assert read_table(tmp_path / "t.txt")["x"][0] == 1.5


def long_table(places, years=range(2019, 2023), by_place=False):
    cells = [(year, place) for year in years for place in places]
    cells = sorted(cells, key=lambda cell: places.index(cell[1])) if by_place else cells
    return "年,地域,率,賃金\n" + "".join(
        f"{y},{p},{k * k % 11 + 1}.3,{300 + k**3 % 37}\n" for k, (y, p) in enumerate(cells)
    )


@pytest.mark.parametrize("by_place", [False, True])
@pytest.mark.parametrize("at", [0, 4])
def test_the_nation_in_every_block_is_set_aside(read, at, by_place):
    places = ["北海道", "東京都", "大阪府", "沖縄県"]
    table = read(long_table([*places[:at], "全国", *places[at:]], by_place=by_place))
    assert Counter(table["地域"]) == dict.fromkeys(places, 4)


@pytest.mark.parametrize("by_place", [False, True])
@pytest.mark.parametrize("others", [["地域", "店舗"], ["都道府県", "市町村", "校内"]])
def test_a_level_named_like_the_nation_is_asked_about(read, others, by_place):
    text = long_table(["全国", *others], by_place=by_place)
    with pytest.raises(SurelineError, match="looks like a total"):
        read(text)
    assert Counter(read(text, rows="2:")["地域"])["全国"] == 4


@pytest.mark.parametrize("by_place", [False, True])
def test_the_nations_weighted_means_are_set_aside_whatever_the_places_are_called(read, by_place):
    rates = {year: [year % 7, year % 5 + 3, year % 3 + 9] for year in range(2019, 2023)}
    rows = [
        (place, year, rate)
        for year, own in rates.items()
        for place, rate in zip([*"ABC", "全国"], [*own, 0.2 * own[0] + 0.7 * own[1] + 0.1 * own[2]], strict=True)
    ]
    lines = (f"{place},{year},{rate:.1f}\n" for place, year, rate in (sorted(rows) if by_place else rows))
    assert Counter(read("地域,年,率\n" + "".join(lines))["地域"]) == dict.fromkeys("ABC", 4)


def test_a_table_of_the_nation_alone_is_data(read):
    assert len(read(long_table(["全国"], range(2000, 2012)))) == 12


def test_the_nation_at_no_regular_interval_is_asked_about(read):
    text = long_table([*"県市県", "全国", "全国", *"市県市市県県市県市", "全国", *"県市"], [2020])
    with pytest.raises(SurelineError, match="looks like a total"):
        read(text)
    assert len(read(text, rows="2:")) == 17
