"""From a table and a spec to a model: the frame, the problem, a recipe, and its results."""
