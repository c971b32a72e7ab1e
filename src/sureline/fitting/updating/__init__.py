"""Going on from a fitted model with new rows, when the old ones are gone."""
