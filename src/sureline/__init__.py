"""Lines, curves and decision boundaries fitted to a table."""

from sureline.errors import SurelineError, SurelineWarning

__all__ = ["SurelineError", "SurelineWarning"]
