"""Insects by length and weight: the perceptron."""

import matplotlib.pyplot as plt
import numpy as np

import sureline
from sureline.textbook import perceptron_rule

rng = np.random.default_rng(0)
kind = np.tile([-1, 1], 10)
insects = rng.normal([300, 150], 35, (20, 2)) + np.outer(kind, [-60, 45])

rule = perceptron_rule(insects, kind)
w0, w1, w2 = rule.w
print(f"slope {-w1 / w2:.3f} and intercept {-w0 / w2 + 0:.3f}, after {rule.epochs} epochs")

moved = insects.copy()
moved[0] = [400, 330]
print(f"one insect moved: {perceptron_rule(moved, kind, max_epochs=10**6).epochs:,} epochs")

mixed_up = insects.copy()
mixed_up[0] = insects[kind == 1].mean(axis=0)
print(f"one insect among the others: converged is {perceptron_rule(mixed_up, kind).converged}")

table = {"length": insects[:, 0], "weight": insects[:, 1], "kind": kind}
model = sureline.Perceptron().fit(table, "kind")
print(model.summary())

overlapping = sureline.Perceptron().fit(mixed_up, kind)
print(f"separable is {overlapping.separable_}, and rows {overlapping.witness_} prove it")

figure, (left, right) = plt.subplots(1, 2, figsize=(9, 4.4), layout="constrained")
model.plot(table, ax=left)
left.axline((300, -(w0 + 300 * w1) / w2), slope=-w1 / w2, color="grey", linestyle="-.")
left.set_title("Widest margin, and the rule's line (grey)")
overlapping.plot(mixed_up, kind, ax=right)
right.set(xlabel="length", ylabel="weight", title="No line exists")
plt.show()
