"""What was read, in words: the files, the rows, their weights and the classes."""

from sureline.families import Outcome
from sureline.formatting import format_number
from sureline.model.findings import Reading
from sureline.names import counted, listed
from sureline.spec import WeightKind
from sureline.table.labels import label_text

_WEIGHTS = {
    "count": "read as counts of rows",
    "precision": "read as precisions (a row's variance is in inverse proportion)",
    "sampling": "read as sampling weights",
    "exposure": "read as exposures (a row's rate times its weight is a count)",
}


def describe_reading(reading: Reading, outcome: Outcome, weight_kind: WeightKind | None) -> list[str]:
    rows = f"{counted(reading.n_rows, 'row')} used"
    if weight_kind:
        rows += f", with a total weight of {format_number(reading.weight, 6)}, {_WEIGHTS[weight_kind]}"
    if reading.n_dropped:
        gaps = listed((f"{name} in {count:,}" for name, count in reading.missing.items()), 5)
        rows += f"; {reading.n_dropped:,} left out for missing values ({gaps})"
    if reading.n_weightless:
        cause = "no trials or a weight of zero" if outcome.family.kind.trials_role == "trials" else "a weight of zero"
        if outcome.family.kind.is_count:
            cause = "no exposure or a weight of zero" if weight_kind else "no exposure and no events"
        rows += f"; {reading.n_weightless:,} left out for {cause}"
    lines = [*(f"Read {line}" for line in reading.description), f"{rows}."]
    if outcome.family.kind.trials_role == "weight":
        lines.append(f"{outcome.name} is read as a share of successes, and each weight as its number of trials.")
    if outcome.family.several_scores:
        labels = outcome.class_texts
        if outcome.family.kind.is_ordered:
            lines.append(f"The classes are {' < '.join(labels)}. A positive coefficient favours the higher ones.")
        else:
            lines.append(f"Each class of {outcome.name} is compared with {labels[0]}.")
    elif outcome.classes is not None:
        other, modelled = map(label_text, outcome.classes)
        lines.append(f"The class modelled is {outcome.name} = {modelled}, against {other}.")
    return lines
