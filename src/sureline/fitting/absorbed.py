"""What can go with `y ~ x | firm`, and what cannot."""

from collections.abc import Sequence

from sureline.design.terms import Term
from sureline.doors import option
from sureline.errors import SurelineError
from sureline.families import FAMILIES, Family
from sureline.formula.tree import Formula, column
from sureline.names import name_key
from sureline.policy import POLICY
from sureline.spec import Spec


def check_absorbed(spec: Spec, formula: Formula, family: Family | None = None) -> None:
    """Before the rows are read, and again once they have settled the family."""
    if formula.absorbed is None:
        return
    name = column(formula.absorbed).text()
    as_term = f"Where each level has many rows, write + C({name}) in place of | {name}"
    family = family or FAMILIES.get(spec.family or "")
    if spec.learner == "perceptron":
        raise SurelineError(f"A perceptron cannot absorb levels. Write + C({name}) in place of | {name}.")
    if family is not None and not family.can_absorb:
        cause = (
            "its dispersion, and so every standard error, would be biased"
            if family.is_log_linear
            else "the errors of the levels would bias the other coefficients, however many levels there are"
        )
        other = "poisson" if family.is_log_linear else "linear"
        raise SurelineError(
            f"Only least squares and Poisson models can absorb the levels after |. In {family.model} models with few "
            f"rows to a level, {cause} (the incidental parameter problem). {as_term}. Otherwise use "
            f"{option('model', other)} with {option('cluster', formula.absorbed)}."
        )
    if spec.learner == "curve" or formula.curves:
        raise SurelineError(f"A curve cannot go with absorbed levels. Use poly(x, 3) for it. {as_term}.")
    asked = {"alpha": spec.alpha != 0, "firth": spec.firth is True, "inference": spec.inference == "profile"}
    for keyword in filter(asked.__getitem__, asked):
        raise SurelineError(f"{option(keyword, getattr(spec, keyword))} cannot go with | {name}. Omit it. {as_term}.")
    if name_key(formula.absorbed) in map(name_key, spec.reference):
        raise SurelineError(f"Absorbed levels are compared with no reference. Omit {option('reference')} for {name}.")


def check_absorbed_size(terms: Sequence[Term]) -> None:
    """A fit holds each level's mean of every other term."""
    width = 1 + sum(term.size for term in terms if not term.absorbed)
    for term in terms:
        if term.absorbed and term.size * width > POLICY.most_level_cells:
            raise SurelineError(
                f"{term.name!r} has {term.size:,} levels and the model has {width:,} other terms, but their product "
                f"is limited to {POLICY.most_level_cells:,}. Use fewer terms, or absorb a column with fewer levels."
            )
