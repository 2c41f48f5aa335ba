import copy
import pickle

import numpy as np
import pytest
import rowfold
import scipy.sparse as sp
from matrices import assert_same_bits, messy, tidy


@pytest.mark.parametrize("form", ["csr", "csc", "coo"])
def test_a_plan_gives_the_bits_of_matmul(lib, form):
    rng = np.random.default_rng(1)
    a, b = messy(rng, (30, 20), form=form), tidy(rng, (20, 25))
    plan = rowfold.plan(lib.sparse(a), lib.sparse(b))
    out = plan(lib.sparse(a), lib.sparse(b))
    assert (plan.shape, plan.entries) == ((30, 25), lib.back(out).nnz)
    for _ in range(2):
        a.data, b.data = rng.normal(size=a.nnz), rng.normal(size=b.nnz)
        expected, given = rowfold.matmul(a, b), (lib.sparse(a), lib.sparse(b))
        assert_same_bits(lib.back(plan(*given)), expected)
        assert plan(*given, out=out) is out
        assert_same_bits(lib.back(out), expected)
        values = plan.values(lib.array(a.data), lib.array(-b.data))
        np.testing.assert_array_equal(lib.host(values), -expected.data)
        assert plan.values(lib.array(a.data), lib.array(b.data), out=values) is values
        np.testing.assert_array_equal(lib.host(values), expected.data)


def test_a_plan_refuses_other_patterns_and_writes_nothing(lib):
    a = lib.sparse(sp.csr_array(np.array([[1.0, 0], [0, 2]])))
    moved = lib.sparse(sp.csr_array(np.array([[0, 5.0], [0, 6]])))
    plan = rowfold.plan(a, a)
    out = plan(a, a)
    with pytest.raises(ValueError, match="B has another pattern"):
        plan(a, moved, out=out)
    with pytest.raises(ValueError, match="out has another pattern"):
        plan(a, a, out=moved)
    with pytest.raises(ValueError, match=r"A is 2×2 with 4 entries .* but the plan is for 2×2 with 2 entries"):
        plan(lib.sparse(sp.csr_array(np.ones((2, 2)))), a)
    assert lib.back(out).data.tolist() == [1, 4] and lib.back(moved).data.tolist() == [5, 6]


def test_a_plan_survives_changes_to_the_arrays_that_it_was_given_or_gave():
    a = sp.csr_array(np.array([[1.0, 2], [0, 3]]))
    plan = rowfold.plan(a, a)
    c = plan(a, a)
    a.indices[:] = c.indices[:] = c.indptr[:] = 2**30
    assert plan.values(a.data, a.data).tolist() == [1, 8, 9]
    with pytest.raises(ValueError, match="A: row 0 stores column"):
        plan(a, a)


def test_a_plan_refuses_values_that_it_cannot_use():
    a = sp.csr_array(np.eye(3, dtype="float32"))
    plan, values = rowfold.plan(a, a), a.data
    frozen = np.frombuffer(bytes(12), "float32")
    for error, message, call in [
        (ValueError, r"B have shape \(2,\)", lambda: plan.values(values, values[:2])),
        (TypeError, "B holds float64", lambda: plan.values(values, np.ones(3))),
        (TypeError, "out holds float64", lambda: plan.values(values, values, out=np.ones(3))),
        (ValueError, "contiguous", lambda: plan.values(values, values, out=np.ones(6, "float32")[::2])),
        (ValueError, "read-only", lambda: plan.values(values, values, out=frozen)),
        (ValueError, "shares memory", lambda: plan(a, a, out=a)),
        (ValueError, "not stored as", lambda: plan(a, a, out=a.todok())),
        (TypeError, "would hold int32", lambda: rowfold.plan(a.astype("int32"), a.astype("int8"))),
    ]:
        with pytest.raises(error, match=message):
            call()


@pytest.mark.parametrize("form", ["csr", "csc", "coo"])
def test_values_are_refused_once_their_matrix_has_been_sorted_in_place(form):
    arrays = (np.array([0, 0, 1]), np.array([1, 0, 1])) if form == "coo" else (np.array([1, 0, 1]), np.array([0, 2, 3]))
    values = np.array([1.0, 2, 3])
    a = sp.coo_array((values, arrays)) if form == "coo" else getattr(sp, f"{form}_array")((values, *arrays))
    plan = rowfold.plan(a, a)
    np.testing.assert_array_equal(plan.values(a.data, a.data), rowfold.matmul(a, a).data)
    a.sum_duplicates()
    with pytest.raises(ValueError, match="A has been sorted in place"):
        plan.values(a.data, a.data)


def test_values_are_refused_for_a_format_that_was_converted():
    a = sp.bsr_array(np.arange(1.0, 17).reshape(4, 4), blocksize=(2, 2))
    plan = rowfold.plan(a, a)
    np.testing.assert_array_equal(plan(a, a).toarray(), (a @ a).toarray())
    with pytest.raises(ValueError, match="A was converted for the plan"):
        plan.values(a.data.ravel(), a.data.ravel())


@pytest.mark.parametrize("duplicate", [copy.deepcopy, lambda plan: pickle.loads(pickle.dumps(plan))])
def test_a_copied_or_pickled_plan_gives_the_same_bits(lib, duplicate):
    rng = np.random.default_rng(2)
    a, p, mask = map(lib.sparse, (messy(rng, (20, 20), form="coo"), tidy(rng, (20, 8)), tidy(rng, (20, 8))))
    for plan in rowfold.plan(a, p, exclude=mask, semiring="min_plus"), rowfold.plan_galerkin(a, p):
        assert_same_bits(lib.back(duplicate(plan)(a, p)), lib.back(plan(a, p)))


def test_a_plan_opens_from_the_first_version_of_its_pickled_state():
    indices = {"outer": np.array([0, 2, 3], "int32"), "inner": np.array([0, 1, 1], "int32")}
    a = {"format": "csr", "shape": (2, 2), **indices, "is_converted": False, "unsorted": None}
    plan = rowfold.Plan.__new__(rowfold.Plan)
    plan.__setstate__({"version": 1, "dtype": "float64", "semiring": "plus_times", "operands": {"A": a, "B": a}})
    assert plan.values(np.array([1.0, 2, 3]), np.array([1.0, 2, 3])).tolist() == [1, 8, 9]
    assert b"rowfold._" not in pickle.dumps(plan)
