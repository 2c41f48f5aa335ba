"""The options of a product: their checks, and what they mean for its type."""

import numbers

from ._libraries import Place, check_place
from ._matrix import Form, Matrix, read
from ._types import INTEGERS, Sparse

PRODUCT, GALERKIN = Form("product"), Form("galerkin")
# Any more is more than a row can hold.
_LARGEST_K = 2**63


def product_form(
    left: Matrix, a: Sparse, mask: Sparse | None, exclude: Sparse | None, above: object, top_k: object, semiring: object
) -> Form:
    """Checks a product's options. `left` was read from `a`, which often is the mask too."""
    if not isinstance(semiring, str):
        raise TypeError(f"semiring is of type {type(semiring).__name__}, but must be a name such as 'min_plus'")
    if mask is None and exclude is None and above is None and top_k is None and semiring == "plus_times":
        return PRODUCT
    masks = _mask(left, a, "the mask", mask), _mask(left, a, "the excluded mask", exclude)
    return Form("product", masks, _threshold(above), _k(top_k), semiring)


def _mask(left: Matrix, a: Sparse, name: str, mask: Sparse | None) -> Matrix | None:
    if mask is None:
        return None
    if mask is a:
        return left
    check_place(left.place, "A", name, mask)
    return read(left.place, name, mask, is_pattern=True)


def _threshold(above: object) -> float | None:
    if above is not None and not isinstance(above, numbers.Real):
        raise TypeError(f"above is of type {type(above).__name__}, but must be a real number")
    return None if above is None else float(above)


def _k(top_k: object) -> int | None:
    if top_k is None:
        return None
    if isinstance(top_k, bool) or not isinstance(top_k, numbers.Integral):
        raise TypeError(f"top_k is of type {type(top_k).__name__}, but must be an integer")
    if top_k < 1:
        raise ValueError(f"top_k must be at least 1, not {top_k}")
    return min(int(top_k), _LARGEST_K)


def factor_kind(place: Place, form: Form, dtype: str) -> str:
    """The part that A or B takes in promotion. Counts of pairs, and sums of booleans, need more room than they have."""
    counts = form.semiring == "plus_pair" and dtype in INTEGERS
    return place.count_type if counts or (dtype == "bool" and form.semiring in ("plus_pair", "min_plus")) else dtype


def for_booleans(form: Form, has_addend: bool) -> Form:
    """A boolean result is computed as numbers that are zero or not, and a selection must see just 0 and 1."""
    if not form.selects:
        return form
    if has_addend:
        raise TypeError("above and top_k take no boolean result with an added term; convert the operands to numbers")
    return Form("product", form.masks, form.above, form.top_k, "or_and")
