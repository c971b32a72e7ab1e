"""Random effects: their groupings, and the recipe that estimates their variances."""
