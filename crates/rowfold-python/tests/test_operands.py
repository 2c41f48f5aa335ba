"""Operands and scalars in their less usual forms."""

import numpy as np
import pytest
import rowfold
import scipy.sparse as sp
from matrices import stored


def test_stored_zeros_are_kept_in_every_format():
    a = sp.dia_array((np.array([[1.0, 0, 2], [9, 3, 0]]), [0, 1]), shape=(3, 3))
    c = rowfold.add(a, sp.csr_array((3, 3)))
    assert (c.indptr.tolist(), c.indices.tolist(), c.data.tolist()) == ([0, 2, 4, 5], [0, 1, 1, 2, 2], [1, 3, 0, 0, 2])
    for form in "csc", "coo", "lil", "dok":
        np.testing.assert_array_equal(stored(rowfold.add(c.asformat(form), sp.csr_array((3, 3)))), stored(c))


def test_unused_room_after_the_last_value_is_ignored():
    a = sp.csr_array(np.array([[1.0, 2], [0, 3]]))
    a.data = np.append(a.data, np.nan)
    assert rowfold.matmul(a, a).data.tolist() == [1, 8, 9]


def test_a_0d_array_is_a_scalar(lib):
    a, half = lib.sparse(sp.csr_array(np.array([[1.0, 2], [0, 3]]))), lib.array(np.array(0.5))
    assert lib.back(rowfold.matmul(a, a, alpha=half, above=half)).data.tolist() == [4, 4.5]
    assert lib.back(rowfold.add(a, a, beta=half)).data.tolist() == [1.5, 3, 4.5]


def test_a_large_result_can_be_made_writeable_again():
    c = rowfold.add(*[sp.eye_array(300_000, format="csr")] * 2)
    c.data.flags.writeable = False
    c.data.flags.writeable = True
    c.data[0] = 5
    c.prune()
    assert c.sum() == 600_003


@pytest.mark.parametrize("form", ["csr", "coo"])
def test_1d_arrays_multiply_as_in_scipy(form):
    a, v = sp.csr_array([[1, 2], [0, 3]]), sp.coo_array(np.array([1, 2])).asformat(form)
    for result, expected in [
        (rowfold.matmul(a, v), [5, 6]),
        (rowfold.matmul(v, a), [1, 8]),
        (rowfold.matmul(sp.csr_matrix(a), v, add=v, beta=10, exclude=sp.coo_array(np.array([1, 0]))), [0, 26]),
        (rowfold.matmul(v, a, top_k=1), [0, 8]),
        (rowfold.add(v, v), [2, 4]),
    ]:
        assert (result.shape, result.toarray().tolist()) == ((2,), expected)
    assert rowfold.matmul(v, v) == 5 and rowfold.count(a, v).entries == 2
    with pytest.raises(ValueError, match="top_k selects within rows"):
        rowfold.matmul(a, v, top_k=1)


def test_1d_tensors_multiply_alike(tensors):
    a, v = tensors.sparse(sp.csr_array([[1.0, 2], [0, 3]])), tensors.array(np.array([1.0, 2])).to_sparse()
    assert rowfold.matmul(a, v).to_dense().tolist() == [5, 6]
    assert rowfold.matmul(v, a).to_dense().tolist() == [1, 8]
    assert rowfold.matmul(v, v).item() == 5


@pytest.mark.parametrize("form", ["csr", "coo"])
@pytest.mark.parametrize("inner", [2**30, 2**40])
def test_a_huge_inner_size_costs_nothing(form, inner):
    rng = np.random.default_rng(1)
    rows, ranks, values = rng.integers(0, 100, 2000), rng.integers(0, 500, 2000), rng.integers(1, 5, 2000) * 1.0
    x, narrow = (sp.coo_array((values, (rows, ranks * step)), (100, 500 * step)) for step in (inner // 500, 1))
    x = x.asformat(form)
    for gram in rowfold.matmul(x, x.T), rowfold.plan(x, x.T)(x, x.T):
        np.testing.assert_array_equal(gram.toarray(), (narrow @ narrow.T).toarray())


def test_sparse_matrices_are_not_needed_for_sparse_arrays(monkeypatch):
    a = sp.csr_array([[2.0]])
    monkeypatch.delattr(sp, "spmatrix")
    monkeypatch.delattr(sp, "csr_matrix")
    assert type(rowfold.matmul(a, a)) is sp.csr_array
