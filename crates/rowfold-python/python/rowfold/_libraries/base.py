"""What Rowfold needs of an array library."""

import contextlib
import ctypes
import sys
from abc import ABC, abstractmethod
from collections.abc import Callable
from pathlib import Path
from typing import Any, ClassVar

from .. import _native
from .._types import Array, Scalar, Sparse


class ArrayBackend(ABC):
    """An array library on one device. There is one object for each. Rust calls `address` and `empty`."""

    # Its types, by name and the other way round.
    dtypes: ClassVar[dict[str, Any]]
    names: ClassVar[dict[Any, str]]
    # The type in which its sparse matrices hold counts.
    count_type = "int64"
    # The address of an array's first element.
    address: Callable[[Array], int]

    def __init__(self, library: str, device: str) -> None:
        self.name = f"{library} on {device}"
        self.is_gpu = device != "cpu"
        if device.startswith("cuda"):
            _load_nvrtc()
        self.device = _native.Device(device)

    @abstractmethod
    def unpack(self, name: str, matrix: Sparse) -> tuple[str, Array, Array, Array]:
        """A sparse matrix as "csr" or "csc" with offsets and indices, or "coo" with rows and columns; and values."""

    @abstractmethod
    def pack(self, kind: Any, shape: tuple[int, int], offsets: Array, columns: Array, values: Array) -> Sparse:
        """Wraps canonical CSR arrays, with no copy, check or wait, as the `kind` that `result_kind` gave."""

    @abstractmethod
    def result_kind(self, operand: Sparse | Array) -> Any:
        """The kind of sparse result that a first operand calls for."""

    @abstractmethod
    def is_result(self, matrix: Sparse) -> bool:
        """Whether a sparse matrix is in a format that `pack` makes."""

    @abstractmethod
    def is_converted(self, matrix: Sparse) -> bool:
        """Whether `unpack` gives a sparse matrix's values in another order than it stores them."""

    @abstractmethod
    def may_reorder(self, matrix: Sparse) -> bool:
        """Whether the library may sort a well-formed sparse matrix in place, during calls that only read it."""

    @abstractmethod
    def vector_as_matrix(self, vector: Sparse, axis: int) -> Sparse:
        """A 1-D sparse array as a matrix in which it runs along this axis."""

    @abstractmethod
    def matrix_as_vector(self, result: Sparse, axis: int) -> Sparse:
        """The other way round, for a matrix that `pack` has made."""

    @abstractmethod
    def is_sparse(self, operand: Sparse | Array) -> bool: ...

    @abstractmethod
    def number(self, name: str, array: Array) -> Scalar:
        """What a 0-d array holds."""

    @abstractmethod
    def check_dense(self, name: str, array: Array) -> Array:
        """The operand as a plain dense array."""

    @abstractmethod
    def strided(self, array: Array) -> tuple[Array, tuple[int, ...]]:
        """The array, or a copy if Rust could not read it in place, and its strides in elements."""

    @abstractmethod
    def flat(self, array: Array) -> Array:
        """A 1-D array itself if it is contiguous and aligned, or else a copy."""

    @abstractmethod
    def flat_indices(self, array: Array) -> Array:
        """The same for integers, of which there is less to check."""

    @abstractmethod
    def empty(self, length: int, dtype: str) -> Array: ...

    @abstractmethod
    def copy(self, array: Array, dtype: str) -> Array:
        """A new array of this type."""

    def convert(self, array: Array, dtype: str) -> Array:
        return array if self.names.get(array.dtype) == dtype else self.copy(array, dtype)

    def name_of(self, dtype: Any) -> str | None:
        """The name of a type that Rowfold takes."""
        return self.names.get(dtype)

    def storable(self, dtype: str) -> str:
        """The type in which the library's sparse matrices hold such values."""
        return dtype

    def start_writing(self, array: Array) -> None:
        """Called before a caller's array is overwritten."""
        return None

    def stream(self) -> tuple[int, Any]:
        """The current stream's handle, and an object that keeps it alive."""
        return 0, None

    def queue(self) -> _native.Device:
        """The device, on the current stream."""
        if not self.is_gpu:
            return self.device
        handle, owner = self.stream()
        return self.device.on_stream(handle, owner) if handle else self.device

    def order(self, first: tuple[int, Any], then: tuple[int, Any]) -> None:
        """Makes later work on the stream `then` wait for the work so far on `first`."""
        return None

    def is_exhaustion(self, error: Exception) -> bool:
        """Whether an exception other than `MemoryError` means the same."""
        return False

    def release_cache(self) -> None:
        """Gives the library's unused memory back to the device."""
        return None


def _load_nvrtc() -> None:
    """Loads the NVRTC that came with CuPy or PyTorch, from anywhere on Python's path, for Rust to find by name."""
    for folder in filter(None, sys.path):
        for library in "libnvrtc-builtins.so.*", "libnvrtc.so.*":
            for path in Path(folder).glob(f"nvidia/*/lib/{library}"):
                # Rust says what is missing if no copy loads.
                with contextlib.suppress(OSError):
                    ctypes.CDLL(str(path))


def not_sparse(name: str) -> TypeError:
    return TypeError(f"{name} is dense, but must be sparse; rowfold.from_dense converts it")


def not_dense(name: str) -> TypeError:
    return TypeError(f"{name} is sparse, but must be dense")


def not_a_matrix(name: str, shape: Any) -> ValueError:
    return ValueError(f"{name} has shape {tuple(shape)}, but must have two dimensions")
