"""Terms, and the blocks of rows that solvers multiply by."""
