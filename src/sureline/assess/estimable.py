"""What a model that dropped redundant terms cannot tell."""

from collections.abc import Sequence

import numpy as np

from sureline.arrays import AnyArray, Mask, Matrix
from sureline.design.design import Design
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
        if isinstance(note, Redundant) and not note.null_vectors:
            dropped, vectors = _slots_in_doubt(design, note)
    vectors = vectors[:, [in_use.issuperset(design.owners[slot].columns) for slot in dropped]]
    by_slot = jacobians.swapaxes(1, 2)
    sizes = np.abs(by_slot) + 1e-4 * np.abs(by_slot).max(axis=2, keepdims=True)
    is_moved = np.abs(by_slot @ vectors) > 1e-6 * sizes @ np.abs(vectors)
    return np.asarray(~is_moved.any(axis=(1, 2)) & [in_use.issuperset(each) for each in columns])


def _slots_in_doubt(design: Design, note: Redundant) -> tuple[list[int], Matrix]:
    """Files before format 3 name what a term follows from but not how, so each name stands as a null vector.

    A term that follows from its own columns, as I(a + b) does from a and b, still does when they change.
    """
    slots = {name: slot for slot, name in design.names.items() if slot}
    pairs = []
    for name, sources in note.terms:
        own = set(design.owners[slots[name]].columns)
        if not all(each in slots and own.issuperset(design.owners[slots[each]].columns) for each in sources):
            pairs += [(slots[name], slots[each]) for each in (name, *sources) if each in slots]
    return [dropped for dropped, _ in pairs], np.equal.outer(range(design.n_slots), [k for _, k in pairs]) * 1.0
