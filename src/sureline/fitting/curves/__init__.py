"""Curves and surfaces: their bases, their fit, and what is reported of them."""
