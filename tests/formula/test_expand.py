import random

import formulaic
import pytest

from sureline import SurelineError
from sureline.formula.expand import expand
from sureline.formula.grammar import parse_formula


def expanded(text, others="abc"):
    return expand(parse_formula(text), list(others))


def random_terms(rng, depth):
    if depth == 0 or rng.random() < 0.15:
        return rng.choice(["a", "b", "c", "d", "e", "log(a)"])
    left, right, op = random_terms(rng, depth - 1), random_terms(rng, depth - 1), rng.choice("+++**::/-^")
    if op == "^":
        return f"({left} + {right})^{rng.choice([2, 3])}"
    return f"(f + {left} - ({right}))" if op == "-" else f"(({left}) {op} ({right}))"


def test_random_formulas_agree_with_formulaic():
    rng = random.Random(0)
    for _ in range(200):
        text = f"y ~ {random_terms(rng, 3)} + g{rng.choice(['', ' - 1', ' + 0'])}"
        ours = expanded(text)
        found = [frozenset(each.name for each in term) for term in ours.terms] + [frozenset("1")] * ours.intercept
        assert set(found) == {frozenset(map(str, term.factors)) for term in formulaic.Formula(text).rhs}, text
        assert len(set(found)) == len(found)


@pytest.mark.parametrize(
    ("text", "terms"),
    [
        # The order is that of R's terms().
        ("b:a + a + b", "a + b + b:a"),
        ("a * b * c", "a + b + c + a:b + a:c + b:c + a:b:c"),
        ("(a + b) * (c + d)", "a + b + c + d + a:c + a:d + b:c + b:d"),
        ("(a + b + c)^2 - b:a", "a + b + c + a:c + b:c"),
        ("(a + b) / c", "a + b + a:b:c"),
        ("a / b / c", "a + a:b + a:b:c"),
        ("c:a + .", "a + b + c + c:a"),
        (".^2", "a + b + c + a:b + a:c + b:c"),
        ("(a + b)^1000000000", "a + b + a:b"),
        (". - b - y", "a + c"),
        ("a - a + a:a", "a"),
        ("-1 + a", "0 + a"),
        ("0 + a + 1", "a"),
        ("a - 1 - 0", "a"),
        ("1", "1"),
        ("x + x^2 + I(x^2) + I(x) + x^1", "x + x^2"),
        ("log(x)^2 + I(log(x)) + x^0.5 + x^-1", "log(x)^2 + log(x) + I(x^0.5) + I(x^(-1))"),
        ("I((a + b)^2) + I(a / b)", "I((a+b)^2) + I(a/b)"),
        ("poly(x, 2) * (a + b)", "x + x^2 + a + b + x:a + x^2:a + x:b + x^2:b"),
        ("(poly(x, 2) + a)^2", "x + x^2 + a + x:a + x^2:a"),
        ("x + poly(x, 3) - x^2", "x + x^3"),
        ("poly(x - 1, 2)", "I(x-1) + I(x-1)^2"),
        ("factor(a) + C(a)", "C(a)"),
        ("s(x, by=g) + s(z, by=g)", "g + s(x, by=g) + s(z, by=g)"),
        ("s(x, by=g) + C(g)", "s(x, by=g) + C(g)"),
        ("s(log(x), z)", "s(log(x), z)"),
        ("offset(log(t)) + a", "a + offset(log(t))"),
        ("0 + . | b", "a + c | b"),
    ],
)
def test_the_terms(text, terms):
    assert str(expanded(f"y ~ {text}")) == f"y ~ {terms}"


@pytest.mark.parametrize(
    ("text", "target"), [("I(y)", "y"), ("log(y + 1)", "log(y+1)"), ("y / a", "I(y/a)"), ("y^2", "I(y^2)")]
)
def test_the_target_is_arithmetic(text, target):
    assert expanded(f"{text} ~ a").target.name == target


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("y ~ a + y", "both sides"),
        ("log(y) ~ a:sqrt(y)", "both sides"),
        ("y ~ offset(y)", "both sides"),
        ("y ~ a | y", "both sides"),
        ("I(y - a) ~ a + y", "both sides"),
        ("s(y) ~ a", "as a number"),
        ("1 ~ a", "uses no column"),
        ("y ~ 0", "nothing to fit"),
        ("y ~ 2024", "backticks"),
        ("y ~ a / 2", "I\\("),
        ("y ~ a:1", "joins terms"),
        ("y ~ a^b", "not a number"),
        ("y ~ a^0", "1 in every row"),
        ("y ~ (a + b)^1.5", "whole number"),
        ("y ~ C(a)^2", "as a number"),
        ("y ~ C(a + b)", "one column"),
        ("y ~ log(a:b)", "as a number"),
        ("y ~ poly(a, b)", "degree"),
        ("y ~ poly(a, 2):a", "own powers"),
        ("y ~ s(a) * b", "by=g"),
        ("y ~ s(a, a)", "twice"),
        ("y ~ s(a, by=b:c)", "one column"),
        ("y ~ a * offset(b)", "no coefficient"),
        ("y ~ a - offset(b)", "taken away"),
        ("y ~ a * (1 | g)", "part of an interaction"),
        ("y ~ a + (1 | g + b)", "its own brackets"),
        ("y ~ a + (s(a) | g)", "only plain terms"),
        ("y ~ a + (0 | g)", "gives the levels nothing"),
        ("y ~ a | g:h", "names of columns"),
        ("y ~ a + g | g", "Keep one"),
        ("y ~ poly(a, 1e12)", "from 1 to 30"),
        ("y ~ poly(a, 30):poly(b, 30):poly(c, 30)", "5,000 terms"),
        ("y ~ " + "*".join(f"x{k}" for k in range(60)), "5,000 terms"),
    ],
)
def test_what_is_refused(text, message):
    with pytest.raises(SurelineError, match=message):
        expanded(text)


def test_only_a_plain_dot_may_pass_the_limit():
    names = [f"x{k}" for k in range(50_000)]
    assert len(expanded("y ~ . - x7 + x1:x2", names).terms) == 50_000
    with pytest.raises(SurelineError, match="5,000 terms"):
        expanded("y ~ .^2", names)


def test_a_long_sum_keeps_its_order():
    names = [f"x{k}" for k in range(3000)]
    formula = expanded(f"y ~ {' + '.join(names)} - {' - '.join(names[:1500])} - 1")
    assert [term[0].name for term in formula.terms] == names[1500:]
    assert not formula.intercept
