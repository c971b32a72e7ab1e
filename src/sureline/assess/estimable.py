"""What a model that dropped redundant terms cannot tell."""

from collections.abc import Sequence

import numpy as np

from sureline.arrays import AnyArray, Mask
from sureline.model import Model
from sureline.model.groups import null_vectors
from sureline.notes.fit import Redundant


def is_estimable(model: Model, columns: Sequence[Sequence[str]], jacobians: AnyArray) -> Mask:
    """Whether each answer, which changes these columns, is the same whichever redundant term is dropped.

    It is if its Jacobian (slots x scores) is orthogonal to the design's null vectors. In `treated * after | firm`, the
    firms' levels take in `treated`, and what is left of it is not its effect. A column that was dropped whole has no
    effect, but is taken to spoil no other's.
    """
    design, findings = model.design, model.findings
    if not findings.dropped_terms:
        return np.ones(len(columns), dtype=bool)
    gone = set(findings.dropped_terms)
    kept = {design.owners[slot] for slot, name in design.names.items() if slot and name not in gone}
    in_use = {name for term in kept for name in term.columns}
    dropped, vectors = null_vectors(design, findings.notes)
    for note in findings.notes:
        if isinstance(note, Redundant) and not note.null_vectors:  # an older file has only the names
            slots = {name: slot for slot, name in design.names.items()}
            pairs = [(slots[own], slots[each]) for own, rest in note.terms for each in (own, *rest) if each in slots]
            dropped, vectors = [own for own, _ in pairs], np.arange(design.n_slots)[:, None] == [k for _, k in pairs]
    vectors = vectors[:, [in_use.issuperset(design.owners[slot].columns) for slot in dropped]]
    by_slot = jacobians.swapaxes(1, 2)
    sizes = np.abs(by_slot) + 1e-4 * np.abs(by_slot).max(axis=2, keepdims=True)
    is_moved = np.abs(by_slot @ vectors) > 1e-6 * sizes @ np.abs(vectors)
    return np.asarray(~is_moved.any(axis=(1, 2)) & [in_use.issuperset(each) for each in columns])
