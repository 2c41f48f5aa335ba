import itertools

import numpy as np
import pytest
import rowfold
import scipy.sparse as sp
from matrices import assert_holds, messy, stored

NAMES = "bool int8 uint8 int16 int32 uint32 int64 uint64 float32 float64 complex64 complex128".split()


def test_types_promote_as_in_scipy():
    for left, right in itertools.product(NAMES, repeat=2):
        a, b = sp.csr_array(np.array([[1, 2], [0, 3]], left)), sp.csr_array(np.array([[4, 0], [5, 1]], right))
        assert_holds(rowfold.matmul(a, b), (a @ b).toarray(), np.ones((2, 2), bool))
        assert_holds(rowfold.add(a, b), (a + b).toarray(), np.ones((2, 2), bool))


@pytest.mark.parametrize("alpha", [2, 0.5, 1j, np.float64(3), np.float32(2), np.int64(2)])
@pytest.mark.parametrize("dtype", ["int8", "float32", "complex64"])
def test_scalars_promote_as_in_numpy(dtype, alpha):
    dense = np.array([[1, 2], [0, 3]], dtype)
    a = sp.csr_array(dense)
    assert_holds(rowfold.matmul(a, a, alpha=alpha), alpha * (dense @ dense), dense != 0)


def test_mixed_types_and_booleans_work_in_every_library(lib):
    rng = np.random.default_rng(1)
    a, b = messy(rng, (8, 8), "float32"), messy(rng, (8, 8), "float64")
    flags = messy(rng, (8, 8), "bool", "coo")
    flags = sp.coo_array((np.tile(flags.data, 2), (np.tile(flags.row, 2), np.tile(flags.col, 2))), (8, 8))
    for left, right in (a, b), (flags, flags), (flags, b):
        c = lib.back(rowfold.matmul(lib.sparse(left), lib.sparse(right)))
        assert_holds(c, left.toarray() @ right.toarray(), stored(left) @ stored(right))


def integers(lib, rows, dtype="int64"):
    if not lib.has_integers:
        pytest.skip("the library has no sparse integers")
    return lib.sparse(sp.csr_array(np.array(rows, dtype)))


def test_integers_are_exact_up_to_the_limit(lib):
    a, b = integers(lib, [[2**26 + 1, -1]]), integers(lib, [[2**26 + 3], [1]])
    c = lib.back(rowfold.matmul(a, b))
    assert (c.dtype, c.data.tolist()) == (np.int64, [(2**26 + 1) * (2**26 + 3) - 1])


def test_integers_are_refused_where_they_could_round(lib):
    # The true result is 1, and float64 would give 0.
    a, b = integers(lib, [[0, 0], [2**53 + 1, -(2**53)]]), integers(lib, [[1], [1]])
    with pytest.raises(ValueError, match=r"row 1, column 0 .* exact only below 2\*\*53"):
        rowfold.matmul(a, b)
    with pytest.raises(ValueError, match="exact only"):
        rowfold.add(b, b, alpha=2**60 + 1, beta=-(2**60))


def test_integers_are_refused_where_they_would_wrap(lib):
    a = integers(lib, [[1, 0], [0, 12]], "int8")
    with pytest.raises(ValueError, match="row 1, column 1 is 144, which int8 cannot hold"):
        rowfold.matmul(a, a)
    b = integers(lib, [[1]], "uint8")
    with pytest.raises(ValueError, match="is -1, which uint8 cannot hold"):
        rowfold.add(b, b, beta=-2)


@pytest.mark.parametrize("name", ["float16", "bfloat16"])
def test_half_tensors_are_summed_in_float32(tensors, name):
    torch = tensors.torch
    # In either half type, 2048 + 1 is 2048.
    x = tensors.array(np.array([[2048.0] + [1.0] * 16], np.float32)).to(getattr(torch, name))
    a, ones = rowfold.from_dense(x), torch.ones_like(x).T
    c = rowfold.matmul(a, rowfold.from_dense(ones))
    for result in c, rowfold.sddmm(c, x, ones):
        assert (result.dtype, result.values().tolist()) == (x.dtype, [2064])


def test_repeats_that_would_cancel_by_rounding_are_refused_under_or_and():
    a = sp.coo_array((np.array([2**53 + 1, -(2**53)]), ([0, 0], [0, 0])))
    with pytest.raises(ValueError, match="exact only .* convert the operands to floats"):
        rowfold.matmul(a, sp.csr_array([[1]]), semiring="or_and")
