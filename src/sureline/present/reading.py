"""What was read, in words: the files, the rows, their weights and the classes."""

from sureline.families import Outcome
from sureline.formatting import format_number
from sureline.language import _, ngettext, sentences
from sureline.model import Model
from sureline.model.findings import Reading
from sureline.names import listed
from sureline.spec import WeightKind

_WEIGHTS = {
    "count": _("The weights are read as counts of rows."),
    "precision": _("The weights are read as precisions (a row's variance is in inverse proportion)."),
    "sampling": _("The weights are read as sampling weights."),
    "exposure": _("The weights are read as exposures (a row's rate times its weight is a count)."),
}


def describe_reading(reading: Reading, outcome: Outcome, weight_kind: WeightKind | None) -> list[str]:
    """The files, the rows, their weights and the classes."""
    kind, labels = outcome.family.kind, outcome.class_texts
    lines: list[str] = [_("Read {file}", file=each) for each in reading.description]
    rows = ngettext("{count:,} row used.", "{count:,} rows used.", reading.n_rows)
    if reading.n_dropped:
        gaps = listed((_("{column} in {count:,}", column=name, count=n) for name, n in reading.missing.items()), 5)
        rows = ngettext(
            "{count:,} row used; {dropped:,} left out for missing values ({gaps}).",
            "{count:,} rows used; {dropped:,} left out for missing values ({gaps}).",
            reading.n_rows,
            dropped=reading.n_dropped,
            gaps=gaps,
        )
    lines.append(sentences(rows, _weightless(outcome, weight_kind, reading.n_weightless)))
    if weight_kind:
        total = _("The total weight is {weight}.", weight=format_number(reading.weight, 6))
        lines.append(sentences(_WEIGHTS[weight_kind], total))
    if kind.trials_role == "weight":
        lines.append(
            _("{target} is read as a share of successes, and each weight as its number of trials.", target=outcome.name)
        )
    if kind.is_ordered:
        lines.append(
            _("The classes are {order}. A positive coefficient favours the higher ones.", order=" < ".join(labels))
        )
    elif outcome.family.several_scores:
        lines.append(_("Each class of {target} is compared with {label}.", target=outcome.name, label=labels[0]))
    elif labels:
        lines.append(_modelled_class(outcome))
    return lines


def _weightless(outcome: Outcome, weight_kind: WeightKind | None, count: int) -> str:
    if not count:
        return ""
    if outcome.family.kind.is_count and weight_kind:
        return _("{count:,} left out for no exposure or a weight of zero.", count=count)
    if outcome.family.kind.is_count:
        return _("{count:,} left out for no exposure and no events.", count=count)
    if outcome.family.kind.trials_role == "trials":
        return _("{count:,} left out for no trials or a weight of zero.", count=count)
    return _("{count:,} left out for a weight of zero.", count=count)


def _modelled_class(outcome: Outcome) -> str:
    other, label = outcome.class_texts
    return _(
        "The class modelled is {target} = {label}, against {other}.", target=outcome.name, label=label, other=other
    )


def class_sentences(model: Model) -> list[str]:
    """For a paper."""
    labels = model.outcome.class_texts
    if model.family.kind.is_ordered:
        return [_("The odds are of a higher class, in the order {order}.", order=" < ".join(labels))]
    return [_modelled_class(model.outcome)] if len(labels) == 2 else []


def size_sentence(model: Model) -> str:
    """For a paper."""
    reading, size = model.findings.reading, _("n = {count:,.0f}.", count=model.findings.reading.n_rows)
    weights = model.roles["weight"].name if model.weight_kind else None
    if model.weight_kind == "count":
        size = _(
            "n = {count:,.0f}, counted by {column} in {rows:,} rows.",
            count=reading.weight,
            column=weights,
            rows=reading.n_rows,
        )
    elif model.weight_kind:
        size = sentences(size, _("Weighted by {column}.", column=weights), _WEIGHTS[model.weight_kind])
    if role := model.family.kind.trials_role:
        size = sentences(
            size, _("Each row is {target} out of {trials}.", target=model.outcome.name, trials=model.roles[role].name)
        )
    dropped = _("{count:,} left out for missing values.", count=reading.n_dropped)
    return sentences(size, dropped) if reading.n_dropped else size
