"""What a plan remembers of an operand."""

from dataclasses import dataclass

from ._libraries import ArrayBackend
from ._matrix import Matrix
from ._types import Array, Sparse


@dataclass(slots=True)
class PlannedOperand:
    """A copy of an operand's pattern. A plan is pickled as these fields, and analysed again from them."""

    format: str
    shape: tuple[int, int]
    outer: Array
    inner: Array
    # Whether this is the pattern of a conversion, whose order is not that of the operand's own values.
    is_converted: bool
    # The operand itself, if its library may yet sort it in place.
    unsorted: Sparse | None

    @classmethod
    def of(cls, backend: ArrayBackend, operand: Sparse, matrix: Matrix) -> "PlannedOperand":
        """`matrix` was read from `operand`, and has passed its checks."""
        outer, inner = (backend.copy(array, matrix.index) for array in (matrix.outer, matrix.inner))
        unsorted = operand if backend.may_reorder(operand) else None
        return cls(matrix.format, matrix.shape, outer, inner, backend.is_converted(operand), unsorted)

    def matrix(self, backend: ArrayBackend, dtype: str) -> Matrix:
        """The pattern as a matrix without values."""
        outer, inner = backend.flat_indices(self.outer), backend.flat_indices(self.inner)
        return Matrix(self.format, self.shape, len(inner), backend.names[inner.dtype], outer, inner, None, dtype)

    def check_order(self, backend: ArrayBackend, name: str) -> None:
        """Checks that values in the operand's stored order are in the planned one."""
        if self.is_converted:
            raise ValueError(f"{name} was converted for the plan, which reorders its values; plan its CSR form")
        # A graph cannot be captured around a wait.
        if self.unsorted is None or backend.queue().is_capturing():
            return
        _, outer, inner, _ = backend.unpack(name, self.unsorted)
        if not (_are_equal(inner, self.inner) and _are_equal(outer, self.outer)):
            raise ValueError(
                f"{name} has been sorted in place since it was planned, as max() and many other methods do, so its "
                "values are in another order; call sum_duplicates() on it, and plan again"
            )


def _are_equal(left: Array, right: Array) -> bool:
    return left.shape == right.shape and bool((left == right).all())
