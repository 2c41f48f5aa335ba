"""The formulas that the Rust part computes, and the checks of a product's options."""

import numbers
from dataclasses import dataclass
from typing import Any, ClassVar, TypeAlias

import numpy as np

from ._libraries import ArrayBackend, backend_of, check_backend
from ._matrix import Matrix, read
from ._types import INTEGERS, Scalar, Sparse, kind_of

# Any more is more than a row can hold.
_LARGEST_K = 2**63


@dataclass(slots=True)
class Product:
    """alpha * (a @ b) + beta * d, or a part of it. Without a semiring, a refill takes that of its plan."""

    kind: ClassVar[str] = "product"
    a: Matrix
    b: Matrix
    d: Matrix | None = None
    alpha: complex = 1 + 0j
    beta: complex = 1 + 0j
    mask: Matrix | None = None
    exclude: Matrix | None = None
    above: float | None = None
    top_k: int | None = None
    semiring: str | None = None

    @property
    def shape(self) -> tuple[int, int]:
        return self.a.shape[0], self.b.shape[1]

    @property
    def selects(self) -> bool:
        """Whether the result's pattern depends on the values."""
        return self.above is not None or self.top_k is not None


@dataclass(slots=True)
class Sum:
    """alpha * a + beta * b."""

    kind: ClassVar[str] = "sum"
    a: Matrix
    b: Matrix
    alpha: complex
    beta: complex

    @property
    def shape(self) -> tuple[int, int]:
        return self.a.shape


@dataclass(slots=True)
class Galerkin:
    """r @ (a @ p), where r is otherwise the transpose of p."""

    kind: ClassVar[str] = "galerkin"
    a: Matrix
    p: Matrix
    r: Matrix | None

    @property
    def shape(self) -> tuple[int, int]:
        return self.p.shape[1] if self.r is None else self.r.shape[0], self.p.shape[1]


Formula: TypeAlias = Product | Sum | Galerkin


def read_mask(backend: ArrayBackend, name: str, mask: Sparse | None, a: Sparse, left: Matrix) -> Matrix | None:
    """`left` was read from `a`, which often is the mask too."""
    if mask is None:
        return None
    if mask is a:
        return left
    check_backend(backend, "A", name, mask)
    return read(backend, name, mask, is_mask=True)


def _unwrapped(name: str, option: Any) -> Any:
    """The number in a 0-d array, and anything else as it is."""
    is_array = getattr(option, "ndim", None) == 0 and not isinstance(option, np.generic)
    return backend_of(name, option).number(name, option) if is_array else option


def read_scalar(name: str, scalar: Scalar) -> tuple[complex, str]:
    """The value of alpha or beta, and the part that it takes in promotion."""
    number = _unwrapped(name, scalar)
    kind = kind_of(name, number)
    return complex(number), kind


def check_threshold(above: object) -> float | None:
    above = _unwrapped("above", above)
    if above is not None and not isinstance(above, numbers.Real):
        raise TypeError(f"above is of type {type(above).__name__}, but must be a real number")
    return None if above is None else float(above)


def check_top_k(top_k: object) -> int | None:
    if top_k is None:
        return None
    top_k = _unwrapped("top_k", top_k)
    if isinstance(top_k, bool) or not isinstance(top_k, numbers.Integral):
        raise TypeError(f"top_k is of type {type(top_k).__name__}, but must be an integer")
    if top_k < 1:
        raise ValueError(f"top_k must be at least 1, not {top_k}")
    return min(int(top_k), _LARGEST_K)


def check_semiring(semiring: object) -> str:
    """Its name, with underscores. Rust knows which names there are."""
    if not isinstance(semiring, str):
        raise TypeError(f"semiring is of type {type(semiring).__name__}, but must be a name such as 'min_plus'")
    return semiring.replace("-", "_")


def factor_kind(backend: ArrayBackend, semiring: str | None, dtype: str) -> str:
    """The part that A or B takes in promotion. Counts of pairs, and sums of booleans, need more room than they have."""
    counts_pairs = semiring == "plus_pair" and (dtype in INTEGERS or dtype == "bool")
    adds_booleans = semiring in ("min_plus", "max_plus") and dtype == "bool"
    return backend.count_type if counts_pairs or adds_booleans else dtype
