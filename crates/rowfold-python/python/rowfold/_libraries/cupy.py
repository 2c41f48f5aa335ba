"""CuPy's sparse matrices and arrays."""

from operator import attrgetter
from typing import Any

import cupy
import cupyx.scipy.sparse
from numpy.lib import NumpyVersion

from .._types import INT32_MAX, INTEGERS, Array, Sparse
from .numpy_like import NumPyLike

# Handles up to this stand for default streams, which for one of them is another in each thread. The legacy default
# stream runs in order with all of them.
_LAST_DEFAULT_STREAM = 2
# Earlier versions read every sparse matrix's indices as int32.
_TAKES_INT64 = NumpyVersion(cupy.__version__) >= "14.1.0"


class CuPy(NumPyLike):
    arrays = cupy
    sparse = cupyx.scipy.sparse
    count_type = "float64"

    def __init__(self, ordinal: int) -> None:
        super().__init__("CuPy", f"{'hip' if cupy.cuda.runtime.is_hip else 'cuda'}:{ordinal}")
        self.ordinal = ordinal
        self.address = attrgetter("data.ptr")

    @staticmethod
    def owns(operand: object) -> bool:
        return isinstance(operand, cupy.ndarray) or cupyx.scipy.sparse.issparse(operand)

    @staticmethod
    def ordinal_of(operand: Sparse | Array) -> int:
        array = operand if isinstance(operand, cupy.ndarray) else operand.data
        return _current_device(array)

    def pack(self, kind: Any, shape: tuple[int, int], offsets: Array, columns: Array, values: Array) -> Sparse:
        if not _TAKES_INT64 and max(*shape, values.size) > INT32_MAX:
            size = f"{shape[0]}×{shape[1]} with {values.size} entries"
            raise ValueError(f"the result is {size}, which needs 64-bit indices, and so CuPy 14.1 or later")
        return super().pack(kind, shape, offsets, columns, values)

    def result_kind(self, operand: Sparse | Array) -> Any:
        # Older versions have no `csr_array`.
        return self.sparse.csr_matrix if isinstance(operand, cupy.ndarray) else super().result_kind(operand)

    def flat(self, array: Array) -> Array:
        memory = array.data
        # This is the backend of the current device, so the driver need not be asked again.
        if memory.device_id != self.ordinal:
            _current_device(array)
        return array if array.flags.c_contiguous and not memory.ptr % array.itemsize else array.copy()

    flat_indices = flat

    def empty(self, length: int, dtype: str) -> Array:
        return cupy.ndarray((length,), self.dtypes[dtype])

    def storable(self, dtype: str) -> str:
        if dtype in INTEGERS:
            raise TypeError(f"the result would hold {dtype}, which CuPy's sparse matrices cannot; convert to floats")
        return super().storable(dtype)

    def stream(self) -> tuple[int, Any]:
        stream = cupy.cuda.get_current_stream()
        return (stream.ptr, stream) if stream.ptr > _LAST_DEFAULT_STREAM else (0, cupy.cuda.Stream.null)

    def order(self, first: tuple[int, Any], then: tuple[int, Any]) -> None:
        event = cupy.cuda.Event(disable_timing=True)
        event.record(first[1])
        then[1].wait_event(event)

    def release_cache(self) -> None:
        cupy.get_default_memory_pool().free_all_blocks()


def _current_device(array: Array) -> int:
    """The current device, which as for CuPy's own functions must be the array's. An empty array is on any."""
    current, own = cupy.cuda.get_device_id(), array.data.device_id
    if own != current and array.size:
        raise ValueError(f"an operand is on device {own}, but CuPy's current device is {current}")
    return current
