"""What sureline raises and warns with."""

from collections.abc import Mapping
from types import MappingProxyType
from typing import Any


class SurelineError(ValueError):
    """Input that cannot be fitted or read. The message gives the cause and the remedy.

    >>> import sureline
    >>> try:
    ...     sureline.LogisticRegression().fit([[1.0], [2.0]], ["a", "a"])
    ... except sureline.SurelineError as error:
    ...     print("one class" in str(error))
    True

    Where one option would settle it, `option` names that, and `choices` has a line on each value that it could take.

    >>> try:
    ...     sureline.fit("y ~ x", {"x": [1, 2, 3], "y": [2.0, 4.1, 5.9], "n": [4, 9, 5]}, weights="n")
    ... except sureline.SurelineError as error:
    ...     print(error.option, list(error.choices))
    weight_kind ['count', 'precision', 'sampling']
    """

    question: str | None = None  # the message without its choices
    option: str | None = None  # a keyword, as Python spells it
    choices: Mapping[Any, str] = MappingProxyType({})  # a tuple holds the values of a repeated option


class SurelineWarning(UserWarning):
    """The fit departs from what was asked. The summary's notes hold the same sentences.

    >>> import warnings, sureline
    >>> with warnings.catch_warnings(action="ignore", category=sureline.SurelineWarning):
    ...     model = sureline.LinearRegression().fit([[1, 2], [2, 4], [3, 6]], [1, 3, 4])
    >>> model.summary().to_dict()["dropped_terms"]
    ['x1']
    """
