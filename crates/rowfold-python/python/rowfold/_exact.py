"""Results of the types that Rust does not compute in.

Integers are computed in float64, which holds each one below 2**53. A sum of products is exact if the same sum of their
magnitudes is below that, since no partial sum is then any larger. Rounding is monotonic, so computing that bound in
float64 never takes it from above the limit to below.
"""

import math
from collections.abc import Callable, Sequence
from typing import TypeAlias

import numpy as np

from ._libraries import Place
from ._matrix import Csr, Form, Matrix, combine
from ._types import COMPUTED_IN, INTEGERS, Array, Scalar

_LIMIT = 2**53

# A result from values and two scalars.
Run: TypeAlias = Callable[[Sequence[Array], Scalar, Scalar], Csr]


def compute_as(
    place: Place,
    dtype: str,
    run: Run,
    arrays: Sequence[Array],
    alpha: Scalar,
    beta: Scalar,
    bound: Run | None = None,
) -> Csr:
    """`run(arrays, alpha, beta)`, whose arrays have the type that `dtype` is computed in, with values of `dtype`.

    From their magnitudes, `bound` gives a limit for every step of `run`. By default it is `run` itself.
    """
    offsets, columns, values = result = run(arrays, alpha, beta)
    if dtype in INTEGERS:
        scalars = abs(complex(alpha)), abs(complex(beta))
        magnitudes = [abs(array) for array in arrays]
        # This holds every term of every entry. Half of the limit allows for its own rounding.
        crude = math.prod(1 + float(array.sum()) for array in magnitudes) * (1 + sum(scalars))
        if crude >= _LIMIT / 2:
            _, _, bounds = bounded = (bound or run)(magnitudes, *scalars)
            if bounds.shape[0] and bounds[at := int(bounds.argmax())] >= _LIMIT:
                raise ValueError(
                    f"{_locate(bounded, at)} has terms whose magnitudes add up to about {float(bounds[at]):.4g}, but "
                    "integers are exact only below 2**53; convert the operands to floats for a rounded result"
                )
    if dtype in INTEGERS and values.shape[0]:
        limits = np.iinfo(dtype)
        for at in int(values.argmin()), int(values.argmax()):
            if not limits.min <= (value := int(values[at])) <= limits.max:
                raise ValueError(f"{_locate(result, at)} is {value}, which {dtype} cannot hold; convert the operands")
    return offsets, columns, place.convert(values, dtype)


def combine_as(
    form: Form, matrices: Sequence[Matrix], arrays: Sequence[Array], dtype: str, alpha: Scalar, beta: Scalar
) -> Csr:
    """`combine`, for such a type."""

    def run(arrays: Sequence[Array], alpha: Scalar, beta: Scalar) -> Csr:
        return combine(form, matrices, arrays, COMPUTED_IN[dtype], alpha, beta)

    def bound(magnitudes: Sequence[Array], alpha: Scalar, beta: Scalar) -> Csr:
        semiring = form.semiring
        if semiring in ("min_plus", "max_min"):
            # No term exceeds the greatest |a| + |b|, which is the least of the negated ones.
            semiring, alpha, magnitudes = "min_plus", -alpha, [-magnitudes[0], -magnitudes[1], *magnitudes[2:]]
        # An entry that a selection drops must be exact too, so each row's largest bound is wanted.
        largest = Form(form.kind, form.masks, None, 1 if form.selects else None, semiring)
        return combine(largest, matrices, magnitudes, COMPUTED_IN[dtype], alpha, beta)

    return compute_as(matrices[0].place, dtype, run, arrays, alpha, beta, bound)


def _locate(result: Csr, position: int) -> str:
    offsets, columns, _ = result
    return f"the result at row {int((offsets <= position).sum()) - 1}, column {int(columns[position])}"
