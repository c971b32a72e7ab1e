"""Sparse matrices, and arrays with too many columns to describe one by one."""

from typing import Any

import numpy as np

from sureline.errors import SurelineError
from sureline.policy import POLICY
from sureline.sources.frames import is_instance
from sureline.table.sparse import SparseNumbers


def is_sparse(X: Any) -> bool:
    return not isinstance(X, np.ndarray) and is_instance(X, "scipy.sparse", "sparray", "spmatrix")


def sparse_numbers(X: Any) -> SparseNumbers:
    """CSR of float64 is used as it stands, and the user's matrix is never changed."""
    from scipy import sparse

    if X.ndim != 2 or X.shape[1] == 0:
        raise SurelineError(f"X must have rows and columns, but its shape is {X.shape}. Reshape your data.")
    if X.dtype.kind == "c":
        raise SurelineError("Complex data not supported: take the real part or the modulus of X.")
    check_width(X.shape[1])
    matrix = sparse.csr_array(X, dtype=np.float64)
    if not matrix.has_canonical_format:
        matrix = matrix.copy()
        matrix.sum_duplicates()
    return SparseNumbers(matrix)


def check_width(n_columns: int) -> None:
    if n_columns > POLICY.most_penalised_terms:
        raise SurelineError(
            f"X has {n_columns:,} columns, and the limit is {POLICY.most_penalised_terms:,}. Leave out the rarest, or "
            "hash them into fewer."
        )
