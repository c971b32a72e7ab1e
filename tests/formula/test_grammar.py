import random
import subprocess
import sys

import numpy as np
import pytest

from sureline import SurelineError
from sureline.formula.grammar import parse_expression, parse_formula
from sureline.formula.tree import call, column
from sureline.table.batch import Batch


@pytest.mark.parametrize(
    "name",
    [
        "体重（ｇ）",
        "2024年",
        "Sepal.Length",
        "濃度（mg/L）平均",
        "x_1",
        "1e3x",
        "fat%",
        "logx（ｇ）",
        "Ｘ１",
        "log",
        "1.5倍",
    ],
)
def test_a_name_needs_no_quoting(name):
    assert parse_formula(f"{name}~log({name})+log（{name}）").args == (
        column(name),
        call("+", *[call("log", column(name))] * 2),
    )


@pytest.mark.parametrize(
    ("written", "plain"),
    [
        ("y　〜　（a＋b）＾２ − a：b ＊ ｌｏｇ（c／２．５）｜g", "y ~ (a+b)^2 - a:b * log(c/2.5) | g"),
        ("y ～ s（x，by＝g）＋．", "y ~ s(x, by=g) + ."),
        ("`y` ~ +x**2\n + as.factor(g)", "y ~ x^2 + C(g)"),
        ("y ~ poly(x, degree=2, raw=TRUE)", "y ~ poly(x, 2)"),
    ],
)
def test_other_spellings(written, plain):
    assert parse_formula(written) == parse_formula(plain)


@pytest.mark.parametrize("text", ["1 / x^2", "-x^2", "2^-x", "x^2^.5", "x - 1 - 2e-1", "x / 2 * 3", "x / (2 * -x)"])
def test_arithmetic_has_the_usual_precedence(text):
    x = np.array([0.5, 3.0])
    tree = parse_expression(text)
    assert tree.on(Batch((x,), (), range(2)), {"x": 0}) == pytest.approx(eval(text.replace("^", "**")))
    assert parse_expression(tree.text()) == tree


@pytest.mark.parametrize(
    ("text", "pointer", "fault"),
    [
        ("y ~ a +", "       ^", "A name or a number"),
        ("y ~ a + * b", "        ^", "A name or a number"),
        ("y ~ body mass", "         ^", "backticks"),
        ("体重 ~ 年齢)", "           ^", "never opened"),
        ("y ~ log(a", "         ^", "still open"),
        ("y ~ `a b", "    ^", "backtick"),
        ("y ~ a ~ b", "      ^", "once"),
        ("~ a", "^", "before ~"),
        ("y ~ a, b", "     ^", "cannot stand here"),
    ],
)
def test_a_syntax_error_points_at_the_place(text, pointer, fault):
    with pytest.raises(SurelineError, match=fault) as caught:
        parse_formula(text)
    assert str(caught.value).splitlines()[1:] == [f"  {text}", f"  {pointer}"]


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("y", "has no ~"),
        ("y ~ sqr(x)", "Did you mean 'sqrt'"),
        ("y ~ np.log(x)", "Did you mean 'log'"),
        ("y ~ __import__(os)", "no function '__import__'"),
        ("cbind(k, n - k) ~ x", "trials"),
        ("y ~ log(x, 10)", "log10"),
        ("y ~ log()", "wrong number"),
        ("y ~ s(x, k=5)", "does not take k=5"),
        ("y ~ poly(x, 2, raw=FALSE)", "plain powers"),
        ("y ~ I(x * 1e999)", "too large"),
        pytest.param("y ~ " + "(" * 5000, "nested", id="brackets"),
        pytest.param("y ~ " + "-" * 5000 + "x", "nested", id="signs"),
        pytest.param("y ~ " + "x^" * 5000 + "x", "nested", id="powers"),
        pytest.param("y ~ " + "x:" * 5000 + "x", "nested", id="products"),
        pytest.param("y ~ " + "x+" * 500_000, "characters", id="length"),
    ],
)
def test_what_is_refused(text, message):
    with pytest.raises(SurelineError, match=message):
        parse_formula(text)


@pytest.mark.parametrize("text", ["a:b", "s(x)", "1 / .", "2", "y ~ x", ""])
def test_an_expression_is_arithmetic_on_columns(text):
    with pytest.raises(SurelineError):
        parse_expression(text)


def test_any_text_is_parsed_or_refused():
    rng = random.Random(0)
    pieces = [*"ab1.+-*/:^|~(),=`（） \n\0\\", "log(", "s(", "by=", "poly("]
    parsed = 0
    for _ in range(2000):
        try:
            tree = parse_formula("y~" + "".join(rng.choices(pieces, k=rng.randint(1, 6))))
        except SurelineError:
            continue
        parsed += 1
        assert parse_formula(tree.text()) == tree
    assert parsed > 100


def test_lark_is_loaded_only_to_parse():
    program = "import sys, sureline.formula.expand, sureline.formula.grammar; sys.exit('lark' in sys.modules)"
    assert subprocess.run([sys.executable, "-c", program]).returncode == 0
