"""What sureline raises and warns with."""


class SurelineError(ValueError):
    """Input that cannot be fitted or read. The message gives the cause and the remedy.

    >>> import sureline
    >>> try:
    ...     sureline.LogisticRegression().fit([[1.0], [2.0]], ["a", "a"])
    ... except sureline.SurelineError as error:
    ...     print("one class" in str(error))
    True
    """


class SurelineWarning(UserWarning):
    """The fit departs from what was asked. The summary's notes hold the same sentences.

    >>> import warnings, sureline
    >>> with warnings.catch_warnings(action="ignore", category=sureline.SurelineWarning):
    ...     model = sureline.LinearRegression().fit([[1, 2], [2, 4], [3, 6]], [1, 3, 4])
    >>> model.summary().to_dict()["dropped_terms"]
    ['x1']
    """
