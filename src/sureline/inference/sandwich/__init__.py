"""Covariances that do not rest on the family's variance, and their correction for few rows or clusters."""
