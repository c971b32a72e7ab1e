"""The one-screen versions, each written to read like its formula.

>>> from sureline import textbook
>>> textbook.gradient_descent(lambda v: (v[0] - 3) ** 2, [0.0]).x.round(6)
array([3.])
"""

from sureline.teaching.descent import Descent, gradient_descent, numerical_gradient
from sureline.teaching.functions import cross_entropy, gaussian, likelihood, sigmoid
from sureline.teaching.perceptron import Training, perceptron_rule

__all__ = [
    "Descent",
    "Training",
    "cross_entropy",
    "gaussian",
    "gradient_descent",
    "likelihood",
    "numerical_gradient",
    "perceptron_rule",
    "sigmoid",
]
