"""Masks, thresholds, top-k and semirings, against dense references."""

import numpy as np
import pytest
import rowfold
import scipy.sparse as sp
from matrices import assert_holds, assert_same_bits, messy, stored, tidy

FORMS = "csr", "csc", "coo"
# The operator that makes a term, the one that joins terms, and the latter's identity.
SEMIRINGS = {
    "plus_times": (np.multiply, np.add, 0),
    "min_plus": (np.add, np.minimum, np.inf),
    "max_plus": (np.add, np.maximum, -np.inf),
    "max_times": (np.multiply, np.maximum, -np.inf),
    "max_min": (np.minimum, np.maximum, -np.inf),
    "or_and": (np.logical_and, np.maximum, 0),
    "plus_pair": (lambda x, y: np.ones_like(x * y), np.add, 0),
}


def fold(a, b, semiring="plus_times"):
    """The dense values of a product, and its places."""
    multiply, join, identity = SEMIRINGS[semiring]
    meets = stored(a)[:, :, None] & stored(b)
    terms = multiply(a.toarray()[:, :, None], b.toarray()).astype(float)
    places = meets.any(axis=1)
    return np.where(places, join.reduce(terms, axis=1, where=meets, initial=identity), 0), places


def largest(values, places, k):
    kept = np.zeros_like(places)
    for row, (line, present) in enumerate(zip(values, places, strict=True)):
        kept[row, sorted(np.flatnonzero(present), key=lambda column: -line[column])[:k]] = True
    return kept


def test_the_triangles_of_the_complete_graph_on_four_vertices(lib):
    lower = lib.sparse(sp.csr_array(np.tril(np.ones((4, 4)), -1)))
    paths = lib.back(rowfold.matmul(lower, lower, mask=lower))
    assert dict(paths.todok()) == {(2, 0): 1, (3, 0): 2, (3, 1): 1}


def test_ties_go_to_the_lower_column_and_nan_comes_last(lib):
    one = lib.sparse(sp.csr_array([[1.0]]))
    for row, k, columns in ([3, 0.5, 3, 4], 2, [0, 3]), ([np.nan, -np.inf, 1, np.nan], 3, [0, 1, 2]):
        assert list(lib.back(rowfold.matmul(one, lib.sparse(sp.csr_array([row])), top_k=k)).indices) == columns


@pytest.mark.parametrize("semiring", SEMIRINGS)
def test_every_option_together_follows_the_dense_formula(lib, semiring):
    rng = np.random.default_rng(1)
    for trial in range(32):
        m, k, n = rng.integers(0 if trial % 8 == 0 else 1, 9, 3)
        shapes = (m, k), (k, n), (m, n), (m, n), (m, n)
        a, b, d, mask, exclude = (messy(rng, shape, form=rng.choice(FORMS)) for shape in shapes)
        values, places = fold(a, b, semiring)
        options, (_, join, identity) = {"semiring": semiring}, SEMIRINGS[semiring]
        if trial & 1 and join is not np.add:
            addend = d.toarray() != 0 if semiring == "or_and" else d.toarray()
            values = join(np.where(places, values, identity), np.where(stored(d), addend, identity))
        elif trial & 1:
            values, options["alpha"], options["beta"] = -2 * values + 3 * d.toarray(), -2.0, 3
        else:
            values, options["alpha"] = -2 * values, -2.0
        if trial & 1:
            places, options["add"] = places | stored(d), lib.sparse(d)
        if trial & 2:
            places, options["mask"] = places & stored(mask), lib.sparse(mask)
        if trial & 4:
            places, options["exclude"] = places & ~stored(exclude), lib.sparse(exclude)
        if trial & 8:
            places, options["above"] = places & (values > -2), -2
        if trial & 16:
            places, options["top_k"] = largest(values, places, 2), np.int8(2)
        operands = lib.sparse(a), lib.sparse(b)
        assert_holds(lib.back(rowfold.matmul(*operands, **options)), np.where(places, values, 0), places)
        assert rowfold.count(*operands, **options).entries == places.sum()


@pytest.mark.parametrize("dtype", ["bool", "int8", "complex128", "longdouble"])
@pytest.mark.parametrize("form", ["csr", "csc", "coo", "bsr", "lil", "dok"])
def test_a_masks_type_and_format_change_nothing(dtype, form):
    rng = np.random.default_rng(2)
    a, mask = tidy(rng, (20, 20), "float32"), tidy(rng, (20, 20)).sign()
    converted = mask.astype(dtype).tobsr((1, 1)) if form == "bsr" else mask.astype(dtype).asformat(form)
    whole = rowfold.matmul(a, a)
    for option, places in ("mask", stored(mask)), ("exclude", ~stored(mask)):
        result = rowfold.matmul(a, a, **{option: converted})
        assert_holds(result, np.where(places, whole.toarray(), np.float32(0)), places & stored(whole))


def test_a_mask_with_wider_indices_widens_the_result():
    a, mask = sp.csr_array([[1.0, 2.0], [0.0, 3.0]]), sp.csr_array([[0, 1], [1, 0]])
    mask.indptr, mask.indices = mask.indptr.astype("int64"), mask.indices.astype("int64")
    result = rowfold.matmul(a, a, mask=mask)
    assert (dict(result.todok()), result.indices.dtype) == ({(0, 1): 8}, "int64")


@pytest.mark.parametrize(
    ("dtype", "semiring", "expected", "value"),
    [
        ("bool", "or_and", "bool", True),
        ("bool", "max_min", "bool", True),
        ("bool", "plus_pair", "int64", 300),
        ("bool", "min_plus", "int64", 2),
        ("int8", "plus_pair", "int64", 300),
        ("int8", "or_and", "int8", 1),
        ("uint8", "min_plus", "uint8", 2),
        ("float32", "plus_pair", "float32", 300),
        ("complex64", "or_and", "complex64", 1),
    ],
)
def test_counts_have_room_whatever_the_operands_type(dtype, semiring, expected, value):
    row = sp.csr_array(np.ones((1, 300), dtype))
    result = rowfold.matmul(row, row.T, semiring=semiring)
    assert (result.dtype, result[0, 0]) == (expected, value)


def test_a_selection_sees_booleans_and_not_counts_of_paths():
    a, b = sp.csr_array([[True, True]]), sp.csr_array([[True, True], [False, True]])
    assert list(rowfold.matmul(a, b, top_k=1).indices) == [0]
    assert rowfold.matmul(a, b, above=1).nnz == 0
    assert list(rowfold.matmul(a, b, top_k=1, semiring="plus_pair").indices) == [1]


def test_integers_stay_exact_or_are_refused():
    one, large = sp.csr_array([[1]]), sp.csr_array([[-(2**52), 2**52, 5]])
    assert rowfold.matmul(one, large, semiring="min_plus").data.tolist() == [1 - 2**52, 1 + 2**52, 6]
    assert rowfold.matmul(one, large, top_k=1).data.tolist() == [2**52]
    assert rowfold.matmul(one, 4 * large, semiring="plus_pair").data.tolist() == [1, 1, 1]
    for options in {"semiring": "min_plus"}, {"semiring": "max_min"}, {"above": 2**60}:
        with pytest.raises(ValueError, match="row 0, column 0 .* has terms"):
            rowfold.matmul(one, 4 * large, **options)


@pytest.mark.parametrize("semiring", SEMIRINGS)
def test_a_plan_keeps_its_masks_and_semiring(lib, semiring):
    rng = np.random.default_rng(3)
    a, mask, exclude = (tidy(rng, (30, 30)) for _ in range(3))
    options = {"mask": lib.sparse(mask.tocoo()), "exclude": lib.sparse(exclude), "semiring": semiring}
    plan = rowfold.plan(lib.sparse(a), lib.sparse(a), **options)
    b = lib.sparse(-3 * a)
    expected = lib.back(rowfold.matmul(b, b, **options))
    del options
    assert 0 < plan.entries == expected.nnz < mask.nnz
    assert_same_bits(lib.back(plan(b, b)), expected)
    np.testing.assert_array_equal(lib.host(plan.values(lib.values(b), lib.values(b))), expected.data)


SQUARE = sp.csr_array([[1.0, 2.0], [0.0, 3.0]])
MALFORMED = sp.csr_array(([1.0], [0], [0, 1, 1]), (2, 2))
MALFORMED.indices[0] = 7


@pytest.mark.parametrize("function", [rowfold.matmul, rowfold.count])
@pytest.mark.parametrize(
    ("options", "error", "message"),
    [
        ({"mask": sp.eye_array(3)}, ValueError, "their product is 2×2, but the mask is 3×3"),
        ({"exclude": sp.eye_array(2, 3)}, ValueError, "but the excluded mask is 2×3"),
        ({"mask": np.eye(2)}, TypeError, "the mask is dense"),
        ({"mask": MALFORMED}, ValueError, "the mask: row 0 stores column 7"),
        ({"exclude": MALFORMED.T}, ValueError, "the excluded mask is stored by columns"),
        ({"top_k": 0}, ValueError, "at least 1, not 0"),
        ({"top_k": -3}, ValueError, "at least 1, not -3"),
        ({"top_k": 2.0}, TypeError, "must be an integer"),
        ({"top_k": True}, TypeError, "must be an integer"),
        ({"above": np.nan}, ValueError, "the threshold is NaN"),
        ({"above": 1j}, TypeError, "must be a real number"),
        ({"above": "1"}, TypeError, "must be a real number"),
        ({"semiring": "tropical"}, ValueError, "there are plus_times, min_plus"),
        ({"semiring": min}, TypeError, "must be a name"),
        ({"alpha": 1j, "top_k": 1}, ValueError, "complex values have no order"),
        ({"alpha": 1j, "semiring": "max_min"}, ValueError, "complex values have no order"),
    ],
)
def test_bad_options_say_what_is_wrong(function, options, error, message):
    with pytest.raises(error, match=message):
        function(SQUARE, SQUARE, **options)


def test_a_selection_cannot_be_planned_and_any_k_is_taken():
    for options in {"above": 0}, {"top_k": 1}:
        with pytest.raises(ValueError, match="cannot be planned"):
            rowfold.plan(SQUARE, SQUARE, **options)
    assert rowfold.matmul(SQUARE, SQUARE, top_k=10**30).nnz == 3
