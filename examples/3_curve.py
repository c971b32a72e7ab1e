"""A curve as a weighted sum of Gaussians."""

import matplotlib.pyplot as plt
import numpy as np

import sureline
from sureline.textbook import gaussian, gradient_descent

rng = np.random.default_rng(1)
x = rng.uniform(0, 15, (20, 1))
y = np.log(10 * x[:, 0]) + rng.normal(0, 0.05, 20)
centers = [0, 3, 6, 9, 12, 15]
bases = gaussian(x, centers, width=5)


def mean_squared_error(w):
    return np.mean((bases @ w - y) ** 2)


descent = gradient_descent(mean_squared_error, np.ones(6), rate=0.5, steps=10_000, coordinatewise=True)
print(f"10,000 sweeps: error {descent.values[-1]:.4f}")

exact = sureline.GaussianBasisRegression(centers, width=5, alpha=0, fit_intercept=False).fit(x, y)
print(f"exact weights: error {mean_squared_error(exact.coef_):.4f}")

model = sureline.GaussianBasisRegression().fit(x, y)
print(f"bases from the data: error {np.mean((model.predict(x) - y) ** 2):.4f}")

grid = np.linspace(x.min(), x.max(), 400)[:, None]
figure, (left, right) = plt.subplots(1, 2, figsize=(9, 3.6), sharey=True, layout="constrained")
left.plot(x, y, "k.")
left.plot(grid, gaussian(grid, centers, 5) @ descent.x, label="10,000 sweeps")
left.plot(grid, exact.predict(grid), "--", label="exact weights")
left.set(xlabel="x", ylabel="y", title="Six fixed Gaussians")
left.legend()
model.plot(x, y, ax=right)
right.set(xlabel="x", title="Bases from the data")
plt.show()
