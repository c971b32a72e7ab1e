"""A proportion by maximum likelihood."""

import matplotlib.pyplot as plt
import numpy as np

import sureline
from sureline.textbook import gradient_descent, likelihood, sigmoid

outcomes = [1, 1, 0, 0, 0, 0]
print(f"likelihood at 0.1: {likelihood(0.1, outcomes):.6f}")
peak = gradient_descent(lambda v: -likelihood(v[0], outcomes), [0.1], rate=1)
print(f"peak: {-peak.values[-1]:.6f} at p = {peak.x[0]:.4f}")

astray = gradient_descent(lambda v: -likelihood(v[0], outcomes), [0.6], rate=10)
print(f"rate 10: {astray.status}, by way of p = {astray.path[1, 0]:.2f}")

model = sureline.LogisticRegression(fit_intercept=False).fit(np.ones((6, 1)), outcomes)
(term,) = model.summary().to_dict()["terms"]
p, lower, upper = sigmoid([term["coef"], term["lower"], term["upper"]])
print(f"p = {p:.4f}, with a 95% interval from {lower:.2f} to {upper:.2f}")

grid = np.linspace(0, 1, 200)
figure, ax = plt.subplots(figsize=(6, 3.2), layout="constrained")
ax.axvspan(lower, upper, color="0.9", label="95% interval")
ax.plot(grid, [likelihood(each, outcomes) for each in grid], color="grey")
ax.plot(peak.path[:, 0], -peak.values, "o", label="steps from 0.1")
ax.set(xlabel="p", ylabel="likelihood", title="2 successes in 6")
ax.legend()
plt.show()
