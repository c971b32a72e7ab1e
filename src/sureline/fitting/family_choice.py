"""Which family a target gets."""

from sureline.doors import option
from sureline.errors import SurelineError
from sureline.families import FAMILIES, Family
from sureline.fitting.weights import weights_are_trials
from sureline.formula.tree import CONDITIONS, Node, call, column
from sureline.language import _
from sureline.sources.measurements import common_unit
from sureline.spec import Spec
from sureline.table.survey import Dataset

MOST_CLASSES_WITH_A_UNIT = 10


def choose_family(data: Dataset, spec: Spec, target: Node) -> Family:
    if "trials" in data.table.roles:
        return FAMILIES["binomial"]
    if spec.family not in (None, "logistic"):
        return FAMILIES[str(spec.family)]
    is_labelled = data.table.target.kind == "category" or spec.positive is not None or spec.learner == "perceptron"
    if not is_labelled and weights_are_trials(data, spec):
        return FAMILIES["proportion"]
    is_plain = target.op == "column" or (target.op == "I" and target.args[0].op in CONDITIONS)
    is_class = spec.family or is_labelled or (data.classes.distinct == 2 and is_plain)
    if spec.family is None and spec.positive is None:
        _check_not_measured(data)
    return FAMILIES["logistic" if is_class else "linear"]


def _check_not_measured(data: Dataset) -> None:
    """A data frame's 4.2 mm, 11.5 mm and so on are text, but not classes."""
    labels, name = list(data.classes.counts or ()), data.table.target.name
    if data.table.target.kind == "category" and len(labels) > MOST_CLASSES_WITH_A_UNIT and common_unit(labels):
        raise SurelineError(
            _(
                "The target {target!r} holds measurements as text, such as {text!r}. To fit them as numbers, write "
                "{term} in a formula. If they are classes, give {option}.",
                target=name,
                text=labels[0],
                term=call("I", column(name)).text(),
                option=option("model", "logistic"),
            )
        )
