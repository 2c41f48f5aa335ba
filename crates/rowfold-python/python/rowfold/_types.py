"""Value types, by their NumPy names, and how they promote."""

import functools
from typing import Any, TypeAlias

import numpy as np

# None of the three libraries ships types that the others could share.
Array: TypeAlias = Any
Sparse: TypeAlias = Any
Scalar: TypeAlias = complex | np.number
# Offsets, columns and values.
Csr: TypeAlias = tuple[Array, Array, Array]

INT32_MAX = 2**31 - 1
HALVES = ("float16", "bfloat16")
FLOATS = ("float32", "float64", "complex64", "complex128")
INTEGERS = ("int8", "int16", "int32", "int64", "uint8", "uint16", "uint32", "uint64")
NAMES = (*HALVES, *FLOATS, *INTEGERS, "bool")
# The type in which a result of each type is computed.
COMPUTED_IN = {name: name if name in FLOATS else "float64" if name in INTEGERS else "float32" for name in NAMES}

_PYTHON_KINDS: dict[type, str] = {bool: "", int: "int", float: "float", complex: "complex"}
_WEAK = {"int": 2, "float": 2.0, "complex": 2j}


def kind_of(name: str, scalar: Scalar) -> str:
    """The part that a scalar takes in promotion. The defaults, 0 and 1, take none."""
    kind = _PYTHON_KINDS.get(type(scalar))
    if kind is not None:
        return "" if kind == "int" and scalar in (0, 1) else kind
    if isinstance(scalar, np.generic) and scalar.dtype.name in NAMES:
        return scalar.dtype.name
    raise TypeError(f"{name} is of type {type(scalar).__name__}, but must be a number or a 0-d array")


@functools.cache
def promote(*kinds: str) -> str:
    """NumPy's result type. It has no bfloat16, which beside another type counts as float32."""
    if set(kinds) <= {"bfloat16", "", "int", "float", "bool", "int8", "uint8"} and "bfloat16" in kinds:
        return "bfloat16"
    return np.result_type(*(_WEAK.get(kind, kind.replace("bfloat16", "float32")) for kind in kinds if kind)).name


def unsupported(name: str, dtype: object) -> TypeError:
    return TypeError(f"{name} holds {dtype}, but Rowfold takes booleans, integers, and floats of up to 64 bits a part")
