"""Finding the library and device of an operand. CuPy and PyTorch are imported only once an operand is theirs."""

import functools
import sys
from collections.abc import Callable
from typing import Any, ParamSpec, TypeVar

import numpy as np
from scipy.sparse import issparse

from .base import ArrayBackend
from .scipy import SciPy

__all__ = ["ArrayBackend", "backend_of", "check_backend", "entry_point", "release_memory"]

P = ParamSpec("P")
R = TypeVar("R")

_HOST = SciPy()
_finders: dict[type, Callable[[Any], ArrayBackend]] = {}
_opened: dict[tuple[type, int], ArrayBackend] = {}


def _by_device(kind: Callable[[int], ArrayBackend], ordinal_of: Callable[[Any], int]) -> Callable[[Any], ArrayBackend]:
    def find(operand: Any) -> ArrayBackend:
        key: Any = (kind, ordinal_of(operand))
        return _opened.get(key) or _opened.setdefault(key, kind(key[1]))

    return find


def _finder_for(name: str, operand: object) -> Callable[[Any], ArrayBackend]:
    if issparse(operand) or (isinstance(operand, np.ndarray) and not np.ma.isMaskedArray(operand)):
        return lambda _: _HOST
    if "torch" in sys.modules and isinstance(operand, sys.modules["torch"].Tensor):
        from .torch import Torch

        Torch.check_kind(name, operand)
        return _by_device(Torch, Torch.ordinal_of)
    if "cupy" in sys.modules:
        from .cupy import CuPy

        if CuPy.owns(operand):
            return _by_device(CuPy, CuPy.ordinal_of)
    raise TypeError(f"{name} is of type {type(operand).__name__}, but must come from SciPy, NumPy, CuPy or PyTorch")


def backend_of(name: str, operand: object) -> ArrayBackend:
    finder = _finders.get(type(operand)) or _finders.setdefault(type(operand), _finder_for(name, operand))
    return finder(operand)


def check_backend(backend: ArrayBackend, first: str, name: str, operand: object) -> None:
    """Checks that an operand has the same library and device as the one called `first`."""
    other = backend_of(name, operand)
    if other is not backend:
        error = ValueError if type(other) is type(backend) else TypeError
        raise error(f"{first} is in {backend.name}, but {name} is in {other.name}")


def release_memory() -> None:
    """Gives back the memory that Rowfold keeps for later calls: the host's, and after a wait each used GPU's."""
    for backend in [_HOST, *_opened.values()]:
        backend.device.release_memory()


def entry_point(function: Callable[P, R]) -> Callable[P, R]:
    """Marks a function that users call. `torch.compile` runs it as it is, since it cannot trace the Rust part."""
    retrying = _retry_when_exhausted(function)
    untraced: Callable[P, R] | None = None

    @functools.wraps(function)
    def call(*args: P.args, **kwargs: P.kwargs) -> R:
        nonlocal untraced
        if untraced is None and "torch._dynamo" in sys.modules:
            untraced = sys.modules["torch"].compiler.disable(retrying)
        return (untraced or retrying)(*args, **kwargs)

    return call


def _retry_when_exhausted(function: Callable[P, R]) -> Callable[P, R]:
    """Retries a call that exhausts a GPU, since Rowfold and the framework each keep memory that the other lacks."""

    def call(*args: P.args, **kwargs: P.kwargs) -> R:
        retried = False
        while True:
            try:
                return function(*args, **kwargs)
            except (MemoryError, RuntimeError) as error:
                backends = list(_opened.values())
                if not isinstance(error, MemoryError) and not any(backend.is_exhaustion(error) for backend in backends):
                    raise
                if retried or not any(backend.is_gpu for backend in backends):
                    raise MemoryError(str(error)) from None
            # Only here has the failed attempt let go of its arrays.
            release_memory()
            for backend in backends:
                backend.release_cache()
            retried = True

    return call
