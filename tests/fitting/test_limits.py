"""A coefficient that floating point cannot hold is refused, and never shown as zero."""

import numpy as np
import pytest

import sureline


@pytest.mark.parametrize(
    ("formula", "x", "y_unit"),
    [
        ("y ~ x + I(x^2)", [1e200, 2e200, 3e200], 1),
        ("y ~ x + I(x^2)", [1e200, 1e200, 2e200], 1),  # where the square is redundant
        ("y ~ x + I(x^2)", [1, 2, 1e200], 1),
        ("y ~ poly(x, 2)", [1e-200, 2e-200, 3e-200], 1),
        ("y ~ x:z", [1e200, 2e200, 3e200], 1),
        ("y ~ x", [1e200, 2e200, 3e200], 1e-200),
    ],
)
def test_a_coefficient_out_of_range_is_refused(formula, x, y_unit):
    with pytest.raises(sureline.SurelineError, match=r"coefficient of x.* rescale 'x'"):
        sureline.fit(formula, {"x": x, "z": x, "y": np.array([1.0, 3, 2]) * y_unit})


@pytest.mark.parametrize("unit", [1e150, 1e-150])
def test_one_just_in_range_is_right(unit):
    model = sureline.fit("y ~ x + I(x^2)", {"x": np.array([1.0, 2, 3]) * unit, "y": [1.0, 3, 2]})
    assert model.coef_ * [unit, unit**2] == pytest.approx([6.5, -1.5])
