"""Fitting an equation: its least squares, and what the data leave open."""
