"""Products that are computed many times from the same patterns."""

import threading
from collections.abc import Sequence

from . import _native
from ._form import GALERKIN, factor_kind, product_form
from ._libraries import check_place, making_room
from ._matrix import INDEX, Form, Matrix, prepare, read, read_all
from ._types import FLOATS, Array, Sparse, promote, unsupported


class _Refills:
    """The analysis of a formula, with its own copy of the patterns."""

    def __init__(self, form: Form, given: Sequence[Matrix]) -> None:
        self._place = place = given[0].place
        self._names = form.names[: len(given)]
        self._dtype = promote(*(factor_kind(place, form, matrix.dtype) for matrix in given))
        if self._dtype not in FLOATS:
            raise TypeError(f"the result would hold {self._dtype}, but a plan needs one of {', '.join(FLOATS)}")
        for name, matrix in zip(self._names, given, strict=True):
            if matrix.dtype == "bool" and matrix.without_repeated_booleans(name).outline[1] != matrix.outline[1]:
                raise ValueError(f"{name} repeats a boolean entry; call sum_duplicates() or coalesce() on it first")
        copies = {matrix: matrix.with_own_indices() for matrix in set(given)}
        self._operands = [copies[matrix] for matrix in given]
        self._transposes_p = form is GALERKIN and len(given) == 2
        matrices = [*self._operands, self._operands[1].transposed()] if self._transposes_p else self._operands
        self._stream, self._lock, device = place.stream(), threading.RLock(), place.queue()
        self._prepared, offsets, index = prepare(device, form, matrices, None, self._dtype, (1 + 0j, 1 + 0j))
        self.shape: tuple[int, int] = form.shape(matrices)
        self.entries: int = self._prepared.entries
        arrays = offsets, place.empty(self.entries, index), None
        self._result = Matrix(place, self.shape, arrays, self._dtype, index == "int64")
        # From here on the result's columns stand for the masks, which are not read again.
        self._prepared.fill((), (*self._result.pattern[4:6], 0), True)
        self._prepared.plan_refills(*self._result.pattern[4:6])
        self._patterns = dict(zip((*self._names, "out"), (*self._operands, self._result), strict=True))
        self._fingerprints = self._take_fingerprints(self._patterns)

    def __repr__(self) -> str:
        (rows, cols), kind = self.shape, type(self).__name__
        return f"<rowfold.{kind} for {rows}×{cols} {self._dtype} with {self.entries} entries in {self._place.name}>"

    def _from_matrices(self, a: Sparse, second: Sparse, third: Sparse | None, out: Sparse | None) -> Sparse:
        place = self._place
        check_place(place, "the plan", "A", a)
        matrices = read_all(a, second, third, self._names)
        given = dict(zip(self._names, matrices, strict=True))
        if out is not None:
            check_place(place, "the plan", "out", out)
            given["out"] = read(place, "out", out)
            if given["out"].order is not None or not place.is_result(out):
                raise ValueError("out is not stored as the plan's results are")
        self._check_patterns(given)
        values: list[Array] = []
        for name, matrix in zip(self._names, matrices, strict=True):
            is_a_again = values and matrix is matrices[0]
            values.append(values[0] if is_a_again else self._arranged(name, matrix, matrix.values))
        if out is not None:
            self._fill(values, self._checked_out(given["out"].values, values))
            return out
        index = INDEX[self._result.wide]
        offsets, columns = place.copy(self._result.offsets, index), place.copy(self._result.columns, index)
        sums = self._fill(values, place.empty(self.entries, self._dtype))
        return place.pack(place.result_kind(a), self.shape, offsets, columns, sums)

    def _from_values(self, arrays: Sequence[Array], out: Array | None) -> Array:
        place, values = self._place, []
        for name, matrix, array in zip(self._names, self._operands, arrays, strict=False):
            values.append(self._arranged(name, matrix, self._vector(name, array, matrix.pattern[2])))
        if out is None:
            return self._fill(values, place.empty(self.entries, self._dtype))
        return self._fill(values, self._checked_out(self._vector("out", out, self.entries), values))

    def _vector(self, name: str, array: Array, length: int) -> Array:
        check_place(self._place, "the plan", name, array)
        array = self._place.check_dense(name, array)
        if array.shape != (length,):
            raise ValueError(f"the values of {name} have shape {tuple(array.shape)}, but the plan needs ({length},)")
        return array

    def _arranged(self, name: str, matrix: Matrix, values: Array) -> Array:
        dtype = self._place.name_of(values.dtype)
        if dtype is None:
            raise unsupported(name, values.dtype)
        if promote(dtype, self._dtype) != self._dtype:
            raise TypeError(f"{name} holds {dtype}, but the plan computes in {self._dtype}")
        return matrix.arranged(values, self._dtype)

    def _take_fingerprints(self, matrices: dict[str, Matrix]) -> dict[str, int]:
        names = {matrix.pattern: name for name, matrix in reversed(matrices.items())}
        found = _native.inspect(self._place.queue(), [(name, pattern) for pattern, name in names.items()])
        by_pattern = dict(zip(names, found, strict=True))
        return {name: by_pattern[matrix.pattern][1] for name, matrix in matrices.items()}

    def _check_patterns(self, given: dict[str, Matrix]) -> None:
        for name, matrix in given.items():
            planned = self._patterns[name]
            if matrix.outline != planned.outline:
                raise ValueError(f"{name} is {_describe(matrix)}, but the plan is for {_describe(planned)}")
        for name, fingerprint in self._take_fingerprints(given).items():
            if fingerprint != self._fingerprints[name]:
                raise ValueError(f"{name} has another pattern than the plan is for; make a new plan")

    def _checked_out(self, out: Array, values: Sequence[Array]) -> Array:
        place = self._place
        if place.names.get(out.dtype) != self._dtype:
            raise TypeError(f"out holds {out.dtype}, but the plan computes in {self._dtype}")
        if place.flat(out) is not out:
            raise ValueError("the values of out must be contiguous")
        start, size = place.address(out), out.itemsize
        for array in values:
            if -self.entries * size < start - place.address(array) < array.shape[0] * size and self.entries:
                raise ValueError("out shares memory with an operand")
        place.start_writing(out)
        return out

    def _fill(self, values: Sequence[Array], out: Array) -> Array:
        place, own = self._place, self._stream
        addresses, current = list(map(place.address, values)), place.stream()
        if self._transposes_p:
            addresses.append(addresses[1])
        # The plan's memory belongs to the stream that made it, so fills run there, in order with the current one.
        with self._lock:
            if current[0] != own[0]:
                place.order(current, own)
            self._prepared.fill(addresses, (*self._result.pattern[4:6], place.address(out)), False)
            if current[0] != own[0]:
                place.order(own, current)
        return out


def _describe(matrix: Matrix) -> str:
    (rows, cols), entries, wide, transposed = matrix.outline
    return f"{rows}×{cols} with {entries} entries by {'columns' if transposed else 'rows'} and {INDEX[wide]} indices"


class Plan(_Refills):
    """The analysis of ``a @ b``, from `rowfold.plan`. It keeps its own copy of the patterns.

    Attributes:
        shape: the result's rows and columns.
        entries: the result's stored entries.
    """

    def __init__(
        self,
        a: Sparse,
        b: Sparse,
        *,
        mask: Sparse | None = None,
        exclude: Sparse | None = None,
        semiring: str = "plus_times",
    ) -> None:
        matrices = read_all(a, b)
        super().__init__(product_form(matrices[0], a, mask, exclude, None, None, semiring), matrices)

    @making_room
    def __call__(self, a: Sparse, b: Sparse, *, out: Sparse | None = None) -> Sparse:
        """``a @ b``, as a new matrix or in the values of `out`, which is an earlier result.

        Raises `ValueError`, before anything is written, if a pattern is not the planned one.
        """
        return self._from_matrices(a, b, None, out)

    @making_room
    def values(self, a_values: Array, b_values: Array, *, out: Array | None = None) -> Array:
        """The result's values from the operands', with no look at any pattern and no wait for a GPU.

        Each is a 1-D array in stored order, such as ``a.data`` or ``a.values()``.
        """
        return self._from_values((a_values, b_values), out)


class GalerkinPlan(_Refills):
    """The analysis of ``r @ (a @ p)``, from `rowfold.plan_galerkin`. It is like a `Plan`, and also keeps ``a @ p``."""

    def __init__(self, a: Sparse, p: Sparse, r: Sparse | None = None) -> None:
        super().__init__(GALERKIN, read_all(a, p, r, GALERKIN.names))

    @making_room
    def __call__(self, a: Sparse, p: Sparse, r: Sparse | None = None, *, out: Sparse | None = None) -> Sparse:
        """As `Plan.__call__`. It takes `r` if it was planned with one."""
        self._check_restriction(r)
        return self._from_matrices(a, p, r, out)

    @making_room
    def values(
        self, a_values: Array, p_values: Array, r_values: Array | None = None, *, out: Array | None = None
    ) -> Array:
        """As `Plan.values`."""
        self._check_restriction(r_values)
        return self._from_values((a_values, p_values, r_values), out)

    def _check_restriction(self, r: object) -> None:
        if (r is None) != self._transposes_p:
            raise ValueError(
                f"the plan was made {'without R, and takes none' if self._transposes_p else 'with R, and needs it'}"
            )


@making_room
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


@making_room
def plan_galerkin(a: Sparse, p: Sparse, r: Sparse | None = None) -> GalerkinPlan:
    """Analyses ``galerkin(a, p, r)`` once, for many coarse operators from matrices with these patterns.

    >>> import rowfold, scipy.sparse as sp
    >>> a, p = sp.csr_array([[1.0, 2.0], [0.0, 3.0]]), sp.csr_array([[1.0], [1.0]])
    >>> coarsen = rowfold.plan_galerkin(a, p)
    >>> coarsen(2 * a, p).toarray()
    array([[12.]])
    """
    return GalerkinPlan(a, p, r)
