"""Results of the types that Rust does not compute in.

Integers are computed in float64, which holds each one below 2**53. A sum of products is exact if the same sum of their
magnitudes is below that, since no partial sum is then any larger. Rounding is monotonic, so computing that bound in
float64 never takes it from above the limit to below.
"""

import math
from collections.abc import Callable, Sequence

import numpy as np

from ._libraries import Place
from ._matrix import Csr
from ._types import INTEGERS, Array, Scalar

_LIMIT = 2**53


def compute_as(
    place: Place,
    dtype: str,
    run: Callable[[Sequence[Array], Scalar, Scalar], Csr],
    arrays: Sequence[Array],
    alpha: Scalar,
    beta: Scalar,
) -> Csr:
    """`run(arrays, alpha, beta)`, whose arrays have the type that `dtype` is computed in, with values of `dtype`."""
    offsets, columns, values = result = run(arrays, alpha, beta)
    if dtype in INTEGERS and values.shape[0]:
        scalars = abs(complex(alpha)), abs(complex(beta))
        magnitudes = [abs(array) for array in arrays]
        # This holds every term of every entry. Half of the limit allows for its own rounding.
        crude = math.prod(1 + float(array.sum()) for array in magnitudes) * (1 + sum(scalars))
        if crude >= _LIMIT / 2:
            bounds = run(magnitudes, *scalars)[2]
            if bounds[at := int(bounds.argmax())] >= _LIMIT:
                raise ValueError(
                    f"{_locate(result, at)} has terms whose magnitudes add up to about {float(bounds[at]):.4g}, but "
                    "integers are exact only below 2**53; convert the operands to floats for a rounded result"
                )
        limits = np.iinfo(dtype)
        for at in int(values.argmin()), int(values.argmax()):
            if not limits.min <= (value := int(values[at])) <= limits.max:
                raise ValueError(f"{_locate(result, at)} is {value}, which {dtype} cannot hold; convert the operands")
    return offsets, columns, place.convert(values, dtype)


def _locate(result: Csr, position: int) -> str:
    offsets, columns, _ = result
    return f"the result at row {int((offsets <= position).sum()) - 1}, column {int(columns[position])}"
