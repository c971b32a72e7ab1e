"""What surrounds every solver: one BLAS thread, and its failures in the user's words."""

from collections.abc import Iterator
from contextlib import contextmanager

import numpy as np

from sureline.design.quadratic import NotFiniteError
from sureline.doors import option
from sureline.errors import SurelineError
from sureline.language import _
from sureline.solvers.solution import NotConvergedError
from sureline.table.rows import single_threaded_blas


@contextmanager
def solving() -> Iterator[None]:
    """Overflow and division by zero are caught where they matter, by looking at the results."""
    with single_threaded_blas(), np.errstate(all="ignore"):
        try:
            yield
        except NotFiniteError:
            raise SurelineError(
                _(
                    "Some value is so far from the rest of its column (over 1e150 times their spread) that its "
                    "square overflows. Look for a mistyped value or a code for 'missing'."
                )
            ) from None
        except NotConvergedError:
            raise SurelineError(
                _(
                    "The fit did not converge, so there is no result. The terms are probably too nearly collinear. "
                    "Use fewer, or set a penalty with {option}.",
                    option=option("alpha"),
                )
            ) from None
