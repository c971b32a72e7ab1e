"""Solvers. They see only merged per-block results, and neither warn nor print."""
