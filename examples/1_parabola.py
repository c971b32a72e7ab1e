"""Walk down a parabola."""

import matplotlib.pyplot as plt
import numpy as np

from sureline.textbook import gradient_descent


def f(v):
    return 2 * (v[0] - 3) ** 2


steady = gradient_descent(f, [-100], rate=0.1)
print(f"rate 0.1: {steady.status} at x = {steady.x[0]:.4f} after {len(steady.path) - 1} steps")

wild = gradient_descent(f, [-100], rate=0.55)
print(f"rate 0.55: {wild.status}")

searched = gradient_descent(f, [-100])
print(f"no rate: {searched.status} at x = {searched.x[0]:.4f} after {len(searched.path) - 1} steps")

x = np.linspace(-220, 220, 200)
figure, axes = plt.subplots(1, 2, figsize=(9, 3.2), sharey=True, layout="constrained")
for ax, run, steps, title in (axes[0], steady, 12, "Rate 0.1 settles"), (axes[1], wild, 5, "Rate 0.55 overshoots"):
    ax.plot(x, f([x]), color="grey")
    ax.plot(run.path[:steps, 0], run.values[:steps], "o-")
    ax.annotate("start", (-100, f([-100])), (-35, -5), textcoords="offset points")
    ax.set(title=title, xlabel="x")
axes[0].set_ylabel("f(x)")
plt.show()
