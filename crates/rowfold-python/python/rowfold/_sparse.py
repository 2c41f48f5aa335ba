"""The product, the sum, the Galerkin product, and a product's size."""

from typing import NamedTuple

from . import _native
from ._formula import (
    Formula,
    Galerkin,
    Product,
    Sum,
    check_semiring,
    check_threshold,
    check_top_k,
    factor_kind,
    read_mask,
    read_scalar,
)
from ._libraries import ArrayBackend, backend_of, entry_point
from ._matrix import Matrix, load_values, read_all
from ._types import COMPUTED_IN, INTEGERS, Scalar, Sparse, promote
from ._vectors import COLUMN, ROW, as_matrix, is_vector, result_axis


def _compute(backend: ArrayBackend, formula: Formula, matrices: dict[str, Matrix], dtype: str, like: Sparse) -> Sparse:
    """The result, with values of this type, as the kind of matrix that the operand `like` calls for."""
    for name, matrix in matrices.items():
        load_values(backend, name, matrix, dtype)
    integers = dtype if dtype in INTEGERS else None
    offsets, columns, values = _native.compute(backend, backend.queue(), formula, COMPUTED_IN[dtype], integers)
    return backend.pack(backend.result_kind(like), formula.shape, offsets, columns, backend.convert(values, dtype))


def read_product(
    backend: ArrayBackend,
    a: Sparse,
    b: Sparse,
    *,
    alpha: Scalar = 1,
    add: Sparse | None = None,
    beta: Scalar = 1,
    mask: Sparse | None,
    exclude: Sparse | None,
    above: float | None,
    top_k: int | None,
    semiring: str,
) -> tuple[Product, dict[str, Matrix], str]:
    """The formula, its operands with values by their names, and the type that they promote to."""
    axis = result_axis(a, b)
    if axis == COLUMN and top_k is not None:
        raise ValueError("top_k selects within rows, but a matrix times a vector is a column; pass b, a.T instead")
    if axis is not None:
        a, b = as_matrix(backend, "A", a, ROW), as_matrix(backend, "B", b, COLUMN)
        add = as_matrix(backend, "D", add, axis)
        mask = as_matrix(backend, "the mask", mask, axis)
        exclude = as_matrix(backend, "the excluded mask", exclude, axis)
    matrices = read_all(backend, a, B=b) if add is None else read_all(backend, a, B=b, D=add)
    left, right, addend = matrices["A"], matrices["B"], matrices.get("D")
    semiring = check_semiring(semiring)
    (alpha, alpha_kind), (beta, beta_kind) = read_scalar("alpha", alpha), read_scalar("beta", beta)
    factors = factor_kind(backend, semiring, left.dtype), factor_kind(backend, semiring, right.dtype)
    dtype = promote(*factors, alpha_kind) if addend is None else promote(*factors, alpha_kind, addend.dtype, beta_kind)
    product = Product(
        left,
        right,
        addend,
        alpha,
        beta,
        read_mask(backend, "the mask", mask, a, left),
        read_mask(backend, "the excluded mask", exclude, a, left),
        check_threshold(above),
        check_top_k(top_k),
        semiring,
    )
    # A boolean result is computed as numbers that are zero or not, and a selection must see just 0 and 1.
    if dtype == "bool" and product.selects:
        product.semiring = "or_and"
    return product, matrices, dtype


def read_galerkin(backend: ArrayBackend, a: Sparse, p: Sparse, r: Sparse | None) -> tuple[Galerkin, dict[str, Matrix]]:
    """The formula, and its operands by their names."""
    matrices = read_all(backend, a, P=p) if r is None else read_all(backend, a, P=p, R=r)
    return Galerkin(matrices["A"], matrices["P"], matrices.get("R")), matrices


@entry_point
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
    """The sparse product (SpGEMM) ``alpha * (a @ b) + beta * add``, or a part of it that needs no room for the rest.

    The result has an entry wherever stored entries meet, even if its value is zero. Errors call the operands A, B
    and D. A 1-D sparse array is a row on the left and a column on the right, and the result then has a dimension less.

    Args:
        mask: keeps only the entries at places that it stores, whatever its values are.
        exclude: drops the entries at places that it stores.
        above: then keeps only the entries that are strictly greater.
        top_k: then keeps only this many of each row's largest. Ties go to the lower column, and NaN comes last.
        semiring: what takes the place of + and * in ``a @ b``: plus_times, min_plus, max_plus, max_times, max_min,
            or_and or plus_pair. Its addition also joins `add`; unless that is +, alpha and beta must then be 1.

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
    backend = backend_of("A", a)
    product, matrices, dtype = read_product(
        backend,
        a,
        b,
        alpha=alpha,
        add=add,
        beta=beta,
        mask=mask,
        exclude=exclude,
        above=above,
        top_k=top_k,
        semiring=semiring,
    )
    result = _compute(backend, product, matrices, backend.storable(dtype), a)
    axis = result_axis(a, b)
    if axis is None:
        return result
    vector = backend.matrix_as_vector(result, axis)
    return _only_element(vector, product) if is_vector(a) and is_vector(b) else vector


def _only_element(vector: Sparse, product: Product) -> Scalar:
    """The product of two vectors, as a number."""
    if product.semiring in ("plus_times", "plus_pair", "or_and"):
        return vector.sum(dtype=vector.dtype)
    raise ValueError(f"under {product.semiring}, two vectors may have no product; reshape one of them to a matrix")


@entry_point
def add(a: Sparse, b: Sparse, *, alpha: Scalar = 1, beta: Scalar = 1) -> Sparse:
    """The sparse sum ``alpha * a + beta * b``, with an entry wherever either stores one.

    >>> import rowfold, scipy.sparse as sp
    >>> a = sp.csr_array([[1.0, 2.0], [0.0, 3.0]])
    >>> rowfold.add(a, a.T, beta=-1).data
    array([ 0.,  2., -2.,  0.])
    """
    backend = backend_of("A", a)
    are_vectors = is_vector(a) and is_vector(b)
    if are_vectors:
        a, b = as_matrix(backend, "A", a, ROW), as_matrix(backend, "B", b, ROW)
    matrices = read_all(backend, a, B=b)
    left, right = matrices["A"], matrices["B"]
    (alpha, alpha_kind), (beta, beta_kind) = read_scalar("alpha", alpha), read_scalar("beta", beta)
    dtype = backend.storable(promote(left.dtype, right.dtype, alpha_kind, beta_kind))
    result = _compute(backend, Sum(left, right, alpha, beta), matrices, dtype, a)
    return backend.matrix_as_vector(result, ROW) if are_vectors else result


@entry_point
def galerkin(a: Sparse, p: Sparse, r: Sparse | None = None) -> Sparse:
    """The coarse operator ``r @ (a @ p)``, where `r` defaults to ``p.T``, which is not conjugated.

    >>> import rowfold, scipy.sparse as sp
    >>> a = sp.csr_array([[1.0, 2.0], [0.0, 3.0]])
    >>> rowfold.galerkin(a, sp.csr_array([[1.0], [1.0]])).toarray()
    array([[6.]])
    """
    backend = backend_of("A", a)
    formula, matrices = read_galerkin(backend, a, p, r)
    dtype = backend.storable(promote(*(matrix.dtype for matrix in matrices.values())))
    return _compute(backend, formula, matrices, dtype, a)


class Size(NamedTuple):
    """The size of a product: its stored entries, the multiplications that it takes, and the bytes of its arrays."""

    entries: int
    products: int
    bytes: int


@entry_point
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
    backend = backend_of("A", a)
    product, matrices, dtype = read_product(
        backend,
        a,
        b,
        alpha=alpha,
        add=add,
        beta=beta,
        mask=mask,
        exclude=exclude,
        above=above,
        top_k=top_k,
        semiring=semiring,
    )
    dtype = backend.storable(dtype)
    if product.selects:
        for name, matrix in matrices.items():
            load_values(backend, name, matrix, dtype)
    computed = COMPUTED_IN[dtype]
    entries, products, computed_bytes = _native.size(backend, backend.queue(), product, computed)
    saved_per_value = backend.dtypes[computed].itemsize - backend.dtypes[dtype].itemsize
    return Size(entries, products, computed_bytes - entries * saved_per_value)
