"""The model without curves or random effects. Those, and the perceptron, start from its steps."""
