"""A front door needs nothing but the jobs, and gets the command line's numbers."""

import polars as pl
import pytest
from samples import PENGUINS

import sureline
from sureline import jobs
from sureline.doors import through
from sureline.errors import SurelineError
from sureline.spec import Spec

FILES = jobs.Files([PENGUINS])
FORMULA = "body_mass_g ~ flipper_length_mm + species"


@pytest.fixture
def model(cli):
    assert cli("fit", PENGUINS, "-f", FORMULA, "--save", "m.json").status == 0
    return jobs.draft(FILES, Spec.of(formula=FORMULA)).model


def test_each_answer_is_the_commands(cli, model):
    smaller = jobs.draft(FILES, Spec.of(formula="body_mass_g ~ flipper_length_mm")).model
    jobs.save(smaller, "smaller.json")
    for answer, words in [
        (jobs.summary(model), ["show", "m.json"]),
        (jobs.evaluate(model, FILES), ["evaluate", "m.json", PENGUINS]),
        (jobs.averages(model, FILES), ["effects", "m.json", PENGUINS]),
        (jobs.averages(model, FILES, by=["species"]), ["effects", "m.json", PENGUINS, "--by", "species"]),
        (jobs.invert(model, [5000], {"species": "Gentoo"}), ["invert", "m.json", 5000, "--at", "species=Gentoo"]),
        (jobs.compare([smaller, model]), ["compare", "smaller.json", "m.json"]),
    ]:
        assert answer.to_dict() == cli(*words, "--json").json
        with through("command"):
            assert f"{answer}\n" == cli(*words).out


def test_rows_in_memory_give_what_their_file_does(model):
    frame = sureline.read_table(PENGUINS)
    assert jobs.evaluate(model, jobs.InMemory(frame)).scores == jobs.evaluate(model, FILES).scores
    with jobs.predictions(model, FILES) as (tally, frames):
        assert pl.concat(frames)["prediction"].count() == tally.n_predicted == 342


def test_a_saved_model_is_drawn_and_reported_over_its_rows(model, tmp_path):
    with jobs.reopened(jobs.load("m.json"), FILES) as fit:
        fit.write(jobs.Outputs(plot=tmp_path / "p.svg", report=tmp_path / "r.html"))
    assert "<svg" in (tmp_path / "p.svg").read_text(encoding="utf-8")
    assert "cross-validated" in (tmp_path / "r.html").read_text(encoding="utf-8")


@pytest.mark.parametrize("asked", [{"interval": "observation"}, {"level": 0.9}])
def test_an_interval_that_a_model_lacks_is_refused_only_if_it_is_asked_for(asked, tmp_path):
    lasso = jobs.draft(FILES, Spec.of(formula=FORMULA, alpha=1.0, l1_ratio=1.0)).model
    assert "Predicted 342" in jobs.predict(lasso, FILES, tmp_path / "p.csv")[-1]
    with pytest.raises(SurelineError, match="no intervals"):
        jobs.predict(lasso, FILES, tmp_path / "p.csv", **asked)
