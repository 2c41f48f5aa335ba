"""The product, the sum, the Galerkin product, and a product's size."""

from collections.abc import Sequence
from typing import NamedTuple

from . import _native
from ._exact import combine_as
from ._form import GALERKIN, factor_kind, for_booleans, product_form
from ._libraries import making_room
from ._matrix import NARROW_LIMIT, SUM, Form, Matrix, combine, read_all
from ._types import COMPUTED_IN, Array, Scalar, Sparse, kind_of, promote


def _typed(form: Form, matrices: Sequence[Matrix], alpha: Scalar, beta: Scalar) -> tuple[Form, str, Scalar]:
    """The result's type, with the form and the β that compute it."""
    place, beta_kind = matrices[0].place, kind_of("beta", beta)
    left, right, third = matrices[0].dtype, matrices[1].dtype, matrices[2].dtype if len(matrices) > 2 else ""
    if form is not SUM and not third:
        beta, beta_kind = 1, ""
    if form.semiring != "plus_times":
        left, right = factor_kind(place, form, left), factor_kind(place, form, right)
    dtype = place.storable(promote(left, right, third, kind_of("alpha", alpha), beta_kind))
    return for_booleans(form, bool(third)) if dtype == "bool" else form, dtype, beta


def _with_values(form: Form, matrices: Sequence[Matrix], dtype: str) -> tuple[Sequence[Matrix], list[Array]]:
    """The operands of a result of this type, and their values as Rust reads them."""
    computed = COMPUTED_IN[dtype]
    values: list[Array] = []
    if dtype != "bool" and "bool" in (matrices[0].dtype, matrices[1].dtype, matrices[-1].dtype):
        named = zip(form.names, matrices, strict=False)
        matrices = [m.without_repeated_booleans(name) if m.dtype == "bool" else m for name, m in named]
    for matrix in matrices:
        values.append(values[0] if values and matrix is matrices[0] else matrix.arranged(matrix.values, computed))
    return matrices, values


def _evaluate(form: Form, matrices: Sequence[Matrix], a: Sparse, alpha: Scalar, beta: Scalar) -> Sparse:
    form, dtype, beta = _typed(form, matrices, alpha, beta)
    matrices, values = _with_values(form, matrices, dtype)
    result = (combine if COMPUTED_IN[dtype] == dtype else combine_as)(form, matrices, values, dtype, alpha, beta)
    place = matrices[0].place
    return place.pack(place.result_kind(a), form.shape(matrices), *result)


@making_room
def matmul(
    a: Sparse,
    b: Sparse,
    *,
    alpha: Scalar = 1,
    add: Sparse | None = None,
    beta: Scalar = 1,
    mask: Sparse | None = None,
    exclude: Sparse | None = None,
    above: float | None = None,
    top_k: int | None = None,
    semiring: str = "plus_times",
) -> Sparse:
    """The sparse product ``alpha * (a @ b) + beta * add``, or a part of it that needs no room for the rest.

    The result has an entry wherever stored entries meet, even if its value is zero. Errors call the operands A, B
    and D.

    Args:
        mask: keeps only the entries at places that it stores, whatever its values are.
        exclude: drops the entries at places that it stores.
        above: then keeps only the entries that are strictly greater.
        top_k: then keeps only this many of each row's largest. Ties go to the lower column, and NaN comes last.
        semiring: what takes the place of + and * in ``a @ b``: plus_times, min_plus, max_min, or_and or plus_pair.

    >>> import rowfold, scipy.sparse as sp
    >>> a = sp.csr_array([[1, 2], [0, 3]])
    >>> rowfold.matmul(a, a).toarray()
    array([[1, 8],
           [0, 9]])
    >>> rowfold.matmul(a.T, a, alpha=0.5, add=a, beta=-1).toarray()
    array([[-0.5, -1. ],
           [ 1. ,  3.5]])
    >>> rowfold.matmul(a, a, top_k=1).toarray()
    array([[0, 8],
           [0, 9]])
    """
    matrices = read_all(a, b, add)
    return _evaluate(product_form(matrices[0], a, mask, exclude, above, top_k, semiring), matrices, a, alpha, beta)


@making_room
def add(a: Sparse, b: Sparse, *, alpha: Scalar = 1, beta: Scalar = 1) -> Sparse:
    """The sparse sum ``alpha * a + beta * b``, with an entry wherever either stores one.

    >>> import rowfold, scipy.sparse as sp
    >>> a = sp.csr_array([[1.0, 2.0], [0.0, 3.0]])
    >>> rowfold.add(a, a.T, beta=-1).data
    array([ 0.,  2., -2.,  0.])
    """
    return _evaluate(SUM, read_all(a, b), a, alpha, beta)


@making_room
def galerkin(a: Sparse, p: Sparse, r: Sparse | None = None) -> Sparse:
    """The coarse operator ``r @ (a @ p)``, where `r` defaults to ``p.T``, which is not conjugated.

    >>> import rowfold, scipy.sparse as sp
    >>> a = sp.csr_array([[1.0, 2.0], [0.0, 3.0]])
    >>> rowfold.galerkin(a, sp.csr_array([[1.0], [1.0]])).toarray()
    array([[6.]])
    """
    matrices = read_all(a, p, r, GALERKIN.names)
    return _evaluate(GALERKIN, [*matrices, matrices[1].transposed()] if r is None else matrices, a, 1, 1)


class Size(NamedTuple):
    """The size of a product: its stored entries, the multiplications that it takes, and the bytes of its arrays."""

    entries: int
    products: int
    bytes: int


@making_room
def count(
    a: Sparse,
    b: Sparse,
    *,
    alpha: Scalar = 1,
    add: Sparse | None = None,
    beta: Scalar = 1,
    mask: Sparse | None = None,
    exclude: Sparse | None = None,
    above: float | None = None,
    top_k: int | None = None,
    semiring: str = "plus_times",
) -> Size:
    """The size of `matmul` with the same arguments, found without room for the result.

    Its `products` are those of the whole ``a @ b``.

    >>> import rowfold, scipy.sparse as sp
    >>> a = sp.csr_array([[1.0, 2.0], [0.0, 3.0]])
    >>> rowfold.count(a, a)
    Size(entries=3, products=4, bytes=48)
    """
    matrices: Sequence[Matrix] = read_all(a, b, add)
    form = product_form(matrices[0], a, mask, exclude, above, top_k, semiring)
    form, dtype, beta = _typed(form, matrices, alpha, beta)
    matrices, values = _with_values(form, matrices, dtype) if form.selects else (matrices, [])
    place, wide = matrices[0].place, form.is_wide(matrices)
    formula = form.formula(matrices, COMPUTED_IN[dtype], (complex(alpha), complex(beta)))
    entries, products = _native.size(place.queue(), formula, list(map(place.address, values)), wide)
    index_bytes = 8 if wide or entries > NARROW_LIMIT else 4
    value_bytes = place.dtypes[dtype].itemsize
    return Size(entries, products, (matrices[0].shape[0] + 1 + entries) * index_bytes + entries * value_bytes)
