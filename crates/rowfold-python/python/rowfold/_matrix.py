"""A sparse operand as the Rust part takes it, and the count and fill that make a result."""

from collections.abc import Callable, Sequence
from typing import Literal, TypeAlias, TypeVar

from . import _native
from ._libraries import Place, check_place, place_of
from ._types import CODES, INTEGERS, Array, Scalar, Sparse, unsupported

# Offsets, columns and values.
Csr: TypeAlias = tuple[Array, Array, Array]
Count = TypeVar("Count")

INDEX = {False: "int32", True: "int64"}
NARROW_LIMIT = 2**31 - 1


class Matrix:
    """CSR arrays, of the matrix or of its transpose. Their lengths and types are checked, but not what they hold."""

    __slots__ = ("columns", "dtype", "offsets", "order", "pattern", "place", "shape", "values", "wide")

    def __init__(
        self, place: Place, shape: tuple[int, int], arrays: Csr, dtype: str, wide: bool, transposed: bool = False
    ) -> None:
        self.place, self.shape = place, shape
        self.dtype, self.wide = dtype, wide
        # The values are the caller's own array. If there is an order, it picks them in that of the columns.
        self.offsets, self.columns, self.values = offsets, columns, _ = arrays
        self.order: Array | None = None
        (rows, cols), address = shape[::-1] if transposed else shape, place.address
        self.pattern = (rows, cols, columns.shape[0], wide, address(offsets), address(columns), transposed)

    @property
    def outline(self) -> tuple[tuple[int, int], int, bool, bool]:
        """All of the pattern that is known without reading an array."""
        return self.shape, self.pattern[2], self.wide, self.pattern[6]

    def arranged(self, values: Array, dtype: str) -> Array:
        """Values in stored order, as Rust reads them."""
        place = self.place
        values = place.convert(values, dtype)
        return place.flat(values if self.order is None else values[self.order])

    def transposed(self) -> "Matrix":
        """The same arrays, read the other way."""
        arrays, (rows, cols) = (self.offsets, self.columns, self.values), self.shape
        twin = Matrix(self.place, (cols, rows), arrays, self.dtype, self.wide, not self.pattern[6])
        twin.order = self.order
        return twin

    def with_own_indices(self) -> "Matrix":
        """The same pattern, in arrays that the caller cannot change, and no values."""
        offsets, columns = (self.place.copy(array, INDEX[self.wide]) for array in (self.offsets, self.columns))
        twin = Matrix(self.place, self.shape, (offsets, columns, None), self.dtype, self.wide, self.pattern[6])
        twin.order = self.order
        return twin

    def canonical(self, values: Array | None, dtype: str) -> Csr:
        """New CSR arrays with sorted rows and repeats added, as the sum with an empty matrix."""
        place, index = self.place, INDEX[self.wide]
        offsets = place.empty(self.shape[0] + 1, index)
        offsets[:] = 0
        nothing = Matrix(place, self.shape, (offsets, place.empty(0, index), None), dtype, self.wide)
        return combine(SUM, (self, nothing), None if values is None else (values, nothing.columns), dtype, 1, 1)

    def without_repeated_booleans(self, name: str) -> "Matrix":
        """Repeats of a boolean mean "or", which they no longer would as numbers."""
        if _native.inspect(self.place.queue(), [(name, self.pattern)])[0][0]:
            return self
        offsets, columns, sums = self.canonical(self.arranged(self.values, "float32"), "float32")
        return Matrix(self.place, self.shape, (offsets, columns, sums != 0), "bool", is_wide(self.place, offsets))


class Form:
    """All that decides a result besides its operands with values and their scalars."""

    __slots__ = ("above", "kind", "masks", "names", "native", "selects", "semiring", "top_k", "wide")

    def __init__(
        self,
        kind: Literal["product", "sum", "galerkin"],
        masks: tuple[Matrix | None, Matrix | None] = (None, None),
        above: float | None = None,
        top_k: int | None = None,
        semiring: str = "plus_times",
    ) -> None:
        mask, exclude = (None if matrix is None else matrix.pattern for matrix in masks)
        self.native = _native.Form(kind, mask, exclude, (above, top_k), semiring)
        # The native form has only the masks' addresses, so these keep their arrays alive.
        self.masks, self.wide = masks, any(matrix and matrix.wide for matrix in masks)
        self.above, self.top_k, self.selects = above, top_k, above is not None or top_k is not None
        self.kind, self.semiring, self.names = kind, self.native.semiring, self.native.names

    def shape(self, matrices: Sequence[Matrix]) -> tuple[int, int]:
        """The result's, if the operands go together."""
        return matrices[2 if self.kind == "galerkin" else 0].shape[0], matrices[1].shape[1]

    def is_wide(self, matrices: Sequence[Matrix]) -> bool:
        return self.wide or matrices[0].wide or matrices[1].wide or matrices[-1].wide

    def formula(self, matrices: Sequence[Matrix], dtype: str, scalars: tuple[complex, complex]) -> "_native._Formula":
        return self.native, CODES[dtype], *scalars, [matrix.pattern for matrix in matrices]


SUM = Form("sum")


def is_wide(place: Place, indices: Array) -> bool:
    return place.names[indices.dtype] == "int64"


def read(place: Place, name: str, operand: Sparse, is_pattern: bool = False) -> Matrix:
    form, outer, inner, values = place.unpack(name, operand)
    (rows, cols), names = operand.shape, place.names
    dtype = "bool" if is_pattern else names.get(values.dtype) or place.name_of(values.dtype)
    if dtype is None:
        raise unsupported(name, values.dtype)
    entries = inner.shape
    lines = entries if form == "coo" else ((rows if form == "csr" else cols) + 1,)
    if len(entries) != 1 or values.shape != entries or outer.shape != lines:
        first = "row indices" if form == "coo" else "offsets"
        raise ValueError(
            f"{name} is a {rows}×{cols} {form.upper()} matrix with {first} of shape {tuple(outer.shape)}, indices of "
            f"shape {tuple(entries)} and values of shape {tuple(values.shape)}, but needs {lines[0] if lines else 0} "
            f"{first} and one value for each index"
        )
    index = names.get(outer.dtype)
    wide = index != "int32" or rows | cols | entries[0] > NARROW_LIMIT
    if index != INDEX[wide] or names.get(inner.dtype) != index:
        for array in outer, inner:
            if place.name_of(array.dtype) not in INTEGERS:
                raise TypeError(f"{name} has indices of type {array.dtype}, but they must be integers")
        outer, inner, wide = place.convert(outer, "int64"), place.convert(inner, "int64"), True
    outer, inner = place.flat_indices(outer), place.flat_indices(inner)
    if form != "coo":
        return Matrix(place, (rows, cols), (outer, inner, values), dtype, wide, form == "csc")
    offsets, order = _sort_by_row(place, name, outer, rows, wide)
    matrix = Matrix(place, (rows, cols), (offsets, inner if order is None else inner[order], values), dtype, wide)
    matrix.order = order
    return matrix


def _sort_by_row(place: Place, name: str, row_indices: Array, rows: int, wide: bool) -> tuple[Array, Array | None]:
    """The offsets of coordinates, and their stable order by row unless they are in it.

    Both are the transpose of a matrix with one row for each entry. The libraries' own conversions trust the indices,
    and add repeats in orders that would give other bits on each.
    """
    entries = row_indices.shape[0]
    positions = place.arange(entries + 1, INDEX[wide])
    by_row = Matrix(place, (rows, entries), (positions, row_indices, None), "float32", wide, transposed=True)
    try:
        offsets, order, _ = by_row.canonical(None, "float32")
    except ValueError:
        at = int(row_indices.argmin() if row_indices.min() < 0 else row_indices.argmax())
        raise ValueError(f"{name}: entry {at} is in row {int(row_indices[at])}, but there are {rows} rows") from None
    return offsets, None if (order == positions[:entries]).all() else order


def read_all(a: Sparse, b: Sparse, d: Sparse | None = None, names: Sequence[str] = "ABD") -> list[Matrix]:
    """A, B, and D if there is one, which must be in one place."""
    place = place_of("A", a)
    first = read(place, "A", a)
    matrices = [first, first]
    if b is not a:
        check_place(place, "A", names[1], b)
        matrices[1] = read(place, names[1], b)
    if d is not None:
        check_place(place, "A", names[2], d)
        matrices.append(read(place, names[2], d))
    return matrices


def count_widening(
    place: Place, rows: int, wide: bool, count: Callable[[bool, int], Count]
) -> tuple[Count, Array, str]:
    """Runs `count(wide, offsets)`, again with 64 bits if 32 overflow. Also gives the offsets and their type."""
    offsets = place.empty(rows + 1, INDEX[wide])
    try:
        return count(wide, place.address(offsets)), offsets, INDEX[wide]
    except _native.Overflow:
        if wide:
            raise
    return count_widening(place, rows, True, count)


def prepare(
    device: _native.Device,
    form: Form,
    matrices: Sequence[Matrix],
    addresses: Sequence[int] | None,
    dtype: str,
    scalars: tuple[complex, complex],
) -> tuple[_native.Prepared, Array, str]:
    formula, rows, wide = form.formula(matrices, dtype, scalars), form.shape(matrices)[0], form.is_wide(matrices)
    return count_widening(
        matrices[0].place, rows, wide, lambda w, at: _native.Prepared(device, formula, addresses, w, at)
    )


def combine(
    form: Form, matrices: Sequence[Matrix], values: Sequence[Array] | None, dtype: str, alpha: Scalar, beta: Scalar
) -> Csr:
    """A result from arranged values of a type that Rust has, or without values its pattern."""
    place = matrices[0].place
    address = place.address
    addresses = () if values is None else tuple(map(address, values))
    scalars = complex(alpha), complex(beta)
    prepared, offsets, index = prepare(place.queue(), form, matrices, addresses, dtype, scalars)
    entries = prepared.entries
    columns, sums = place.empty(entries, index), place.empty(0 if values is None else entries, dtype)
    prepared.fill(addresses, (address(offsets), address(columns), address(sums)), True)
    return offsets, columns, sums
