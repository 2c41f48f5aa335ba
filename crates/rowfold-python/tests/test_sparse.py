import pickle

import numpy as np
import pytest
import rowfold
import scipy.sparse as sp
from matrices import assert_holds, assert_same_bits, messy, stored, tidy

TYPES = [("float64", "int32"), ("float32", "int64"), ("complex64", "int32"), ("complex128", "int64")]


@pytest.mark.parametrize(("dtype", "index"), TYPES)
def test_products_and_sums_equal_dense_ones(lib, dtype, index):
    rng = np.random.default_rng(1)
    for trial in range(25):
        m, k, n = map(int, rng.integers(0, 3 if trial < 8 else 40, 3))
        shapes = (m, k), (k, n), (m, n), (m, n)
        a, b, d, e = (messy(rng, shape, dtype, rng.choice(["csr", "csc", "coo"]), index) for shape in shapes)
        given = [lib.sparse(matrix) for matrix in (a, b, d, e)]
        product, places = a.toarray() @ b.toarray(), stored(a) @ stored(b)
        assert_holds(lib.back(rowfold.matmul(*given[:2])), product, places)
        c = rowfold.matmul(*given[:2], alpha=2, add=given[2], beta=-0.5)
        assert_holds(lib.back(c), 2 * product - 0.5 * d.toarray(), places | stored(d))
        c = rowfold.add(*given[2:], alpha=0, beta=3)
        assert_holds(lib.back(c), 3 * e.toarray(), stored(d) | stored(e))
        size = rowfold.count(*given[:2])
        assert (size.entries, size.products) == (places.sum(), stored(a).sum(0) @ stored(b).sum(1))


def test_every_library_gives_the_same_bits(lib):
    rng = np.random.default_rng(2)
    a = messy(rng, (9, 300), form="coo")
    a.data = rng.normal(size=a.nnz)
    given = lib.sparse(a)
    c = lib.back(rowfold.matmul(given, lib.transpose(given), alpha=0.1))
    assert_same_bits(c, rowfold.matmul(a, a.T, alpha=0.1))
    np.testing.assert_allclose(c.toarray(), 0.1 * (a @ a.T).toarray(), atol=1e-12)


def test_a_transposed_view_works_and_count_gives_the_bytes(lib):
    a = tidy(np.random.default_rng(3), (30, 20))
    given = lib.sparse(a)
    c = rowfold.matmul(lib.transpose(given), given)
    np.testing.assert_allclose(lib.back(c).toarray(), (a.T @ a).toarray())
    assert rowfold.count(lib.transpose(given), given).bytes == sum(lib.host(array).nbytes for array in lib.arrays(c))


def test_operands_are_never_modified(lib):
    a = messy(np.random.default_rng(4), (20, 20))
    given = lib.sparse(a)
    rowfold.matmul(given, lib.transpose(given), add=given)
    for now, then in zip(lib.arrays(given), (a.indptr, a.indices, a.data), strict=True):
        np.testing.assert_array_equal(lib.host(now), then)


def test_the_result_is_of_the_kind_given_and_works_in_its_library(lib):
    a = tidy(np.random.default_rng(5), (12, 12))
    given = lib.sparse(a)
    c = rowfold.matmul(given, given)
    assert type(c) is type(given)
    assert getattr(c, "has_canonical_format", True) and getattr(c, "has_sorted_indices", True)
    np.testing.assert_allclose(lib.host(c @ lib.array(np.ones(12))), a @ (a @ np.ones(12)))


@pytest.mark.parametrize("form", ["csr", "csc", "coo", "bsr", "dia", "dok", "lil"])
@pytest.mark.parametrize("flavour", ["array", "matrix"])
def test_scipy_formats_are_all_taken(form, flavour):
    dense = np.array([[1.0, 0, 2, 0], [0, 0, 3, 0], [4, 0, 0, 5], [0, 6, 0, 0]])
    a = getattr(sp, f"{form}_{flavour}")(dense)
    c = rowfold.matmul(a, a)
    assert type(c) is getattr(sp, f"csr_{flavour}")
    np.testing.assert_array_equal(c.toarray(), dense @ dense)


def test_scipy_arrays_may_be_strided_swapped_misaligned_read_only_or_too_long():
    a = tidy(np.random.default_rng(6), (15, 15))
    expected = rowfold.matmul(a, a)
    changes = [
        lambda array: np.repeat(array, 2)[::2],
        lambda array: array.astype(array.dtype.newbyteorder()),
        lambda array: np.frombuffer(b"." + array.tobytes(), array.dtype, offset=1),
    ]
    for change in changes:
        b = a.copy()
        b.indptr, b.indices, b.data = map(change, (a.indptr, a.indices, a.data))
        assert_same_bits(rowfold.matmul(b, b), expected)
    b = a.copy()
    b.indptr, b.indices, b.data = a.indptr.astype(np.uint16), np.append(a.indices, -7), np.append(a.data, 1.0)
    assert_same_bits(rowfold.matmul(b, a), expected)


def test_a_large_scipy_result_behaves_like_any_other():
    a = sp.diags_array([1.0, -1.0], offsets=[0, 1], shape=(200_000, 200_000), format="csr")
    c = rowfold.add(a, a.T, beta=-1)
    assert_same_bits(pickle.loads(pickle.dumps(c)), c)
    c.eliminate_zeros()
    c.data *= 2
    assert (c != 2 * (a - a.T)).nnz == 0 and c.nnz == 399_998


def test_indices_are_wide_when_an_operand_needs_it():
    a = sp.csr_array(np.array([[2.0, 3.0]]))
    b = sp.csr_array(([5.0, 7.0], [2**40, 3], [0, 1, 2]), shape=(2, 2**41))
    c = rowfold.matmul(a, b)
    assert (c.indices.tolist(), c.data.tolist(), c.indptr.dtype) == ([3, 2**40], [21, 10], np.int64)
    assert rowfold.matmul(a.T, a).indices.dtype == np.int32


def test_a_count_past_32_bits_widens_the_indices(monkeypatch):
    column = sp.csr_array(np.ones((46_341, 1), np.float32))
    requests = []

    def empty(length, dtype):
        # The result itself would take 26 GB, so this stops it after the count.
        requests.append((length, dtype))
        if dtype == "int64":
            raise OverflowError
        return np.empty(length, dtype)

    monkeypatch.setattr(rowfold._libraries.backend_of("A", column), "empty", empty)
    with pytest.raises(OverflowError):
        rowfold.matmul(column, column.T)
    assert requests == [(46_342, "int32"), (46_342, "int64")]
    assert rowfold.count(column, column.T) == (46_341**2, 46_341**2, 12 * 46_341**2 + 8 * 46_342)
