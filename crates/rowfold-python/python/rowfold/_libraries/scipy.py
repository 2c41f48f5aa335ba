"""SciPy's sparse matrices and NumPy's arrays."""

from typing import Any

import numpy as np
import scipy.sparse

from .. import _native
from .._types import Array, Sparse
from .numpy_like import NumPyLike

# From this size Rowfold's allocator reuses blocks, where NumPy's has the system clear new pages for each result.
_REUSED_FROM = 1 << 20


class SciPy(NumPyLike):
    arrays = np
    sparse = scipy.sparse

    def __init__(self) -> None:
        super().__init__("SciPy or NumPy", "cpu")
        self.address = _native.address

    def unpack(self, name: str, matrix: Sparse) -> tuple[str, Array, Array, Array]:
        form, offsets, indices, values = parts = NumPyLike.unpack(self, name, matrix)
        # SciPy allows indices and values to run on past the last offset, as unused room.
        if form != "coo" and offsets.size and 0 <= (end := offsets.item(-1)) < indices.size == values.size:
            return form, offsets, indices[: int(end)], values[: int(end)]
        return parts

    def flat(self, array: Array) -> Array:
        flags = array.flags
        return array if flags.c_contiguous and flags.aligned else array.copy()

    flat_indices = flat

    def empty(self, length: int, dtype: str) -> Array:
        element = self.dtypes[dtype]
        if length * element.itemsize < _REUSED_FROM:
            return np.empty(length, element)
        if length * element.itemsize >= 2**63:
            raise MemoryError(f"out of memory on cpu: could not allocate {length * element.itemsize} bytes")
        # NumPy's annotations list only the standard library's buffers.
        block: Any = _native.Block(length, element.itemsize)
        return np.ndarray((length,), element, block)

    def start_writing(self, array: Array) -> None:
        if not array.flags.writeable:
            raise ValueError("out is read-only")
