"""What SciPy and CuPy have in common."""

import copy
import functools
from types import ModuleType
from typing import Any

import numpy as np

from .._types import NAMES, Array, Sparse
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
        if isinstance(matrix, self.arrays.ndarray):
            raise not_sparse(name)
        if len(matrix.shape) != 2:
            raise not_a_matrix(name, matrix.shape)
        form = matrix.format
        if form == "csr" or form == "csc":
            return form, matrix.indptr, matrix.indices, matrix.data
        if form == "coo":
            return form, matrix.row, matrix.col, matrix.data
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
        return self.sparse.csr_matrix if isinstance(operand, self.sparse.spmatrix) else self.sparse.csr_array

    def is_result(self, matrix: Sparse) -> bool:
        return matrix.format == "csr"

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
