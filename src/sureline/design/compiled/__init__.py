"""Compiled twins of the NumPy block operations. Importing any of these modules loads numba.

They take plain arrays and know nothing of designs. numba notices an edit only to a function's own file: after changing
one that others call, delete `__pycache__`.
"""
