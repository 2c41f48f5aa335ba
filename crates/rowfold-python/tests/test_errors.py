import numpy as np
import pytest
import rowfold
import scipy.sparse as sp
from matrices import messy

GOOD = sp.csr_array(np.array([[1.0, 2, 0], [0, 3, 0], [0, 0, 4]]))


def damaged(form, array, position, value):
    matrix = GOOD.asformat(form, copy=True)
    getattr(matrix, array)[position] = value
    return matrix


def given(lib, matrix):
    # SciPy's own copy would check some of the arrays.
    return matrix if lib.name == "scipy" else lib.sparse(matrix)


@pytest.mark.parametrize(
    ("damage", "message"),
    [
        (("csr", "indices", 2, 9), "B: row 1 stores column 9, but there are 3 columns"),
        (("csr", "indices", 0, -1), "B: row 0 stores column -1"),
        (("csr", "indptr", 0, 1), "B: the first offset is 1"),
        (("csr", "indptr", 2, 1), "B: the offsets of row 1 decrease from 2 to 1"),
        (("csr", "indptr", 3, 99), "B: row 2 ends at offset 99"),
        (("csc", "indices", 0, 7), "B is stored by columns, and in its transpose row 0 stores column 7"),
        (("coo", "row", 2, 3), "B: entry 2 is in row 3, but there are 3 rows"),
        (("coo", "row", 1, -5), "B: entry 1 is in row -5"),
        (("coo", "col", 3, 8), "B: row 2 stores column 8"),
    ],
)
def test_a_malformed_operand_is_named_with_its_fault(lib, damage, message):
    good, bad, x = lib.sparse(GOOD), given(lib, damaged(*damage)), lib.array(np.ones((3, 3)))
    for function in rowfold.matmul, rowfold.add, rowfold.count, rowfold.plan:
        with pytest.raises(ValueError, match=message):
            function(good, bad)
    with pytest.raises(ValueError, match="S" + message[1:]):
        rowfold.sddmm(bad, x, x)
    assert lib.back(rowfold.matmul(good, good)).data.tolist() == [1, 8, 9, 16]


def test_random_damage_gives_an_error_or_a_valid_result(lib):
    rng, refused = np.random.default_rng(1), 0
    for _ in range(100):
        a = messy(rng, (6, 6), form=rng.choice(["csr", "csc"]))
        array = a.indices if a.nnz and rng.random() < 0.5 else a.indptr
        array[rng.integers(len(array))] = rng.choice([-(2**31), -1, 0, 3, 6, 2**31 - 1])
        a = given(lib, a)
        try:
            c = rowfold.matmul(a, a, add=a)
        except ValueError:
            refused += 1
        else:
            lib.back(c)
    assert 30 < refused < 100


def test_arrays_of_the_wrong_length_or_type_are_refused():
    for name, array, error in [
        ("indptr", GOOD.indptr[:-1], ValueError),
        ("indptr", GOOD.indptr[:0], ValueError),
        ("data", GOOD.data[:-1], ValueError),
        ("indices", GOOD.indices.reshape(2, 2), ValueError),
        ("indices", GOOD.indices.astype(float), TypeError),
        ("data", GOOD.data.astype(object), TypeError),
        ("data", GOOD.data.astype(np.longdouble), TypeError),
    ]:
        bad = GOOD.copy()
        setattr(bad, name, array)
        with pytest.raises(error, match=r"^B "):
            rowfold.matmul(GOOD, bad)
    blocks = GOOD.tobsr()
    blocks.indices[0] = 50
    with pytest.raises(ValueError, match=r"^A: "):
        rowfold.matmul(blocks, GOOD)


def test_operands_that_do_not_go_together_are_refused(lib):
    a, wide, x = lib.sparse(GOOD), lib.sparse(GOOD[:2]), lib.array(np.ones((3, 2)))
    for error, message, call in [
        (ValueError, "A is 3×3 and B is 2×3", lambda: rowfold.matmul(a, wide)),
        (ValueError, "A is 3×3 and B is 2×3", lambda: rowfold.add(a, wide)),
        (ValueError, "but D is 2×3", lambda: rowfold.matmul(a, a, add=wide)),
        (ValueError, "X is 3×2 and Y is 3×2", lambda: rowfold.sddmm(a, x, x)),
        (ValueError, "two dimensions", lambda: rowfold.from_dense(x[0])),
        (ValueError, "axis is 2", lambda: rowfold.count_nonzero(x, axis=2)),
        (TypeError, "B is dense", lambda: rowfold.matmul(a, x)),
        (TypeError, "X is sparse", lambda: rowfold.sddmm(a, a, x)),
        (TypeError, "B is of type list", lambda: rowfold.matmul(a, [[1.0]])),
        (TypeError, "alpha is of type str", lambda: rowfold.matmul(a, a, alpha="2")),
    ]:
        with pytest.raises(error, match=message):
            call()
    if lib.name != "scipy":
        with pytest.raises(TypeError, match="but B is in SciPy"):
            rowfold.matmul(a, GOOD)


def test_a_result_larger_than_memory_is_a_memory_error(lib):
    tall, one = sp.coo_array((2**46, 3)), lib.sparse(GOOD)
    with pytest.raises(MemoryError):
        rowfold.matmul(lib.sparse(tall), one)
    with pytest.raises(MemoryError):
        rowfold.matmul(lib.transpose(lib.sparse(sp.csr_array((3, 2**46)))), one)
    assert lib.back(rowfold.matmul(one, one)).nnz == 4


def test_a_tensor_that_requires_a_gradient_is_refused(tensors):
    a, x = tensors.sparse(GOOD), tensors.array(np.ones((3, 3)))
    with pytest.raises(ValueError, match="B requires a gradient"):
        rowfold.matmul(a, tensors.sparse(GOOD).requires_grad_())
    with pytest.raises(ValueError, match="Y requires a gradient"):
        rowfold.sddmm(a, x, x.clone().requires_grad_())
