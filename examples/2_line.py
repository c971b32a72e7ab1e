"""Weight from height: a least-squares line."""

import matplotlib.pyplot as plt
import numpy as np

import sureline
from sureline.textbook import gradient_descent

rng = np.random.default_rng(0)
height = rng.normal(1.75, 0.1, 20)
weight = 22 * height**2 + rng.normal(0, 2, 20)


def mean_squared_error(v):
    a, b = v
    return np.mean((a * height + b - weight) ** 2)


in_turn = gradient_descent(mean_squared_error, [1000, 1000], rate=0.5, steps=20_000, coordinatewise=True)
print(f"in turn: a = {in_turn.x[0]:.2f}, b = {in_turn.x[1]:.2f} after {len(in_turn.path) - 1} sweeps")

together = gradient_descent(mean_squared_error, [1000, 1000], rate=0.5)
print(f"together: {together.status}")

model = sureline.LinearRegression().fit({"height": height, "weight": weight}, "weight")
print(model.summary())

figure, (left, right) = plt.subplots(1, 2, figsize=(9, 3.6), layout="constrained")
left.loglog(np.arange(len(in_turn.values)) + 1, in_turn.values, label="in turn")
left.loglog(np.arange(len(together.values)) + 1, together.values, "--", label="together")
left.set(xlabel="step", ylabel="mean squared error", title="Descent at rate 0.5")
left.legend()
model.plot({"height": height}, weight, ax=right)
right.set_title("The exact line")
plt.show()
