"""1-D sparse arrays, which enter a formula as matrices of one row or column."""

from ._libraries import ArrayBackend, check_backend
from ._types import Sparse

# The axis of a matrix along which a vector runs.
COLUMN = 0
ROW = 1


def is_vector(operand: object) -> bool:
    return getattr(operand, "ndim", None) == 1


def as_matrix(backend: ArrayBackend, name: str, operand: Sparse, axis: int) -> Sparse:
    """A 1-D sparse operand as a column or a row. Anything else is left for `read` to take or refuse."""
    if not is_vector(operand):
        return operand
    check_backend(backend, "A", name, operand)
    return backend.vector_as_matrix(operand, axis) if backend.is_sparse(operand) else operand


def result_axis(a: Sparse, b: Sparse) -> int | None:
    """The axis along which ``a @ b`` runs, unless both are matrices. That of two vectors is a row of one element."""
    return ROW if is_vector(a) else COLUMN if is_vector(b) else None
