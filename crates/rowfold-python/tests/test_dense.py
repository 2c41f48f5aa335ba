import numpy as np
import pytest
import rowfold
import scipy.sparse as sp
from matrices import assert_holds, dense, messy, stored


def layouts(lib, array):
    """The same matrix row-major, column-major, and with gaps."""
    padded = np.repeat(np.pad(array, 1), 2, axis=1)
    return lib.array(array), lib.array(array.T.copy()).T, lib.array(padded)[1:-1, 2:-2:2]


@pytest.mark.parametrize("dtype", ["float32", "complex128"])
def test_sampled_products_equal_masked_dense_ones(lib, dtype):
    rng = np.random.default_rng(1)
    for trial in range(12):
        m, n = map(int, rng.integers(0, 3 if trial < 3 else 30, 2))
        k = (0, 5, 32)[trial % 3]
        s = messy(rng, (m, n), dtype, rng.choice(["csr", "csc", "coo"]))
        if trial % 2:
            s = s.tocsr()
            s.sum_duplicates()
        x, y = dense(rng, (m, k), dtype), dense(rng, (k, n), dtype)
        given = lib.sparse(s), layouts(lib, x)[rng.integers(3)], layouts(lib, y)[rng.integers(3)]
        assert_holds(lib.back(rowfold.sddmm(*given)), (x @ y) * stored(s), stored(s))
        c = lib.back(rowfold.sddmm(*given, alpha=2, beta=-1))
        assert_holds(c, 2 * (x @ y) * stored(s) - s.toarray(), stored(s))


def test_a_sampled_product_ignores_old_values_and_shares_no_array():
    s = sp.csr_array(np.array([[np.nan, 0], [0, 1]]))
    c = rowfold.sddmm(s, np.eye(2), np.array([[0.0, 5], [6, 7]]))
    assert c.data.tolist() == [0, 7]
    c.eliminate_zeros()
    assert (s.indptr.tolist(), s.indices.tolist()) == ([0, 1, 2], [0, 1])


def test_sampled_integers_are_exact_or_refused():
    s, x = sp.csr_array(np.array([[3]])), np.array([[2**20, -5]])
    assert_holds(rowfold.sddmm(s, x, x.T, beta=2), x @ x.T + 6, [[True]])
    with pytest.raises(ValueError, match="exact only"):
        rowfold.sddmm(s, x << 10, x.T << 10)


@pytest.mark.parametrize("dtype", ["float32", "complex128", "bool", "int64"])
def test_nonzeros_equal_numpys(lib, dtype):
    rng = np.random.default_rng(2)
    for shape in (0, 3), (3, 0), (1, 1), (37, 70):
        x = dense(rng, shape, dtype) * (rng.random(shape) < 0.3)
        if dtype == "int64":
            x *= 2**60 + 1
        for given in layouts(lib, x):
            assert rowfold.count_nonzero(given) == np.count_nonzero(x)
            for axis in 0, 1, -1, -2:
                np.testing.assert_array_equal(lib.host(rowfold.count_nonzero(given, axis)), np.count_nonzero(x, axis))
            if dtype != "int64" or lib.has_integers:
                assert_holds(lib.back(rowfold.from_dense(given)), x, x != 0)
            else:
                with pytest.raises(TypeError, match="would hold int64"):
                    rowfold.from_dense(given)


def test_numpy_arrays_may_have_any_strides():
    x = dense(np.random.default_rng(3), (5, 6))
    packed = np.zeros((5, 6), "i1,f8")
    packed["f1"] = x
    s = sp.csr_array(np.ones((5, 5)))
    for view in x[::-1, ::-2], np.broadcast_to(x[0], (5, 6)), packed["f1"], x.astype(">f8"), x.view(np.matrix):
        plain = np.array(view, "float64")
        assert_holds(rowfold.from_dense(view), plain, plain != 0)
        np.testing.assert_array_equal(rowfold.sddmm(s, view, view.T).toarray(), plain @ plain.T)
    assert rowfold.count_nonzero(x.reshape(5, 3, 2)) == rowfold.count_nonzero(x.ravel()) == np.count_nonzero(x)
