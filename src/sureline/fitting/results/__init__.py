"""From an `Estimate` to a `Model`: what is done alike after every recipe."""
