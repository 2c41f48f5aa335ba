"""Times and checks PyTorch's sampled product on one case, as a JSON request says, and answers in JSON."""

import json
import sys
from pathlib import Path
from typing import Any

import csr_file
import numpy as np
import torch
from peer import median_time

# PyTorch has no sampled product of f16 on a CPU, so it gets f32 there.
TYPES = {"f16": torch.float32, "f32": torch.float32, "f64": torch.float64, "c32": torch.complex64}


def measure(request: Any) -> Any:
    torch.set_num_threads(request["threads"])
    torch.manual_seed(1)
    a, spec = csr_file.read(Path(request["case"]["folder"], "a.bin")), request["case"]["sampled"]
    dtype, index = TYPES[spec["elements"]], torch.int64 if request["wide"] else torch.int32

    def dense(rows: int, cols: int, row_major: bool) -> Any:
        return torch.rand(rows, cols, dtype=dtype) if row_major else torch.rand(cols, rows, dtype=dtype).T

    x, y = dense(a.shape[0], spec["inner"], spec["x_row_major"]), dense(spec["inner"], a.shape[1], spec["y_row_major"])
    offsets, columns = (torch.tensor(array, dtype=index) for array in (a.indptr, a.indices))
    s = torch.sparse_csr_tensor(offsets, columns, torch.zeros(a.nnz, dtype=dtype), a.shape)
    ms, _ = median_time(lambda: torch.sparse.sampled_addmm(s, x, y, beta=0, out=s), lambda _: None, request)

    compared = np.arange(0, a.nnz, max(a.nnz // 5000, 1))
    rows = np.searchsorted(a.indptr, compared, "right") - 1
    right = torch.allclose(s.values()[compared], (x[rows] * y.T[a.indices[compared]]).sum(1), rtol=1e-4, atol=1e-4)
    return {"ms": ms, "entries": a.nnz, "wrong": None if right else "entries are off", "version": torch.__version__}


if __name__ == "__main__":
    print(json.dumps(measure(json.loads(sys.argv[1]))))
