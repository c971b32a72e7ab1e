"""The commands. Each names its options in `jobs/options.py`, and hands them to a job."""

from pathlib import Path
from typing import TYPE_CHECKING, Any

from sureline import jobs
from sureline.cli.parsing import Group, Reply
from sureline.errors import SurelineError
from sureline.language import _
from sureline.names import decoded
from sureline.spec import FIT_OPTIONS, Spec

if TYPE_CHECKING:
    from sureline.jobs import Files

sureline = Group(
    "sureline",
    _("Fit lines, curves and decision boundaries to a table."),
    """
    sureline app
    sureline fit penguins.csv -y sex -x body_mass_g --save sex.json --plot sex.png
    sureline predict sex.json new_birds.xlsx -o predictions.xlsx
    sureline evaluate sex.json next_year.csv
    sureline replay penguins.csv -y sex -x body_mass_g -o replay.html
    """,
)


@sureline.job(
    _("Open a page in the browser, to fit a table without typing."),
    _("Serve a page on this computer alone, until Ctrl-C. FILE is a table or a saved model to start with."),
    "file port no_browser",
    """
    sureline app
    sureline app penguins.csv --port 8000 --no-browser
    """,
)
def app(no_browser: bool, file: str | None = None, port: int = 0) -> Reply:
    from sureline.web.server import serve

    def announce(address: str) -> None:
        print(_("sureline is at {address} (Ctrl-C stops it)", address=address), flush=True)

    serve(announce, file, port, browser=not no_browser)
    return Reply()


@sureline.job(
    _("Fit a model to a table, and print its summary."),
    _("Fit a model to DATA: CSV, text, Excel, Parquet, SPSS, Stata or SAS files, a folder, or - for standard input."),
    f"data target model {' '.join(FIT_OPTIONS)} categorical save plot plot_x report "
    "table standard_errors fold json scheduler",
    """
    sureline fit penguins.csv -y sex -x body_mass_g --save sex.json
    sureline fit penguins.csv -y sex -x body_mass_g --model curve --plot sex.png
    sureline fit penguins.csv -f "log(body_mass_g) ~ species * sex" --reference sex=male
    sureline fit births.xlsx -f "low ~ age + race + smoke" --table odds.docx
    sureline fit ships.csv -f "incidents ~ type + offset(log(months))" --model poisson
    sureline fit standards.xlsx -f "density = logistic4(conc)" --plot curve.png
    sureline fit survey.xlsx -y weight --categorical site --report survey.html
    sureline fit logs/ -y failed --json
    """,
)
def fit(data: "Files", model: str = "auto", **given: Any) -> Reply:
    if (data.target is None) != ("formula" in given):
        raise SurelineError(_("Give either -y, the column to predict, or -f, a formula."))
    spec = Spec.of(model, **{name: given.pop(name) for name in FIT_OPTIONS.keys() & given})
    outputs = jobs.Outputs(**given)
    with jobs.fitted(data, spec) as done:
        done.write(outputs)
    slow = _("The perceptron's rule visits the rows one after another, so a cluster gives it room but no speed.")
    is_slow = data.scheduler is not None and spec.learner == "perceptron"
    return Reply(jobs.summary(done.model), done.model.findings.notes, [slow] * is_slow)


@sureline.job(
    _("Add new rows to a saved model, without the old ones."),
    _("Add the rows of DATA to a saved model. Least squares is exact, and other straight models are approximate."),
    "model_file data save json",
    """
    sureline update mass.json march.csv --save mass_to_march.json
    sureline update mass.json april.csv --save mass.json
    """,
)
def update(model_file: str, data: "Files", save: Path | None = None) -> Reply:
    model = jobs.update(jobs.load(model_file), data)
    jobs.Fit(model).write(jobs.Outputs(save))
    remarks = [] if save else [_("Nothing was saved. Add --save to keep the updated model.")]
    return Reply(jobs.summary(model), model.findings.notes, remarks)


@sureline.job(
    _("Add a saved model's predictions to a table."),
    _("Write DATA's columns, then prediction, probability, lower, upper and note: one row for each row."),
    "model_file data output interval level threshold where",
    """
    sureline predict sex.json new_birds.csv
    sureline predict sex.json new_birds.xlsx -o predictions.xlsx
    sureline predict mass.json new_birds.csv --interval observation --level 0.9
    """,
)
def predict(model_file: str, data: "Files", output: Path | None = None, **given: Any) -> Reply:
    return Reply(remarks=jobs.predict(jobs.load(model_file), data, output, **given))


@sureline.job(
    _("Score a saved model on rows whose target is known."),
    _("Score a saved model on the rows of DATA, beside a model with no features."),
    "model_file data threshold where json",
    """
    sureline evaluate sex.json next_year.csv
    sureline evaluate sex.json held_out/ --json
    sureline evaluate buyers.json next_year.csv --threshold 0.1
    """,
)
def evaluate(model_file: str, data: "Files", **given: Any) -> Reply:
    return Reply(jobs.evaluate(jobs.load(model_file), data, **given))


@sureline.job(
    _("Add each row's residual and influence to a table."),
    _("Write DATA's columns, then fitted, residual, standardised, leverage and cooks_distance: one row for each row."),
    "model_file data output where",
    """
    sureline residuals mass.json penguins.csv -o residuals.xlsx
    """,
)
def residuals(model_file: str, data: "Files", output: Path | None = None, **given: Any) -> Reply:
    return Reply(remarks=jobs.write_residuals(jobs.load(model_file), data, output, **given))


@sureline.job(
    _("Give average effects or adjusted means."),
    _("Give each feature's effect on the mean or the probability, averaged over the rows of DATA."),
    "model_file data by differences versus within at adjust ratios where level table json",
    """
    sureline effects low.json births.xlsx
    sureline effects low.json births.xlsx --by race
    sureline effects low.json births.xlsx --by race --differences --table race.docx
    sureline effects low.json births.xlsx --by race --versus white --ratios --adjust dunnett
    sureline effects growth.json chicks.csv --by diet --versus 1 --within day=7,14,21
    """,
)
def effects(model_file: str, data: "Files", **given: Any) -> Reply:
    given = {name: value for name, value in given.items() if value is not False}
    if "by" not in given and (others := given.keys() - {"at", "where", "level"}):
        raise SurelineError(_("--{option} compares the levels of a column. Name it with --by.", option=min(others)))
    answer = jobs.averages(jobs.load(model_file), data, **given)
    return Reply(answer, answer.found.notes)


@sureline.job(
    _("Find the dose or the concentration that gives a value."),
    _("Find where a model's mean or probability equals each VALUE, in the feature's own units."),
    "model_file values kind at level json",
    """
    sureline invert calibration.json 0.31 0.58 --kind observation
    sureline invert deaths.json 50% 90% --at sex=male
    """,
    ignore_unknown_options=True,  # a negative value looks like one
)
def invert(model_file: str, values: tuple[str, ...], **given: Any) -> Reply:
    answer = jobs.invert(jobs.load(model_file), list(map(decoded, values)), typed=True, **given)
    return Reply(answer, answer.notes)


@sureline.job(
    _("Estimate a half-life, a ratio or other arithmetic of terms."),
    _("Work out each EXPRESSION from a saved model's terms, with its standard error and interval."),
    "model_file expressions level json",
    """
    sureline estimate decay.json "log(2) / rate"
    sureline estimate drugs.json "ec50[A] / ec50[B]" "top[A] - top[B]"
    """,
    ignore_unknown_options=True,  # -a / b looks like one
)
def estimate(model_file: str, expressions: tuple[str, ...], **given: Any) -> Reply:
    answer = jobs.estimate(jobs.load(model_file), list(map(decoded, expressions)), **given)
    return Reply(answer, answer.notes)


@sureline.job(
    _("Set saved models side by side, and test nested ones."),
    _("Compare saved models. Each is tested against the one before it, if one holds the other on the same rows."),
    "model_files table standard_errors fold json",
    """
    sureline compare crude.json adjusted.json
    sureline compare crude.json adjusted.json --table models.docx
    sureline compare men.json women.json --standard-errors --fold state
    """,
)
def compare(model_files: tuple[str, ...], **style: Any) -> Reply:
    answer = jobs.compare(model_files, **style)
    return Reply(answer, answer.notes)


@sureline.job(
    _("Print the summary of a saved model."),
    _("Print the summary of a saved model."),
    "model_file levels table standard_errors fold json",
    """
    sureline show sex.json
    sureline show sex.json --json
    sureline show sleep.json --levels
    sureline show sex.json --table sex.docx
    """,
)
def show(model_file: str, levels: bool = False) -> Reply:
    return Reply((jobs.random_effects if levels else jobs.summary)(jobs.load(model_file)))


@sureline.job(
    _("Watch the textbook learner fit your table."),
    _(
        "Train the textbook learner on DATA, and write every step as a page or a GIF. The line and the curve take one "
        "feature, the sigmoid one or two, and the perceptron two."
    ),
    "data target features model weights positive rate raw coordinatewise steps film",
    """
    sureline replay penguins.csv -y sex -x body_mass_g -o sigmoid.html
    sureline replay penguins.csv -y body_mass_g -x flipper_length_mm --rate 1.1 -o diverging.gif
    sureline replay people.csv -y weight -x height --raw --coordinatewise -o valley.html
    sureline replay penguins.csv -y species --positive Gentoo --model perceptron \\
        -x bill_depth_mm -x body_mass_g -o perceptron.html
    """,
)
def replay(data: "Files", film: Path | None = None, model: str = "auto", **given: Any) -> Reply:
    if data.target is None or film is None:
        raise SurelineError(_("Give -y, the column to predict, and -o, the file to write."))
    spec = Spec.of(model, **{name: given.pop(name) for name in FIT_OPTIONS.keys() & given})
    lesson = jobs.replay(data, spec, film, **given)
    return Reply(f"{lesson.method}\n{lesson.ending}")
