"""The sampled product, and the nonzeros of dense matrices."""

import math
import operator
from dataclasses import dataclass

from . import _native
from ._formula import read_scalar
from ._libraries import ArrayBackend, backend_of, check_backend, entry_point
from ._libraries.base import not_a_matrix
from ._matrix import Matrix, load_values, read
from ._types import COMPUTED_IN, FLOATS, HALVES, INTEGERS, Array, Scalar, Sparse, promote, unsupported


@dataclass(slots=True)
class Dense:
    """A dense matrix as the Rust part takes it. Its strides count elements."""

    array: Array
    shape: tuple[int, ...]
    strides: tuple[int, ...]
    dtype: str


@dataclass(slots=True)
class Sampled:
    """alpha * (x @ y) + beta * s, where s has entries."""

    s: Matrix
    x: Dense
    y: Dense
    alpha: complex
    beta: complex


def _read_dense(backend: ArrayBackend, name: str, array: Array) -> tuple[Array, str]:
    array = backend.check_dense(name, array)
    dtype = backend.name_of(array.dtype)
    if dtype is None:
        raise unsupported(name, array.dtype)
    if array.ndim != 2:
        raise not_a_matrix(name, array.shape)
    return array, dtype


def _describe(backend: ArrayBackend, array: Array, dtype: str) -> Dense:
    array, strides = backend.strided(backend.convert(array, dtype))
    return Dense(array, tuple(array.shape), strides, dtype)


def _scanned_type(dtype: str) -> str:
    """The type in which nonzeros are looked for. No other type has one that float32 turns into zero."""
    return dtype if dtype in FLOATS else "float32"


@entry_point
def sddmm(s: Sparse, x: Array, y: Array, *, alpha: Scalar = 1, beta: Scalar = 0) -> Sparse:
    """The sampled product (SDDMM): ``alpha * (x @ y) + beta * s``, only where the sparse `s` stores an entry.

    It is fastest when the rows of `x` and the columns of `y` are contiguous, as here.

    >>> import numpy as np, rowfold, scipy.sparse as sp
    >>> edges = sp.csr_array([[True, True], [False, True]])
    >>> q, k = np.array([[1.0, 2.0], [3.0, 4.0]]), np.array([[1.0, 0.0], [1.0, 1.0]])
    >>> rowfold.sddmm(edges, q, k.T).toarray()
    array([[1., 3.],
           [0., 7.]])
    """
    backend = backend_of("S", s)
    check_backend(backend, "S", "X", x)
    check_backend(backend, "S", "Y", y)
    (x, x_type), (y, y_type), matrix = _read_dense(backend, "X", x), _read_dense(backend, "Y", y), read(backend, "S", s)
    (alpha, alpha_kind), (beta, beta_kind) = read_scalar("alpha", alpha), read_scalar("beta", beta)
    dtype = backend.storable(promote(matrix.dtype, x_type, y_type, alpha_kind, beta_kind))
    computed = COMPUTED_IN[dtype]
    factor_type = x_type if x_type == y_type and x_type in HALVES and computed == "float32" else computed
    if beta:
        load_values(backend, "S", matrix, dtype)
    left, right = _describe(backend, x, factor_type), _describe(backend, y, factor_type)
    formula = Sampled(matrix, left, right, alpha, beta)
    offsets, columns, values = _native.sample(backend, backend.queue(), formula, dtype if dtype in INTEGERS else None)
    return backend.pack(backend.result_kind(s), matrix.shape, offsets, columns, backend.convert(values, dtype))


@entry_point
def count_nonzero(dense: Array, axis: int | None = None) -> int | Array:
    """The nonzeros of a dense array in all, or as int64 those of a matrix in each column (axis 0) or row (axis 1).

    >>> import numpy as np, rowfold
    >>> x = np.array([[1.0, 0.0, np.nan], [0.0, -0.0, 2.0]])
    >>> rowfold.count_nonzero(x), rowfold.count_nonzero(x, axis=1)
    (3, array([2, 1]))
    """
    backend = backend_of("dense", dense)
    if axis is None and backend.check_dense("dense", dense).ndim != 2:
        dense = dense.reshape(1, math.prod(dense.shape))
    dense, dtype = _read_dense(backend, "dense", dense)
    if axis is not None and operator.index(axis) not in range(-2, 2):
        raise ValueError(f"axis is {axis}, but must be None, 0 or 1")
    matrix = _describe(backend, dense.T if axis in (0, -2) else dense, _scanned_type(dtype))
    if axis is None:
        return _native.count_nonzeros(backend, backend.queue(), matrix, None)
    counts = backend.empty(matrix.shape[0], "int64")
    _native.count_nonzeros(backend, backend.queue(), matrix, counts)
    return counts


@entry_point
def from_dense(dense: Array) -> Sparse:
    """The nonzeros of a dense matrix as a CSR matrix of the same library and device.

    >>> import numpy as np, rowfold
    >>> a = rowfold.from_dense(np.array([[0, 5], [7, 0]]))
    >>> a.indices, a.data
    (array([1, 0], dtype=int32), array([5, 7]))
    """
    backend = backend_of("dense", dense)
    dense, dtype = _read_dense(backend, "dense", dense)
    stored = backend.storable(dtype)
    matrix = _describe(backend, dense, _scanned_type(dtype))
    offsets, columns, values = _native.compress(backend, backend.queue(), matrix)
    # float32 would round large integers, so those are fetched from where they are.
    if dtype in INTEGERS and dense.itemsize > 2:
        values = dense[matrix.array != 0]
    rows, cols = matrix.shape
    return backend.pack(backend.result_kind(dense), (rows, cols), offsets, columns, backend.convert(values, stored))
