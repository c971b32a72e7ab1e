"""Compiled twins of the NumPy block operations. Importing this package loads numba.

numba notices an edit only to a function's own file: after changing one that others call, delete `__pycache__`.
"""

from sureline.design.compiled.calls import powers, quadratic, scores

__all__ = ["powers", "quadratic", "scores"]
