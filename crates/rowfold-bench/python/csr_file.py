"""The cache's matrix files.

All little-endian: rows, columns and entries as i64; offsets and columns as i32; values as f64.
"""

from pathlib import Path
from typing import Any

import numpy as np
import scipy.sparse as sp

# A `scipy.sparse.csr_array`, for which SciPy ships no types.
Matrix = Any


def write(path: Path, matrix: Matrix) -> None:
    if max(*matrix.shape, matrix.nnz) >= 2**31:
        raise ValueError("the benchmark takes operands with fewer than 2^31 rows, columns and entries")
    with path.open("wb") as file:
        np.array([*matrix.shape, matrix.nnz], "<i8").tofile(file)
        for array, kind in (matrix.indptr, "<i4"), (matrix.indices, "<i4"), (matrix.data, "<f8"):
            array.astype(kind, copy=False).tofile(file)


def read(path: Path) -> Matrix:
    with path.open("rb") as file:
        rows, cols, entries = map(int, np.fromfile(file, "<i8", 3))
        offsets, columns = np.fromfile(file, "<i4", rows + 1), np.fromfile(file, "<i4", entries)
        return sp.csr_array((np.fromfile(file, "<f8", entries), columns, offsets), (rows, cols))
