"""Sex from weight: logistic regression."""

import matplotlib.pyplot as plt
import numpy as np

import sureline
from sureline.textbook import cross_entropy, gradient_descent, likelihood, sigmoid

rng = np.random.default_rng(0)
weight = np.r_[rng.normal(60, 5, 10), rng.normal(70, 5, 10)]
male = np.repeat([0, 1], 10)
x = weight - weight.mean()

descent = gradient_descent(lambda v: cross_entropy(sigmoid(v[0] * x + v[1]), male), [1, 1], rate=0.5)
a, b = descent.x
print(f"a = {a:.4f}, and the boundary is at {weight.mean() - b / a:.2f} kg")

many_x, many_male = np.tile(x, 10), np.tile(male, 10)
stuck = gradient_descent(lambda v: -likelihood(sigmoid(v[0] * many_x + v[1]), many_male), [1, 1], rate=0.5)
print(f"200 rows: the likelihood is {-stuck.values[0]:.0e}, and (a, b) stays at {stuck.x}")

model = sureline.LogisticRegression().fit({"weight": weight, "male": male}, "male")
print(model.summary())

grid = np.linspace(-8, 8, 200)
figure, (left, right) = plt.subplots(1, 2, figsize=(9, 3.6), layout="constrained")
for slope, shift, style in (1, 0, "-"), (3, 0, "--"), (-1, 0, ":"), (1, -3, "-."):
    left.plot(grid, sigmoid(slope * grid + shift), style, label=f"a = {slope}, b = {shift}")
left.set(xlabel="x", ylabel="sigmoid(a x + b)", title="Stretch, mirror and shift")
left.legend(loc="center left")
model.plot({"weight": weight}, male, ax=right)
right.set_title("The fit")
plt.show()
