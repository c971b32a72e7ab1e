"""Each recipe turns a `Problem` into an `Estimate`."""
