"""The straight recipe and the perceptron's, and the steps that recipes share. `fitting/fit.py` names them all."""
