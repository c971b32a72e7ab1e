"""Formulas: their grammar, their expansion into terms, and the arithmetic inside them."""
