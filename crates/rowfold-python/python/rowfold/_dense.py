"""The sampled product, and the nonzeros of dense matrices."""

import math
import operator
from collections.abc import Sequence

from . import _native
from ._exact import compute_as
from ._libraries import Place, check_place, making_room, place_of
from ._libraries.base import not_a_matrix
from ._matrix import INDEX, NARROW_LIMIT, Csr, Matrix, count_widening, is_wide, read
from ._types import CODES, COMPUTED_IN, FLOATS, HALVES, Array, Scalar, Sparse, kind_of, promote, unsupported


def _read_dense(place: Place, name: str, array: Array) -> tuple[Array, str]:
    array = place.check_dense(name, array)
    dtype = place.name_of(array.dtype)
    if dtype is None:
        raise unsupported(name, array.dtype)
    if array.ndim != 2:
        raise not_a_matrix(name, array.shape)
    return array, dtype


def _describe(place: Place, array: Array, dtype: str) -> tuple[Array, tuple[int, int, int, int, int, int]]:
    """The array as Rust reads it, which must be kept alive, and its description."""
    array, (down, across) = place.strided(place.convert(array, dtype))
    rows, cols = array.shape
    return array, (place.address(array), rows, cols, down, across, CODES[dtype])


@making_room
def sddmm(s: Sparse, x: Array, y: Array, *, alpha: Scalar = 1, beta: Scalar = 0) -> Sparse:
    """The sampled product: ``alpha * (x @ y) + beta * s``, only where the sparse `s` stores an entry.

    It is fastest when the rows of `x` and the columns of `y` are contiguous, as here.

    >>> import numpy as np, rowfold, scipy.sparse as sp
    >>> edges = sp.csr_array([[True, True], [False, True]])
    >>> q, k = np.array([[1.0, 2.0], [3.0, 4.0]]), np.array([[1.0, 0.0], [1.0, 1.0]])
    >>> rowfold.sddmm(edges, q, k.T).toarray()
    array([[1., 3.],
           [0., 7.]])
    """
    place = place_of("S", s)
    check_place(place, "S", "X", x)
    check_place(place, "S", "Y", y)
    matrix, (x, x_type), (y, y_type) = read(place, "S", s), _read_dense(place, "X", x), _read_dense(place, "Y", y)
    dtype = place.storable(promote(matrix.dtype, x_type, y_type, kind_of("alpha", alpha), kind_of("beta", beta)))
    computed = COMPUTED_IN[dtype]
    factor_type = x_type if x_type == y_type and x_type in HALVES and computed == "float32" else computed
    if matrix.dtype == "bool" and beta:
        matrix = matrix.without_repeated_booleans("S")
    device = place.queue()
    is_canonical = _native.inspect(device, [("S", matrix.pattern)])[0][0] and not matrix.pattern[6]

    def run(arrays: Sequence[Array], alpha: Scalar, beta: Scalar) -> Csr:
        old = arrays[2] if beta else None
        if is_canonical:
            # The result has its own indices, or a change to it in place would damage S.
            offsets, columns = (place.copy(array, INDEX[matrix.wide]) for array in (matrix.offsets, matrix.columns))
            values = None if old is None else place.copy(old, computed)
        else:
            offsets, columns, values = matrix.canonical(old, computed)
        if old is None:
            values = place.empty(columns.shape[0], computed)
        pattern = Matrix(place, matrix.shape, (offsets, columns, values), computed, is_wide(place, offsets)).pattern
        (_x, left), (_y, right) = _describe(place, arrays[0], factor_type), _describe(place, arrays[1], factor_type)
        _native.sample(device, pattern, place.address(values), (left, right), complex(alpha), complex(beta))
        return offsets, columns, values

    arrays = [place.convert(x, factor_type), place.convert(y, factor_type)]
    if beta:
        arrays.append(matrix.arranged(matrix.values, computed))
    return place.pack(place.result_kind(s), matrix.shape, *compute_as(place, dtype, run, arrays, alpha, beta))


@making_room
def count_nonzero(dense: Array, axis: int | None = None) -> int | Array:
    """The nonzeros of a dense array in all, or as int64 those of a matrix in each column (axis 0) or row (axis 1).

    >>> import numpy as np, rowfold
    >>> x = np.array([[1.0, 0.0, np.nan], [0.0, -0.0, 2.0]])
    >>> rowfold.count_nonzero(x), rowfold.count_nonzero(x, axis=1)
    (3, array([2, 1]))
    """
    place = place_of("dense", dense)
    if axis is None and place.check_dense("dense", dense).ndim != 2:
        dense = dense.reshape(1, math.prod(dense.shape))
    dense, dtype = _read_dense(place, "dense", dense)
    if axis is not None and operator.index(axis) not in range(-2, 2):
        raise ValueError(f"axis is {axis}, but must be None, 0 or 1")
    # No other type has a nonzero that float32 turns into zero.
    _kept, matrix = _describe(place, dense.T if axis in (0, -2) else dense, dtype if dtype in FLOATS else "float32")
    if axis is None:
        return _native.count_nonzeros(place.queue(), matrix, None)
    counts = place.empty(matrix[1], "int64")
    _native.count_nonzeros(place.queue(), matrix, place.address(counts))
    return counts


@making_room
def from_dense(dense: Array) -> Sparse:
    """The nonzeros of a dense matrix as a CSR matrix of the same library and device.

    >>> import numpy as np, rowfold
    >>> a = rowfold.from_dense(np.array([[0, 5], [7, 0]]))
    >>> a.indices, a.data
    (array([1, 0], dtype=int32), array([5, 7]))
    """
    place = place_of("dense", dense)
    dense, dtype = _read_dense(place, "dense", dense)
    stored, scanned = place.storable(dtype), dtype if dtype in FLOATS else "float32"
    _kept, matrix = _describe(place, dense, scanned)
    device, shape = place.queue(), (matrix[1], matrix[2])
    surveyed, offsets, index = count_widening(
        place, shape[0], max(shape) > NARROW_LIMIT, lambda wide, at: _native.Surveyed(device, matrix, wide, at)
    )
    columns, values = place.empty(surveyed.entries, index), place.empty(surveyed.entries, scanned)
    # float32 would round large integers, so those are fetched from where they are.
    rows = place.empty(surveyed.entries, index) if scanned != dtype and dense.itemsize > 2 else None
    surveyed.fill(None if rows is None else place.address(rows), place.address(columns), place.address(values))
    values = place.convert(values if rows is None else dense[rows, columns], stored)
    return place.pack(place.result_kind(dense), shape, offsets, columns, values)
