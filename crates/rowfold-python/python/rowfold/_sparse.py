"""The product, the sum, and a product's size."""

import functools
from typing import NamedTuple

from . import _native
from ._exact import compute_as
from ._libraries import making_room
from ._matrix import NARROW_LIMIT, combine, read_all
from ._types import CODES, COMPUTED_IN, Scalar, Sparse, kind_of, promote


def _evaluate(is_sum: bool, a: Sparse, b: Sparse, d: Sparse | None, alpha: Scalar, beta: Scalar) -> Sparse:
    matrices = read_all(a, b, d)
    left, right, last = matrices[0], matrices[1], matrices[-1]
    place = left.place
    beta_kind = kind_of("beta", beta)
    if not is_sum and d is None:
        beta, beta_kind = 1, ""
    kinds = left.dtype, right.dtype, last.dtype
    dtype = place.storable(promote(*kinds, kind_of("alpha", alpha), beta_kind))
    if "bool" in kinds and dtype != "bool":
        named = zip("ABD", matrices, strict=False)
        matrices = [m.without_repeated_booleans(name) if m.dtype == "bool" else m for name, m in named]
    computed = COMPUTED_IN[dtype]
    first = matrices[0].arranged(matrices[0].values, computed)
    values = [first if matrix is matrices[0] else matrix.arranged(matrix.values, computed) for matrix in matrices]
    if computed == dtype:
        result = combine(is_sum, matrices, values, dtype, alpha, beta)
    else:
        run = functools.partial(combine, is_sum, matrices)
        result = compute_as(place, dtype, lambda arrays, *scalars: run(arrays, computed, *scalars), values, alpha, beta)
    return place.pack(place.result_kind(a), (left.shape[0], right.shape[1]), *result)


@making_room
def matmul(a: Sparse, b: Sparse, *, alpha: Scalar = 1, add: Sparse | None = None, beta: Scalar = 1) -> Sparse:
    """The sparse product ``alpha * (a @ b) + beta * add``.

    The result has an entry wherever stored entries meet, even if its value is zero. Errors call the operands A, B
    and D.

    >>> import rowfold, scipy.sparse as sp
    >>> a = sp.csr_array([[1, 2], [0, 3]])
    >>> rowfold.matmul(a, a).toarray()
    array([[1, 8],
           [0, 9]])
    >>> rowfold.matmul(a.T, a, alpha=0.5, add=a, beta=-1).toarray()
    array([[-0.5, -1. ],
           [ 1. ,  3.5]])
    """
    return _evaluate(False, a, b, add, alpha, beta)


@making_room
def add(a: Sparse, b: Sparse, *, alpha: Scalar = 1, beta: Scalar = 1) -> Sparse:
    """The sparse sum ``alpha * a + beta * b``, with an entry wherever either stores one.

    >>> import rowfold, scipy.sparse as sp
    >>> a = sp.csr_array([[1.0, 2.0], [0.0, 3.0]])
    >>> rowfold.add(a, a.T, beta=-1).data
    array([ 0.,  2., -2.,  0.])
    """
    return _evaluate(True, a, b, None, alpha, beta)


class Size(NamedTuple):
    """The size of a product: its stored entries, the multiplications that it takes, and the bytes of its arrays."""

    entries: int
    products: int
    bytes: int


@making_room
def count(a: Sparse, b: Sparse) -> Size:
    """The size of ``matmul(a, b)``, found without room for the result.

    >>> import rowfold, scipy.sparse as sp
    >>> a = sp.csr_array([[1.0, 2.0], [0.0, 3.0]])
    >>> rowfold.count(a, a)
    Size(entries=3, products=4, bytes=48)
    """
    left, right = read_all(a, b)
    place, wide = left.place, left.wide or right.wide
    dtype = place.storable(promote(left.dtype, right.dtype))
    formula = (False, CODES[COMPUTED_IN[dtype]], 1 + 0j, 1 + 0j, (left.pattern, right.pattern))
    entries, products = _native.size(place.queue(), formula, wide)
    index_bytes = 8 if wide or entries > NARROW_LIMIT else 4
    value_bytes = place.dtypes[dtype].itemsize
    return Size(entries, products, (left.shape[0] + 1 + entries) * index_bytes + entries * value_bytes)
