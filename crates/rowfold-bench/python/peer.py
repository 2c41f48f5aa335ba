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
from libraries import LIBRARIES, Handle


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


def fault_of(operation: str, operands: list[Matrix], c: Matrix) -> str | None:
    """Compares C·x with what the operands make of x, for a random x."""
    # A new wrapper, so that SciPy inspects the indices and trusts no flag.
    if not sp.csr_array((c.data, c.indices, c.indptr), c.shape).has_canonical_format:
        return "its rows are not sorted"
    x = np.random.default_rng(1).uniform(0.5, 1.5, c.shape[1])

    def image(matrices: list[Matrix]) -> Any:
        if operation == "product":
            return matrices[0] @ (matrices[1] @ x)
        return matrices[0].T @ x if operation == "transpose" else sum(matrix @ x for matrix in matrices)

    bound = 1e4 * np.finfo(c.dtype).eps * image([abs(matrix) for matrix in operands]) + 1e-30
    close = abs(c @ x - image(operands)) <= bound
    return None if close.all() else f"row {close.argmin()} of C·x is off"


def measure(request: Any, scratch: Path) -> Any:
    operation, case, value_type, wide = (request[key] for key in ("operation", "case", "value_type", "wide"))
    library, folder = LIBRARIES[request["library"]](request["threads"], value_type, wide), Path(case["folder"])
    operands = [load(folder / "a.bin", value_type, wide)]
    if operation == "product":
        operands.append(operands[0] if case["squared"] else load(folder / "b.bin", value_type, wide))
    elif operation == "sum":
        operands.append(with_width(operands[0].T.tocsr(), wide))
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
