"""Times NumPy's count, or SciPy's conversion, of a dense f32 matrix that is 5% nonzero, and answers in JSON."""

import json
import sys
from collections.abc import Callable
from typing import Any

import numpy as np
import scipy.sparse as sp
from peer import median_time


def measure(request: Any) -> Any:
    spec, rng = request["case"]["dense"], np.random.default_rng(1)
    size = spec["shape"][0] * spec["shape"][1]
    chosen = rng.integers(20, size=size, dtype=np.uint8) == 0
    matrix = chosen.astype(np.float32).reshape(spec["shape"], order="C" if spec["row_major"] else "F")
    tasks: dict[str, Callable[[], Any]] = {
        "total": lambda: np.count_nonzero(matrix),
        "rows": lambda: np.count_nonzero(matrix, axis=1),
        "columns": lambda: np.count_nonzero(matrix, axis=0),
        "csr": lambda: sp.csr_array(matrix),
    }
    ms, result = median_time(tasks[spec["task"]], lambda _: None, request)
    entries, expected = int(result.nnz if spec["task"] == "csr" else np.sum(result)), int(chosen.sum())
    wrong = None if entries == expected else f"the total is {entries}, not {expected}"
    return {"ms": ms, "entries": entries, "wrong": wrong, "version": np.__version__}


if __name__ == "__main__":
    print(json.dumps(measure(json.loads(sys.argv[1]))))
