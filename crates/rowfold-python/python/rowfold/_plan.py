"""Products that are computed many times from the same patterns."""

from abc import ABC, abstractmethod
from collections.abc import Callable
from dataclasses import fields
from typing import Any

from . import _native
from ._formula import Formula, Galerkin, Product
from ._libraries import ArrayBackend, backend_of, check_backend, entry_point
from ._libraries.base import not_a_matrix
from ._matrix import Matrix, merge_repeated_booleans, read, read_all
from ._planned import PlannedOperand
from ._sparse import read_galerkin, read_product
from ._types import FLOATS, Array, Sparse, promote, unsupported
from ._vectors import is_vector

# The version of the state in which a plan is pickled.
_PICKLE_VERSION = 1


class _Refills(ABC):
    """The Rust part's plan, and the checks of the framework's objects that it is refilled from."""

    _semiring = "plus_times"

    def __init__(
        self, backend: ArrayBackend, operands: dict[str, Sparse], matrices: dict[str, Matrix], dtype: str
    ) -> None:
        """`matrices` were read from the `operands` of the same names, masks included."""
        if dtype not in FLOATS:
            raise TypeError(f"the result would hold {dtype}, but a plan needs one of {', '.join(FLOATS)}")
        for name, matrix in _without_masks(matrices).items():
            entries = matrix.entries
            if matrix.dtype == "bool":
                merge_repeated_booleans(backend, name, matrix)
            if matrix.entries != entries:
                raise ValueError(f"{name} repeats a boolean entry; call sum_duplicates() or coalesce() on it first")
        self._analyze(backend, matrices, dtype)
        sources = {matrix: operands[name] for name, matrix in matrices.items()}
        planned = {matrix: PlannedOperand.of(backend, operand, matrix) for matrix, operand in sources.items()}
        self._operands = {name: planned[matrix] for name, matrix in matrices.items()}

    @abstractmethod
    def _formula(self, matrices: dict[str, Matrix]) -> Formula: ...

    def _analyze(self, backend: ArrayBackend, matrices: dict[str, Matrix], dtype: str) -> None:
        self._backend = backend
        self._dtype = dtype
        self._lengths = {name: matrix.entries for name, matrix in _without_masks(matrices).items()}
        self._stream = backend.stream()
        self._native = _native.Plan(backend, backend.queue(), self._formula(matrices), dtype)
        self.shape: tuple[int, int] = self._native.shape
        self.entries: int = self._native.entries

    def __getstate__(self) -> dict[str, Any]:
        operands = {
            name: {field.name: getattr(operand, field.name) for field in fields(operand)}
            for name, operand in self._operands.items()
        }
        return {"version": _PICKLE_VERSION, "dtype": self._dtype, "semiring": self._semiring, "operands": operands}

    @entry_point
    def __setstate__(self, state: dict[str, Any]) -> None:
        if state["version"] > _PICKLE_VERSION:
            raise ValueError("the plan was pickled by a later version of Rowfold")
        self._semiring = state["semiring"]
        self._operands = {name: PlannedOperand(**operand) for name, operand in state["operands"].items()}
        backend = backend_of("A", self._operands["A"].inner)
        matrices = {name: operand.matrix(backend, state["dtype"]) for name, operand in self._operands.items()}
        self._analyze(backend, matrices, state["dtype"])

    def __repr__(self) -> str:
        (rows, cols), kind = self.shape, type(self).__name__
        return f"<rowfold.{kind} for {rows}×{cols} {self._dtype} with {self.entries} entries in {self._backend.name}>"

    def _from_matrices(self, formula: Formula, matrices: dict[str, Matrix], a: Sparse, out: Sparse | None) -> Sparse:
        backend = self._backend
        for name, matrix in matrices.items():
            if matrix.values is None:
                matrix.values = self._converted(name, matrix.stored_values)
        result = self._new_result() if out is None else self._read_result(out)
        self._on_own_stream(lambda: self._native.refill(backend, formula, result, out is None))
        if out is not None:
            return out
        return backend.pack(backend.result_kind(a), self.shape, result.outer, result.inner, result.values)

    def _new_result(self) -> Matrix:
        empty, index = self._backend.empty, self._native.index
        width = sum(self._backend.dtypes[name].itemsize for name in (index, self._dtype))
        self._backend.device.check_room(self.entries, width)
        offsets, columns = empty(self.shape[0] + 1, index), empty(self.entries, index)
        values = empty(self.entries, self._dtype)
        return Matrix("csr", self.shape, self.entries, index, offsets, columns, values, self._dtype, values)

    def _read_result(self, out: Sparse) -> Matrix:
        check_backend(self._backend, "the plan", "out", out)
        result = read(self._backend, "out", out)
        if not self._backend.is_result(out):
            raise ValueError("out is not stored as the plan's results are")
        if result.entries != self.entries:
            raise ValueError(f"out has {result.entries} entries, but the plan is for {self.entries}")
        result.values = self._writable(result.stored_values)
        return result

    def _from_values(self, out: Array | None, **arrays: Array) -> Array:
        backend = self._backend
        for name in self._lengths:
            self._operands[name].check_order(backend, name)
        values = {name: self._converted(name, self._vector(name, arrays[name], n)) for name, n in self._lengths.items()}
        if out is None:
            out = backend.empty(self.entries, self._dtype)
        else:
            out = self._writable(self._vector("out", out, self.entries))
        current, _ = backend.stream()
        if current != self._stream[0] and backend.queue().is_capturing():
            self._native.refill_from_values(backend, values, out, current)
        else:
            self._on_own_stream(lambda: self._native.refill_from_values(backend, values, out, None))
        return out

    def _vector(self, name: str, array: Array, length: int) -> Array:
        check_backend(self._backend, "the plan", name, array)
        array = self._backend.check_dense(name, array)
        if array.shape != (length,):
            raise ValueError(f"the values of {name} have shape {tuple(array.shape)}, but the plan needs ({length},)")
        return array

    def _converted(self, name: str, values: Array) -> Array:
        dtype = self._backend.name_of(values.dtype)
        if dtype is None:
            raise unsupported(name, values.dtype)
        if promote(dtype, self._dtype) != self._dtype:
            raise TypeError(f"{name} holds {dtype}, but the plan computes in {self._dtype}")
        return self._backend.flat(self._backend.convert(values, self._dtype))

    def _writable(self, out: Array) -> Array:
        if self._backend.names.get(out.dtype) != self._dtype:
            raise TypeError(f"out holds {out.dtype}, but the plan computes in {self._dtype}")
        if self._backend.flat(out) is not out:
            raise ValueError("the values of out must be contiguous")
        self._backend.start_writing(out)
        return out

    def _on_own_stream(self, refill: Callable[[], None]) -> None:
        """The plan's memory belongs to the stream that made it, so refills run there, in order with the current one."""
        own, current = self._stream, self._backend.stream()
        if current[0] == own[0]:
            return refill()
        self._backend.order(current, own)
        try:
            return refill()
        finally:
            self._backend.order(own, current)


def _without_masks(matrices: dict[str, Matrix]) -> dict[str, Matrix]:
    return {name: matrix for name, matrix in matrices.items() if name not in ("mask", "exclude")}


class Plan(_Refills):
    """The analysis of ``a @ b``, from `rowfold.plan`. It keeps its own copy of the patterns, and can be pickled.

    Attributes:
        shape: the result's rows and columns.
        entries: the result's stored entries.
    """

    @entry_point
    def __init__(
        self,
        a: Sparse,
        b: Sparse,
        *,
        mask: Sparse | None = None,
        exclude: Sparse | None = None,
        semiring: str = "plus_times",
    ) -> None:
        backend = backend_of("A", a)
        for name, factor in ("A", a), ("B", b):
            if is_vector(factor):
                raise not_a_matrix(name, factor.shape)
        product, matrices, dtype = read_product(
            backend, a, b, mask=mask, exclude=exclude, above=None, top_k=None, semiring=semiring
        )
        masks = {"mask": product.mask, "exclude": product.exclude}
        matrices |= {name: matrix for name, matrix in masks.items() if matrix is not None}
        self._semiring = semiring
        super().__init__(backend, {"A": a, "B": b, "mask": mask, "exclude": exclude}, matrices, dtype)

    def _formula(self, matrices: dict[str, Matrix]) -> Formula:
        mask, exclude = matrices.get("mask"), matrices.get("exclude")
        return Product(matrices["A"], matrices["B"], mask=mask, exclude=exclude, semiring=self._semiring)

    @entry_point
    def __call__(self, a: Sparse, b: Sparse, *, out: Sparse | None = None) -> Sparse:
        """``a @ b``, as a new matrix or in the values of `out`, which is an earlier result.

        Raises `ValueError`, before anything is written, if a pattern is not the planned one.
        """
        check_backend(self._backend, "the plan", "A", a)
        matrices = read_all(self._backend, a, B=b)
        return self._from_matrices(Product(matrices["A"], matrices["B"]), matrices, a, out)

    @entry_point
    def values(self, a_values: Array, b_values: Array, *, out: Array | None = None) -> Array:
        """The result's values from the operands', with no wait for a GPU if the planned operands were canonical.

        Each is a 1-D array in stored order, such as ``a.data`` or ``a.values()``. Raises `ValueError` if a planned
        operand has since been sorted in place, or was not CSR, CSC or COO.
        """
        return self._from_values(out, A=a_values, B=b_values)


class GalerkinPlan(_Refills):
    """The analysis of ``r @ (a @ p)``, from `rowfold.plan_galerkin`. It is like a `Plan`, and also keeps ``a @ p``."""

    @entry_point
    def __init__(self, a: Sparse, p: Sparse, r: Sparse | None = None) -> None:
        backend = backend_of("A", a)
        _, matrices = read_galerkin(backend, a, p, r)
        dtype = promote(*(matrix.dtype for matrix in matrices.values()))
        super().__init__(backend, {"A": a, "P": p, "R": r}, matrices, dtype)

    def _formula(self, matrices: dict[str, Matrix]) -> Formula:
        return Galerkin(matrices["A"], matrices["P"], matrices.get("R"))

    @entry_point
    def __call__(self, a: Sparse, p: Sparse, r: Sparse | None = None, *, out: Sparse | None = None) -> Sparse:
        """As `Plan.__call__`. It takes `r` if it was planned with one."""
        self._check_restriction(r)
        check_backend(self._backend, "the plan", "A", a)
        return self._from_matrices(*read_galerkin(self._backend, a, p, r), a, out)

    @entry_point
    def values(
        self, a_values: Array, p_values: Array, r_values: Array | None = None, *, out: Array | None = None
    ) -> Array:
        """As `Plan.values`."""
        self._check_restriction(r_values)
        return self._from_values(out, A=a_values, P=p_values, R=r_values)

    def _check_restriction(self, r: object) -> None:
        if r is None and "R" in self._lengths:
            raise ValueError("the plan was made with R, and needs it")
        if r is not None and "R" not in self._lengths:
            raise ValueError("the plan was made without R, and takes none")


def plan(
    a: Sparse,
    b: Sparse,
    *,
    mask: Sparse | None = None,
    exclude: Sparse | None = None,
    above: None = None,
    top_k: None = None,
    semiring: str = "plus_times",
) -> Plan:
    """Analyses ``a @ b`` once, for many products of matrices with these patterns.

    The masks and the semiring are those of `matmul`, and stay in force. `above` and `top_k` are refused.

    >>> import rowfold, scipy.sparse as sp
    >>> a = sp.csr_array([[1.0, 2.0], [0.0, 3.0]])
    >>> square = rowfold.plan(a, a)
    >>> c = square(a, a)
    >>> square(2 * a, a, out=c).data
    array([ 2., 16., 18.])
    >>> square.values(a.data, -a.data)
    array([-1., -8., -9.])
    """
    if above is not None or top_k is not None:
        raise ValueError("a product with above or top_k cannot be planned, because its pattern depends on the values")
    return Plan(a, b, mask=mask, exclude=exclude, semiring=semiring)


def plan_galerkin(a: Sparse, p: Sparse, r: Sparse | None = None) -> GalerkinPlan:
    """Analyses ``galerkin(a, p, r)`` once, for many coarse operators from matrices with these patterns.

    >>> import rowfold, scipy.sparse as sp
    >>> a, p = sp.csr_array([[1.0, 2.0], [0.0, 3.0]]), sp.csr_array([[1.0], [1.0]])
    >>> coarsen = rowfold.plan_galerkin(a, p)
    >>> coarsen(2 * a, p).toarray()
    array([[12.]])
    """
    return GalerkinPlan(a, p, r)
