"""Compiled twins of the NumPy block operations. Importing this package loads numba."""

from sureline.design.compiled.calls import powers, quadratic, scores

__all__ = ["powers", "quadratic", "scores"]
