"""What a person sees of random effects: tables, notes, pictures and the report."""

from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from samples import ROOT

import sureline
from sureline import jobs
from sureline.assess.validation import cross_validate

PATH = ROOT / "examples/sleep.csv"
SLEEP = pd.read_csv(PATH)
SLOPES, INTERCEPTS = "reaction_ms ~ day + (day | subject)", "reaction_ms ~ day + (1 | subject)"


def words(text):
    return " ".join(str(text).split())


def notes(model):
    return model.summary().to_dict()["notes"]


def test_the_summary_gives_each_spread_correlation_and_share():
    summary = sureline.fit(SLOPES, SLEEP).summary()
    assert "subject 18 intercept 24.74 day 5.922 0.07 with intercept residual 25.59" in words(summary)
    assert "5.922" in summary._repr_html_()
    assert "subject 18 intercept 37.12 58.9% residual 30.99 41.1%" in words(sureline.fit(INTERCEPTS, SLEEP).summary())


def test_tables_for_a_paper_have_the_random_part(tmp_path):
    models = [sureline.fit(each, SLEEP) for each in ("reaction_ms ~ day", INTERCEPTS, SLOPES)]
    assert "Levels 18 18 SD of intercept 37.1 24.7" in words(sureline.compare(*models))
    models[2].summary().save(tmp_path / "t.md")
    text = words((tmp_path / "t.md").read_text(encoding="utf-8"))
    assert "SD of day | 5.92" in text
    assert "Correlation of intercept and day | 0.07" in text


@pytest.mark.parametrize(
    ("bars", "simpler"),
    [("(1 | g)", "y ~ x"), ("(x || h)", "y ~ x + (1 | h)"), ("(1 | h) + (1 | g)", "y ~ x + (1 | h)")],
)
def test_a_spread_of_zero_points_to_a_formula_with_the_same_coefficients(bars, simpler):
    h, x = np.divmod(np.arange(48), 4)
    rows = pd.DataFrame({"h": h, "g": h % 3, "x": x, "y": 3 * (h // 3) + x + np.array([1, -1, -1, 1])[x] * (-1) ** h})
    model = sureline.fit(f"y ~ x + {bars}", rows)
    assert any("estimated as zero" in each and each.endswith(f"formula is {simpler}") for each in notes(model))
    assert sureline.fit(simpler, rows).coef_ == pytest.approx(model.coef_)


def test_a_correlation_of_one_is_explained():
    h, x = np.divmod(np.arange(48), 4)
    rows = pd.DataFrame({"h": h, "x": x, "y": h * (1 + x) + np.array([1, -1, -1, 1])[x] * (-1) ** h})
    (note,) = notes(sureline.fit("y ~ x + (x | h)", rows))
    assert "perfectly correlated" in note
    assert note.endswith("formula is y ~ x + (1 | h)")


def test_pictures_have_each_levels_line_and_effects():
    model = sureline.fit(SLOPES, SLEEP)
    lines, intercepts, slopes = model.plot(SLEEP).axes
    drawn = sorted(np.polyfit(*each.get_data(), 1)[0] for each in lines.lines if each.get_gid() == "level")
    own = np.sort(model.random_effects()["estimate"][18:])
    assert drawn == pytest.approx(own + model.coef_[0])
    assert np.sort(slopes.lines[-1].get_xdata()) == pytest.approx(own)
    assert intercepts.get_yticklabels()[0].get_text() == "337"
    (average,) = (each for each in lines.lines if each.get_label() == "average")
    assert np.polyfit(*average.get_data(), 1) == pytest.approx([10.46729, 251.4051], rel=1e-5)


def test_cross_validation_holds_out_whole_groups():
    with jobs.fitted(jobs.InMemory(SLEEP), jobs.Spec.of("auto", formula=SLOPES)) as fit:
        found = cross_validate(fit.seen)
    assert (SLEEP.assign(fold=found.fold).groupby("subject").fold.nunique() == 1).all()
    assert found.held_whole == "subject"
    assert np.std(found.scores * fit.model.outcome.scale - SLEEP.reaction_ms) > 47.4  # the pooled line's own


def test_the_command_lists_the_levels_and_writes_a_report(cli):
    assert cli("fit", str(PATH), "-f", SLOPES, "--save", "m.json", "--report", "r.html").status == 0
    page = words(Path("r.html").read_text(encoding="utf-8"))
    assert all(each in page for each in ("any row of the same subject", "left within levels", "5.922"))
    assert "subject 308 intercept 2.259 12.07" in words(cli("show", "m.json", "--levels").out)  # lme4's ranef()
    assert len(cli("show", "m.json", "--levels", "--json").json["levels"]) == 36
    assert "cannot go with" in cli("show", "m.json", "--levels", "--table", "t.md").error


def test_predict_marks_the_rows_whose_level_it_does_not_know(cli):
    sureline.fit(SLOPES, SLEEP).save("m.json")
    Path("new.csv").write_text("day,subject\n1,308\n1,380\n1,\n99,380\n,380\n")
    assert cli("predict", "m.json", "new.csv", "-o", "out.csv").status == 0
    known, new, unnamed, far, failed = pd.read_csv("out.csv").note.fillna("")
    assert (known, new, unnamed) == ("", "for a typical subject", "for a typical subject")
    assert far.endswith("; for a typical subject")
    assert "typical" not in failed


@pytest.mark.parametrize("rows", [SLEEP, PATH], ids=["frame", "file"])
def test_an_ignored_column_of_subjects_points_to_random_effects(rows):
    (note,) = notes(sureline.fit("reaction_ms ~ day", rows))
    assert note.endswith(SLOPES)
    assert not notes(sureline.fit("reaction_ms ~ day", rows, cluster="subject"))


def test_subjects_that_are_not_alike_or_are_in_the_model_get_no_note():
    shuffled = SLEEP.assign(subject=np.random.default_rng(0).permutation(SLEEP.subject))
    for formula, rows in [("reaction_ms ~ day", shuffled), ("reaction_ms ~ day", SLEEP.assign(subject=range(180)))]:
        assert not notes(sureline.fit(formula, rows))
    assert not any("independent" in each for each in notes(sureline.fit("reaction_ms ~ day + C(subject)", SLEEP)))


def test_advice_to_give_random_effects_finds_the_true_slope():
    rng, g = np.random.default_rng(0), np.arange(400).repeat(4)
    x = rng.normal(size=1600)
    rows = pd.DataFrame({"id": g, "x": x, "ill": 1 * (x + rng.normal(size=400)[g] + rng.logistic(size=1600) > 0)})
    with pytest.raises(sureline.SurelineError, match=r"write \+ \(1 \| id\) for random"):
        sureline.fit("ill ~ x | id", rows)
    with pytest.warns(UserWarning, match=r"with \(1 \| id\) in a formula"):
        sureline.fit("ill ~ .", rows)
    for formula in ("ill ~ x + (1 | id)", "ill ~ . + (1 | id)"):
        assert sureline.fit(formula, rows).coef_ == pytest.approx([1], abs=0.15)


def test_cooks_distance_is_of_the_fixed_coefficients():
    """By generalised least squares without each row, at the same variances."""
    model, X = sureline.fit(INTERCEPTS, SLEEP), np.c_[np.ones(180), SLEEP.day]
    found, y = model.summary().to_dict(), SLEEP.reaction_ms.to_numpy()
    V = found["random"][0]["sd"] ** 2 * np.equal.outer(*[SLEEP.subject.to_numpy()] * 2) + found[
        "residual_sd"
    ] ** 2 * np.eye(180)

    def fitted(kept):
        weighted = np.linalg.solve(V[kept][:, kept], X[kept]).T
        return np.linalg.solve(weighted @ X[kept], weighted @ y[kept])

    moves = [fitted(np.arange(180) != k) - fitted(slice(None)) for k in (0, 59)]
    expected = [each @ X.T @ np.linalg.solve(V, X) @ each / 2 for each in moves]
    assert list(model.residuals(SLEEP)["cooks_distance"][[0, 59]]) == pytest.approx(expected, rel=1e-6)


def test_a_number_that_also_groups_the_rows_is_held_like_any_other():
    table = SLEEP.assign(year=2000 + pd.factorize(SLEEP.subject)[0])
    model = sureline.fit("reaction_ms ~ day + year + (1 | year)", table)
    (ax,) = model.plot(table, x="day").axes
    assert all(200 < line.get_ydata().mean() < 400 for line in ax.lines if len(line.get_ydata()))
    line = np.polyfit(*ax.lines[0].get_data(), 1)
    x, y = np.asarray(ax.collections[0].get_offsets()).T
    assert np.sort(y - np.polyval(line, x)) == pytest.approx(np.sort(table.reaction_ms - model.predict(table)))
