"""Standard errors, intervals, tests and scores."""
