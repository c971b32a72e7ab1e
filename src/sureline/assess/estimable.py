"""What a model that dropped redundant terms cannot tell."""

import numpy as np

from sureline.arrays import AnyArray
from sureline.model import Model
from sureline.notes.fit import Redundant


def estimated_slots(model: Model) -> AnyArray:
    """1 for a slot whose coefficient was estimated, else 0."""
    dropped = set(model.findings.dropped_terms)
    slots = [slot for slot, name in model.design.names.items() if name not in dropped]
    marks = np.zeros(model.design.n_slots)
    marks[slots] = 1
    marks[model.design.n_narrow if model.design.absorbed else len(marks) :] = 1
    return marks


def entangled_columns(model: Model) -> set[str]:
    """Those whose effect would depend on which of some redundant terms happened to be dropped.

    In `treated * after | firm`, the firms' levels take in `treated`, and what is left of it is not its effect.
    A column that was dropped whole has none, but spoils no other's. Nor does a term that follows from its own
    columns, as I(a + b) does from a and b, since it still does when they change.
    """
    redundant = [each for note in model.findings.notes if isinstance(note, Redundant) for each in note.terms]
    if not redundant:
        return set()
    design, dropped = model.design, set(model.findings.dropped_terms)
    columns = {name: set(design.owners[slot].columns) for slot, name in design.names.items() if slot}
    in_use = {column for name, own in columns.items() if name not in dropped for column in own}
    columns |= {design.absorbed.name: set(design.absorbed.columns)} if design.absorbed else {}
    found = {column for name in dropped for column in columns.get(name, ())} - in_use
    for name, sources in redundant:
        own, others = columns.get(name, set()), {column for each in sources for column in columns.get(each, ())}
        if own <= in_use and not others <= own:
            found |= own | others
    return found
