"""What SciPy and CuPy have in common."""

import copy
import functools
from types import ModuleType
from typing import Any

import numpy as np

from .._types import NAMES, Array, Scalar, Sparse
from .base import ArrayBackend, not_a_matrix, not_dense, not_sparse


@functools.cache
def _canonical_state(kind: type) -> dict[str, Any]:
    """What a canonical CSR matrix of this class holds besides its arrays and shape."""
    matrix = kind((1, 1))
    matrix.has_canonical_format = True
    return {key: value for key, value in vars(matrix).items() if key not in ("indptr", "indices", "data", "_shape")}


class NumPyLike(ArrayBackend):
    dtypes = {name: np.dtype(name) for name in NAMES if name != "bfloat16"}
    names = {dtype: name for name, dtype in dtypes.items()}
    # The library's `numpy` and `scipy.sparse`.
    arrays: ModuleType
    sparse: ModuleType

    def unpack(self, name: str, matrix: Sparse) -> tuple[str, Array, Array, Array]:
        if not self.is_sparse(matrix):
            raise not_sparse(name)
        if len(matrix.shape) != 2:
            raise not_a_matrix(name, matrix.shape)
        form = matrix.format
        if form == "csr" or form == "csc":
            indices, values = matrix.indices, matrix.data
            # There may be unused room after the last entry.
            return form, matrix.indptr, indices, values[: indices.size] if values.size > indices.size else values
        if form == "coo":
            return form, matrix.row, matrix.col, matrix.data
        if form == "dia":
            # The conversion drops stored zeros, so it is given the values' positions, counted from 1.
            positions = self.arrays.arange(1.0, matrix.data.size + 1).reshape(matrix.data.shape)
            located = type(matrix)((positions, matrix.offsets), shape=matrix.shape).tocsr()
            return "csr", located.indptr, located.indices, matrix.data.ravel()[located.data.astype("int64") - 1]
        if form == "bsr":
            # The conversion trusts the indices, and the check may replace the arrays.
            matrix = copy.copy(matrix)
            try:
                matrix.check_format(full_check=True)
            except ValueError as error:
                raise ValueError(f"{name}: {error}") from None
        return self.unpack(name, matrix.tocsr())

    def pack(self, kind: Any, shape: tuple[int, int], offsets: Array, columns: Array, values: Array) -> Sparse:
        # The constructors read the arrays, which takes longer than a small product and waits for a GPU.
        matrix = kind.__new__(kind)
        matrix.__dict__.update(_canonical_state(kind), indptr=offsets, indices=columns, data=values, _shape=shape)
        return matrix

    def result_kind(self, operand: Sparse | Array) -> Any:
        # Old versions of CuPy have no sparse arrays, and SciPy means to drop its sparse matrices.
        is_array = isinstance(operand, (self.arrays.ndarray, getattr(self.sparse, "sparray", ())))
        return self.sparse.csr_array if is_array else self.sparse.csr_matrix

    def is_result(self, matrix: Sparse) -> bool:
        return matrix.format == "csr"

    def is_converted(self, matrix: Sparse) -> bool:
        return matrix.format not in ("csr", "csc", "coo")

    def may_reorder(self, matrix: Sparse) -> bool:
        return not self.is_converted(matrix) and not matrix.has_canonical_format

    def vector_as_matrix(self, vector: Sparse, axis: int) -> Sparse:
        return vector.tocoo().reshape((vector.shape[0], 1) if axis == 0 else (1, vector.shape[0]))

    def matrix_as_vector(self, result: Sparse, axis: int) -> Sparse:
        return self.sparse.coo_array(result).reshape((result.shape[axis],)).tocsr()

    def is_sparse(self, operand: Sparse | Array) -> bool:
        return not isinstance(operand, self.arrays.ndarray)

    def number(self, name: str, array: Array) -> Scalar:
        return array.dtype.type(array.item())

    def check_dense(self, name: str, array: Array) -> Array:
        if not isinstance(array, self.arrays.ndarray):
            raise not_dense(name)
        return array if type(array) is self.arrays.ndarray else self.arrays.asarray(array)

    def strided(self, array: Array) -> tuple[Array, tuple[int, ...]]:
        size, (down, across) = array.itemsize, array.strides
        if down % size or across % size or self.address(array) % size:
            array = array.copy()
            down, across = array.strides
        return array, (down // size, across // size)

    def copy(self, array: Array, dtype: str) -> Array:
        return array.astype(self.dtypes[dtype])

    def name_of(self, dtype: Any) -> str | None:
        return self.names.get(dtype) or (None if dtype.isnative else self.names.get(dtype.newbyteorder()))

    def storable(self, dtype: str) -> str:
        return "float32" if dtype == "float16" else dtype
