"""Every kind of fit and question, through each front door, on a small and a large table of mixed columns."""

import json
import subprocess
import sys
import tempfile
import time
from contextlib import chdir
from functools import partial

import numpy as np
import pandas as pd
from scipy.special import expit

import sureline
from benchmarks.measure import best_time, duration, print_table, require

SIZES = (1000, 300_000)
TERMS = "dose + age + income + site"
FITS = {
    "least squares": (f"value ~ {TERMS}", {}),
    "an interaction": ("value ~ log(dose) * site + age + income", {}),
    "logistic": (f"label ~ {TERMS}", {}),
    "probit": (f"label ~ {TERMS}", {"link": "probit"}),
    "four classes": (f"kind ~ {TERMS}", {}),
    "ordered classes": (f"grade ~ {TERMS}", {"model": "ordinal"}),
    "k of n": (f"hits ~ {TERMS}", {"trials": "n"}),
    "Poisson": (f"count ~ {TERMS}", {"model": "poisson"}),
    "negative binomial": (f"count ~ {TERMS}", {"model": "negbin"}),
    "gamma": (f"amount ~ {TERMS}", {"model": "gamma"}),
    "robust logistic": (f"label ~ {TERMS}", {"errors": "robust"}),
    "clustered": (f"value ~ {TERMS}", {"cluster": "firm"}),
    "absorbed levels": (f"value ~ {TERMS} | firm", {}),
    "two absorbed columns": ("value ~ dose + income | firm + age", {}),
    "random slopes": (f"value ~ {TERMS} + (dose | firm)", {}),
    "random intercepts, logistic": (f"label ~ {TERMS} + (1 | firm)", {}),
    "an equation by group": ("amount = power(dose, by=site)", {}),
    "curves": ("value ~ s(dose) + s(age) + income + site", {}),
    "probability curves by group": ("label ~ s(dose, by=site) + age", {}),
    "a surface": ("label ~ s(dose, age)", {}),
    "tuned lasso": (f"value ~ ({TERMS})^2", {"alpha": "auto", "l1_ratio": 1}),
    "tuned logistic lasso": (f"label ~ ({TERMS})^2", {"alpha": "auto", "l1_ratio": 1}),
}
QUESTIONS = {
    "predict": ("predict m.json t.csv -o out.csv", lambda model, table: model.predict_interval(table)),
    "evaluate": ("evaluate m.json t.csv", lambda model, table: model.score(table, "label")),
    "effects": ("effects m.json t.csv", lambda model, table: model.effects(table)),
    "differences of means": (
        "effects m.json t.csv --by site --differences --adjust tukey",
        lambda model, table: model.means(table, by="site", differences=True, adjust="tukey"),
    ),
    "residuals": ("residuals m.json t.csv -o out.csv", lambda model, table: model.residuals(table)),
    "update": ("update m.json t.csv --save new.json", lambda model, table: model.update(table)),
    "a picture": ("fit t.csv -f FORMULA --plot p.png", lambda model, table: model.plot(table).savefig("p.png")),
    "a Word table": ("show m.json --table t.docx", lambda model, _: model.summary().save("t.docx")),
    "the report": ("fit t.csv -f FORMULA --report r.html", None),
}


def run():
    fits, questions = {name: [] for name in FITS}, {name: [] for name in QUESTIONS}
    for rows in SIZES:
        with tempfile.TemporaryDirectory() as folder, chdir(folder):
            table = _table(rows)
            table.to_csv("t.csv", index=False)
            for name, (formula, options) in FITS.items():
                fits[name] += _fit_times(table, formula, options)
            formula = FITS["logistic"][0]
            model = sureline.fit(formula, table)
            model.save("m.json")
            for name, (words, ask) in QUESTIONS.items():
                python = duration(best_time(partial(ask, model, table), 2)[0]) if ask else ""
                seconds, _ = _command(*(word.replace("FORMULA", formula) for word in words.split()))
                questions[name] += [python, duration(seconds)]
    header = [f"{door}, {rows:,}" for rows in SIZES for door in ("Python", "command")]
    print_table("Fits with their summaries", ["fit", *header], [[name, *times] for name, times in fits.items()])
    print_table("Questions to the logistic fit", ["", *header], [[name, *times] for name, times in questions.items()])


def _fit_times(table, formula, options):
    seconds, summary = best_time(lambda: sureline.fit(formula, table, **options).summary().to_dict(), repeats=2)
    flags = [word for name, value in options.items() for word in (f"--{name.replace('_', '-')}", str(value))]
    command, printed = _command("fit", "t.csv", "-f", formula, "--json", *flags)
    coefs = ([term["coef"] for term in each["terms"]] for each in (summary, json.loads(printed)))
    require(np.allclose(*coefs, rtol=1e-3, atol=1e-6), f"the doors differ on {formula}")
    return [duration(each) for each in (seconds, command)]


def _command(*words):
    start = time.perf_counter()
    done = subprocess.run([sys.executable, "-m", "sureline", *words], capture_output=True, text=True)
    require(done.returncode == 0, done.stderr)
    return time.perf_counter() - start, done.stdout


def _table(rows):
    rng = np.random.default_rng(rows)
    dose, age, income = rng.gamma(3, 2, rows), rng.integers(20, 80, rows), rng.lognormal(15, 0.5, rows).round()
    site, n = rng.integers(6, size=rows), rng.integers(1, 20, rows)
    score = np.log(dose) / 2 + (age - 50) / 40 + site / 8 - 1
    return pd.DataFrame(
        {
            "dose": dose,
            "age": age,
            "income": income,
            "site": np.array(list("ABCDEF"))[site],
            "firm": rng.integers(rows // 20, size=rows),
            "n": n,
            "value": score + rng.normal(size=rows),
            "label": (rng.logistic(size=rows) < score).astype(int),
            "kind": np.array(list("pqrs"))[(np.outer(score, [0, 1, -1, 0.5]) + rng.gumbel(size=(rows, 4))).argmax(1)],
            "grade": np.digitize(score + rng.logistic(size=rows), [-1, 0, 1.5]),
            "hits": rng.binomial(n, expit(score)),
            "count": rng.negative_binomial(4, 4 / (4 + np.exp(score + 1))),
            "amount": rng.gamma(2, np.exp(score)),
        }
    )
