"""A compiled twin of polars' number parsing, for very large text. Importing its modules loads numba."""
