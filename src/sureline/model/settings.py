"""What the user asked for, through either front door."""

import math
from dataclasses import dataclass
from numbers import Integral, Real
from typing import Any, Literal

from sureline.errors import SurelineError

Family = Literal["linear", "logistic", "curve", "perceptron"]
MAX_DEGREE = 30


@dataclass(frozen=True)
class Settings:
    family: Family | None = None  # None is linear or logistic, as `classify` decides
    classify: bool | None = None  # None follows the target: two values are two classes
    positive: str | None = None
    missing: Literal["raise", "drop"] = "raise"
    fit_intercept: bool = True
    degree: int = 1
    alpha: float | Literal["auto"] = 0.0
    firth: bool | Literal["auto"] = "auto"
    inference: Literal["auto", "profile", "wald"] = "auto"
    centers: int | tuple[float, ...] | None = None
    width: float | tuple[float, ...] | None = None
    linear: tuple[str | int, ...] = ()  # names or positions
    max_epochs: int = 1000
    max_margin: bool = True

    def __post_init__(self) -> None:
        curve = self.family == "curve"
        _require("missing", self.missing, self.missing in ("raise", "drop"), "'raise' or 'drop'")
        _require("firth", self.firth, self.firth in ("auto", True, False), "'auto', True or False")
        _require(
            "inference", self.inference, self.inference in ("auto", "profile", "wald"), "'auto', 'profile' or 'wald'"
        )
        for name in ("fit_intercept", "max_margin"):
            _require(name, getattr(self, name), getattr(self, name) in (True, False), "True or False")
        _require("degree", self.degree, _is_whole(self.degree, MAX_DEGREE), f"a whole number from 1 to {MAX_DEGREE}")
        _require("max_epochs", self.max_epochs, _is_whole(self.max_epochs), "a whole number from 1 up")
        valid_alpha = (curve and self.alpha == "auto") or (_is_number(self.alpha) and float(self.alpha) >= 0)
        _require("alpha", self.alpha, valid_alpha, "a number from 0 up" + (", or 'auto'" if curve else ""))
        self._check_basis()
        if self.firth is True and self.alpha != 0:
            raise SurelineError("firth=True and alpha are two penalties for the same job. Set only one of them.")

    def _check_basis(self) -> None:
        centers, width = self.centers, self.width
        if isinstance(centers, tuple):
            valid = len(centers) > 0 and all(map(_is_number, centers))
            valid = valid and (width is not None or len(set(centers)) == len(centers) > 1)
            _require("centers", centers, valid, "a list of numbers (two or more, all different, without width)")
        elif centers is not None:
            _require("centers", centers, _is_whole(centers) and centers > 1, "a list, or a count from 2 up")
        if width is not None:
            widths = width if isinstance(width, tuple) else (width,)
            valid = all(_is_number(each) and each > 0 for each in widths)
            valid = valid and (len(widths) == 1 or (isinstance(centers, tuple) and len(centers) == len(widths)))
            _require("width", width, valid, "a positive number, or one for each of the listed centers")


def _require(name: str, value: object, valid: bool, expected: str) -> None:
    if not valid:
        raise SurelineError(f"{name} is {value!r}, but must be {expected}.")


def _is_number(value: Any) -> bool:
    return isinstance(value, Real) and not isinstance(value, bool) and math.isfinite(value)


def _is_whole(value: Any, most: float = math.inf) -> bool:
    return isinstance(value, Integral) and not isinstance(value, bool) and 1 <= int(value) <= most
