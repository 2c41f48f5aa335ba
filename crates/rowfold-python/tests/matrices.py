"""Seeded operands. Their values are small whole numbers unless said otherwise, so that any order of sums is exact."""

import numpy as np
import scipy.sparse as sp


def dense(rng, shape, dtype="float64"):
    values = rng.integers(-4, 5, shape)
    return (values + 1j * rng.integers(-4, 5, shape) if np.dtype(dtype).kind == "c" else values).astype(dtype)


def messy(rng, shape, dtype="float64", form="csr", index="int32"):
    """With unsorted and repeated indices, and stored zeros."""
    entries = int(rng.integers(0, 4 * max(shape) + 1)) if min(shape) else 0
    rows, columns = (rng.integers(0, max(size, 1), entries).astype(index) for size in shape)
    values = dense(rng, entries, dtype)
    if form == "coo":
        return sp.coo_array((values, (rows, columns)), shape)
    outer, inner, lines = (rows, columns, shape[0]) if form == "csr" else (columns, rows, shape[1])
    offsets = np.searchsorted(np.sort(outer), np.arange(lines + 1)).astype(index)
    return getattr(sp, f"{form}_array")((values, inner, offsets), shape)


def tidy(rng, shape, dtype="float64"):
    """Canonical CSR, with values that round."""
    return sp.random_array(shape, density=0.2, format="csr", dtype=dtype, random_state=rng)


def stored(matrix):
    """A dense mask of the stored places."""
    matrix = matrix.tocoo()
    mask = np.zeros(matrix.shape, bool)
    mask[matrix.row, matrix.col] = True
    return mask


def assert_holds(result, values, places):
    assert result.dtype == values.dtype
    np.testing.assert_array_equal(stored(result), places)
    np.testing.assert_array_equal(result.toarray(), values)


def assert_same_bits(left, right):
    assert (left.shape, left.dtype) == (right.shape, right.dtype)
    np.testing.assert_array_equal(left.indptr, right.indptr)
    np.testing.assert_array_equal(left.indices, right.indices)
    assert left.data.tobytes() == right.data.tobytes()
