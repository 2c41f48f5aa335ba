import numpy as np
import pytest
import rowfold
import scipy.sparse as sp
from matrices import assert_holds, assert_same_bits, messy, stored, tidy


@pytest.mark.parametrize("dtype", ["float32", "complex128"])
@pytest.mark.parametrize("form", ["csr", "csc", "coo"])
def test_it_follows_the_dense_formula_and_conjugates_nothing(lib, dtype, form):
    rng = np.random.default_rng(1)
    for m, n, coarse in (7, 3, 4), (5, 9, 1), (4, 0, 2), (0, 3, 0):
        a, p, r = (messy(rng, shape, dtype, form) for shape in ((m, m), (m, n), (coarse, m)))
        for left, given in (p.T, ()), (r, (lib.sparse(r),)):
            operands = lib.sparse(a), lib.sparse(p), *given
            expected = left.toarray() @ a.toarray() @ p.toarray(), stored(left) @ stored(a) @ stored(p)
            assert_holds(lib.back(rowfold.galerkin(*operands)), *expected)
            assert_holds(lib.back(rowfold.plan_galerkin(*operands)(*operands)), *expected)


@pytest.mark.parametrize("restricts", [False, True])
def test_a_refill_has_the_bits_of_two_products(lib, restricts):
    rng = np.random.default_rng(2)
    matrices = [tidy(rng, shape) for shape in ((40, 40), (40, 9), (7, 40))][: 2 + restricts]
    plan = rowfold.plan_galerkin(*map(lib.sparse, matrices))
    out = plan(*map(lib.sparse, matrices))
    for matrix in matrices:
        matrix.data = rng.random(matrix.nnz)
    a, p, *r = operands = list(map(lib.sparse, matrices))
    expected = lib.back(rowfold.matmul(r[0] if r else lib.transpose(p), rowfold.matmul(a, p)))
    assert_same_bits(lib.back(rowfold.galerkin(*operands)), expected)
    assert plan(*operands, out=out) is out
    assert_same_bits(lib.back(out), expected)
    np.testing.assert_array_equal(lib.host(plan.values(*map(lib.values, operands))), expected.data)


def test_integers_and_booleans_keep_their_types():
    a, p = sp.csr_array([[1, 2], [0, 3]]), sp.csr_array([[True], [True]])
    assert_holds(rowfold.galerkin(a, p), np.array([[6]]), [[True]])
    assert_holds(rowfold.galerkin(a > 0, p), np.array([[True]]), [[True]])
    with pytest.raises(ValueError, match="exact only below"):
        rowfold.galerkin(a, p * 2**26)


def test_errors_name_a_p_and_r():
    a, p = sp.eye_array(3, format="csr"), sp.eye_array(3, 2, format="csr")
    malformed = p.copy()
    malformed.indices[1] = 5
    plan = rowfold.plan_galerkin(a, p)
    for call, error, message in [
        (lambda: rowfold.galerkin(p, a), ValueError, "A is 3×2 and P is 3×3"),
        (lambda: rowfold.galerkin(p, sp.eye_array(2)), ValueError, "needs a square A"),
        (lambda: rowfold.galerkin(a, p, p), ValueError, "needs 3 columns in R, and R is 3×2"),
        (lambda: rowfold.galerkin(a, malformed), ValueError, "^P: row 1 stores column 5"),
        (lambda: rowfold.galerkin(a, p, malformed.T), ValueError, "^R is stored by columns"),
        (lambda: rowfold.galerkin(a, p.toarray()), TypeError, "P is dense"),
        (lambda: plan(a, p[:, ::-1]), ValueError, "P has another pattern"),
        (lambda: plan(a, p, p.T), ValueError, "made without R"),
        (lambda: rowfold.plan_galerkin(a, p, p.T).values(a.data, p.data), ValueError, "made with R"),
    ]:
        with pytest.raises(error, match=message):
            call()
