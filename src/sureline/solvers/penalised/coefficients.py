"""The coefficients that bear a penalty, where a row has several scores.

Each of many classes gets its own, the reference too, as in glmnet: so the choice of the reference changes no
prediction. The family sees only their differences from the reference's. Any other layout is penalised as it stands.
"""

import numpy as np

from sureline.arrays import AnyArray, Matrix
from sureline.design.layout import Layout


def own_layout(layout: Layout) -> Layout:
    return layout if layout.copies == 1 else Layout(layout.n_slots, layout.n_scores + 1)


def to_family(layout: Layout, own: AnyArray) -> AnyArray:
    if layout.copies == 1:
        return own
    by_class = own.reshape(-1, layout.n_slots)
    return np.asarray(by_class[1:] - by_class[0]).ravel()


def from_family(layout: Layout, derivatives: AnyArray) -> AnyArray:
    """The transpose of `to_family`, along the first axis."""
    if layout.copies == 1:
        return derivatives
    by_class = derivatives.reshape(layout.copies, layout.n_slots, *derivatives.shape[1:])
    return np.concatenate([-by_class.sum(axis=0), derivatives])


def own_hessian(layout: Layout, hessian: Matrix) -> Matrix:
    return np.ascontiguousarray(from_family(layout, from_family(layout, hessian).T))
