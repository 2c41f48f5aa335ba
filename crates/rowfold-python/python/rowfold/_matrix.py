"""A sparse operand as the Rust part takes it."""

from dataclasses import dataclass, replace

from . import _native
from ._libraries import ArrayBackend, check_backend
from ._types import COMPUTED_IN, INT32_MAX, INTEGERS, Array, Sparse, unsupported


@dataclass(slots=True, eq=False)
class Matrix:
    """The arrays of a CSR, CSC or COO matrix. Their lengths and types are checked, but not what they hold."""

    format: str
    shape: tuple[int, int]
    entries: int
    # The type of both index arrays: int32 or int64.
    index: str
    # The offsets, or the rows of COO.
    outer: Array
    inner: Array
    # The framework's own array, and its type.
    stored_values: Array
    dtype: str
    # What Rust reads, if anything: the values, contiguous and in the type that it computes in.
    values: Array | None = None


def read(backend: ArrayBackend, name: str, operand: Sparse, is_mask: bool = False) -> Matrix:
    form, outer, inner, values = backend.unpack(name, operand)
    (rows, cols), names = operand.shape, backend.names
    dtype = "bool" if is_mask else names.get(values.dtype) or backend.name_of(values.dtype)
    if dtype is None:
        raise unsupported(name, values.dtype)
    inner_shape = inner.shape
    outer_shape = inner_shape if form == "coo" else ((rows if form == "csr" else cols) + 1,)
    if len(inner_shape) != 1 or values.shape != inner_shape or outer.shape != outer_shape:
        first = "row indices" if form == "coo" else "offsets"
        raise ValueError(
            f"{name} is a {rows}×{cols} {form.upper()} matrix with {first} of shape {tuple(outer.shape)}, indices of "
            f"shape {tuple(inner_shape)} and values of shape {tuple(values.shape)}, but needs "
            f"{outer_shape[0] if outer_shape else 0} {first} and one value for each index"
        )
    entries, given = inner_shape[0], names.get(outer.dtype)
    index = "int32" if given == "int32" and max(rows, cols, entries) <= INT32_MAX else "int64"
    if given != index or names.get(inner.dtype) != index:
        for array in outer, inner:
            if backend.name_of(array.dtype) not in INTEGERS:
                raise TypeError(f"{name} has indices of type {array.dtype}, but they must be integers")
        index = "int64"
        outer, inner = backend.convert(outer, index), backend.convert(inner, index)
    outer, inner = backend.flat_indices(outer), backend.flat_indices(inner)
    return Matrix(form, (rows, cols), entries, index, outer, inner, values, dtype)


def read_all(backend: ArrayBackend, a: Sparse, **others: Sparse) -> dict[str, Matrix]:
    """A and the other operands by their names. Those that are A itself share its `Matrix`."""
    matrices = {"A": read(backend, "A", a)}
    for name, operand in others.items():
        if operand is a:
            matrices[name] = matrices["A"]
        else:
            check_backend(backend, "A", name, operand)
            matrices[name] = read(backend, name, operand)
    return matrices


def load_values(backend: ArrayBackend, name: str, matrix: Matrix, dtype: str) -> None:
    """Gives a matrix the values that Rust reads for a result of this type."""
    if matrix.values is not None:
        return
    if matrix.dtype == "bool" and dtype != "bool":
        merge_repeated_booleans(backend, name, matrix)
    matrix.values = backend.flat(backend.convert(matrix.stored_values, COMPUTED_IN[dtype]))


def merge_repeated_booleans(backend: ArrayBackend, name: str, matrix: Matrix) -> None:
    """Repeats of a boolean mean "or", which they would not as numbers. A matrix with any gets new arrays."""
    numbers = replace(matrix, values=backend.flat(backend.convert(matrix.stored_values, "float32")))
    merged = _native.sum_repeats(backend, backend.queue(), name, numbers)
    if merged is not None and len(merged[1]) < matrix.entries:
        matrix.outer, matrix.inner, sums = merged
        matrix.format = "csr"
        matrix.entries = len(sums)
        matrix.stored_values = sums != 0
