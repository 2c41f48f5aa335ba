"""Times and checks one CPU peer on one case, as a JSON request says, and answers in JSON.

Each peer gets a process of its own, so that two OpenMP runtimes never compete.
"""

import json
import statistics
import sys
import tempfile
import time
from collections.abc import Callable
from pathlib import Path
from typing import Any

import csr_file
import numpy as np
import scipy.sparse as sp
from csr_file import Matrix
from libraries import LIBRARIES, TOP, Handle

SAMPLED_ROWS = 64


def load(path: Path, value_type: str, wide: bool) -> Matrix:
    """With the values that the Rust side derives."""
    matrix = csr_file.read(path)
    values = matrix.data + 1j * (1 - matrix.data / 2) if value_type.startswith("c") else matrix.data
    matrix.data = values.astype({"f32": "f", "f64": "d", "c32": "F", "c64": "D"}[value_type])
    return with_width(matrix, wide)


def with_width(matrix: Matrix, wide: bool) -> Matrix:
    kind = np.int64 if wide else np.int32
    matrix.indptr, matrix.indices = matrix.indptr.astype(kind), matrix.indices.astype(kind)
    return matrix


def median_time(run: Callable[[], Handle], free: Callable[[Handle], None], request: Any) -> tuple[float, Handle]:
    """Milliseconds and the last result, by the method of `timing.rs`."""
    result, times = run(), list[float]()
    while len(times) < request["runs"] or sum(times) < request["least_ms"]:
        free(result)
        del result
        start = time.perf_counter()
        result = run()
        times.append(1e3 * (time.perf_counter() - start))
    return statistics.median_high(times), result


def image(operation: str, matrices: list[Matrix], x: Any) -> Any:
    """The result times x, without the result."""
    a, b = matrices[0], matrices[-1]
    formulas = {
        "product": lambda: a @ (b @ x),
        "product_plus": lambda: a @ (b @ x + x),
        "transposed_product": lambda: a.T @ (b @ x),
        "galerkin": lambda: b.T @ (a @ (b @ x)),
        "sum": lambda: a @ x + b @ x,
        "transpose": lambda: a.T @ x,
    }
    return formulas[operation]() if operation in formulas else a @ x


def sample_fault(operation: str, a: Matrix, b: Matrix, c: Matrix) -> str | None:
    """Compares some rows with the part of the full product's that should be kept. Ties may go either way."""
    for row in np.random.default_rng(1).integers(0, a.shape[0], SAMPLED_ROWS):
        left, found = a[row : row + 1], c[row : row + 1]
        full = left @ (a if operation == "triangles" else b)
        kept = (full * left).data if operation == "triangles" else np.sort(full.data)[-TOP:]
        values = found.data, (full * found.sign()).data, kept
        if len({part.size for part in values}) > 1 or not np.allclose(np.sort(values), np.sort(kept), rtol=1e-4):
            return f"row {row} is off"
    return None


def fault_of(operation: str, operands: list[Matrix], c: Matrix) -> str | None:
    """Compares C·x with what the operands make of x, for a random x."""
    # A new wrapper, so that SciPy inspects the indices and trusts no flag.
    if not sp.csr_array((c.data, c.indices, c.indptr), c.shape).has_canonical_format:
        return "its rows are not sorted"
    if operation in ("triangles", "top10"):
        return sample_fault(operation, operands[0], operands[1], c)
    x = np.random.default_rng(1).uniform(0.5, 1.5, c.shape[1])
    bound = 1e4 * np.finfo(c.dtype).eps * image(operation, [abs(matrix) for matrix in operands], x) + 1e-30
    close = abs(c @ x - image(operation, operands, x)) <= bound
    return None if close.all() else f"row {close.argmin()} of C·x is off"


def load_operands(operation: str, case: Any, value_type: str, wide: bool) -> list[Matrix]:
    """Those that `operands.rs` loads, and for triangles Lᵀ besides."""
    folder = Path(case["folder"])
    a = load(folder / ("lower.bin" if operation == "triangles" else "a.bin"), value_type, wide)
    if operation in ("transpose", "read", "write"):
        return [a]
    if operation in ("sum", "triangles"):
        return [a, with_width(a.T.tocsr(), wide)]
    b = a if case["squared"] else load(folder / "b.bin", value_type, wide)
    return [with_width(a.T.tocsr(), wide) if operation == "transposed_product" else a, b]


def measure(request: Any, scratch: Path) -> Any:
    operation, case = request["operation"].replace("-", "_"), request["case"]
    value_type, wide, folder = request["value_type"], request["wide"], Path(case["folder"])
    library = LIBRARIES[request["library"]](request["threads"], value_type, wide)
    operands = load_operands(operation, case, value_type, wide)
    handles = [library.load(matrix) for matrix in operands]
    arguments = {"read": [folder / "a.mtx"], "write": [scratch / "c.mtx", *handles]}.get(operation, handles)
    run = getattr(library, operation)
    ms, result = median_time(lambda: run(*arguments), library.free, request)
    c = library.export(result)
    return {"ms": ms, "entries": c.nnz, "wrong": fault_of(operation, operands, c), "version": library.version}


def main() -> None:
    request = json.loads(sys.argv[1])
    with tempfile.TemporaryDirectory(dir=request["case"]["folder"]) as scratch:
        print(json.dumps(measure(request, Path(scratch))))


if __name__ == "__main__":
    main()
