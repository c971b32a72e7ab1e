"""Compiled twins of the NumPy block operations. Importing this package loads numba."""

from sureline.design.compiled.calls import quadratic, scores

__all__ = ["quadratic", "scores"]
