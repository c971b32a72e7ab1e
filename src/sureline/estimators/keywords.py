"""The estimators' keywords, as the engine takes them."""

from collections.abc import Mapping
from numbers import Integral
from typing import Any

import numpy as np

from sureline.errors import SurelineError
from sureline.table.labels import label_text
from sureline.table.rows import thread_count


def threads_for(n_jobs: int | None) -> int:
    if n_jobs is not None and (not isinstance(n_jobs, Integral) or n_jobs == 0):
        raise SurelineError(f"n_jobs is {n_jobs!r}, but must be None or a whole number other than 0.")
    return thread_count(n_jobs)


def as_builtin(value: Any) -> Any:
    """Python's own numbers and tuples, which can be compared and saved."""
    if isinstance(value, np.generic):
        return value.item()
    if isinstance(value, Mapping):
        return {str(name): label_text(as_builtin(label)) for name, label in value.items()}
    if isinstance(value, str) or not hasattr(value, "__len__"):
        return value
    return tuple(np.ravel(value).tolist())
