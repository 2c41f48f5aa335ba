"""Times Rowfold from Python beside SciPy, CuPy and PyTorch."""

import argparse
import functools
import importlib.util
import time
import warnings
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np
import rowfold
import scipy.io
import scipy.sparse as sp

Matrix = Any
FEATURES = 64


@dataclass
class Library:
    name: str
    sparse: Callable[[Matrix], Matrix]
    dense: Callable[[np.ndarray], Any]
    values: Callable[[Matrix], Any] = lambda matrix: matrix.data
    wait: Callable[[], object] = lambda: None
    sampled: Callable[[Matrix, Any, Any], Matrix] | None = None


def load(name: str) -> Library | None:
    if name == "scipy":
        return Library(name, sp.csr_array, np.asarray)
    if importlib.util.find_spec(name.partition("-")[0]) is None:
        return None
    if name == "cupy":
        import cupy
        import cupyx.scipy.sparse

        if not cupy.cuda.is_available():
            return None
        return Library(name, cupyx.scipy.sparse.csr_matrix, cupy.asarray, wait=cupy.cuda.Stream.null.synchronize)
    import torch

    device = name.partition("-")[2]
    if device == "cuda" and not torch.cuda.is_available():
        return None
    dense = functools.partial(torch.as_tensor, device=device)
    return Library(
        name,
        lambda a: torch.sparse_csr_tensor(dense(a.indptr), dense(a.indices), dense(a.data), a.shape),
        dense,
        torch.Tensor.values,
        torch.cuda.current_stream().synchronize if device == "cuda" else lambda: None,
        functools.partial(torch.sparse.sampled_addmm, beta=0),
    )


def least(measure: Callable[[], float], seconds: float) -> float:
    """The least of the times measured within `seconds`, after one call that is left out unless it takes them all."""
    first, end = measure(), time.perf_counter() + seconds
    best = min(first, measure()) if first > seconds else measure()
    while time.perf_counter() < end:
        best = min(best, measure())
    return best


def stopwatch(library: Library, job: Callable[[], object]) -> float:
    start = time.perf_counter()
    _result = job()
    library.wait()
    return time.perf_counter() - start


def compare(library: Library, host: Matrix, seconds: float) -> Iterator[list[str]]:
    """The table's cells for each job on one matrix."""

    def row(name: str, ours: Callable[[], Any], peer: Callable[[], Any] | None) -> list[str]:
        own = least(lambda: stopwatch(library, ours), seconds)
        cells = [name, f"{own * 1e6:.0f}", "", ""]
        if peer:
            try:
                other = least(lambda: stopwatch(library, peer), seconds)
                cells[2:4] = f"{other * 1e6:.0f}", f"{other / own:.1f}"
                # Positive values add up to the same total, to rounding, in any order.
                totals = [float(library.values(job()).sum()) for job in (ours, peer)]
                cells[3] += "" if np.isclose(totals[0], totals[1], rtol=1e-4) else " WRONG"
            except (MemoryError, RuntimeError) as error:
                cells[2] = type(error).__name__
        return cells

    square = host.shape[0] == host.shape[1]
    a, transposed = library.sparse(host), library.sparse(host.T.tocsr())
    b = a if square else transposed
    yield row("product", lambda: rowfold.matmul(a, b), lambda: a @ b)
    plan = rowfold.plan(a, b)
    out = plan(a, b)
    a_values, b_values, out_values = map(library.values, (a, b, out))
    yield row("plan(out=)", lambda: plan(a, b, out=out), None)
    yield row("plan.values", lambda: plan.values(a_values, b_values, out=out_values), None)
    if square:
        yield row("sum", lambda: rowfold.add(a, transposed), lambda: a + transposed)
    if sampled := library.sampled:
        rng, s = np.random.default_rng(0), library.sparse(host.astype(np.float32))
        x, y = (library.dense(rng.random((size, FEATURES), np.float32)) for size in host.shape)
        y = y.T
        yield row("sddmm", lambda: rowfold.sddmm(s, x, y), lambda: sampled(s, x, y))


def cases(paths: list[Path]) -> Iterator[tuple[str, Matrix]]:
    for side in 10, 500:
        line = sp.diags_array([1.0, 1.0, 1.0], offsets=[-1, 0, 1], shape=(side, side))
        yield f"grid{side}", sp.kronsum(line, line)
    for path in paths:
        yield path.name.partition(".")[0], scipy.io.mmread(path)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("files", nargs="*", type=Path, help="Matrix Market files, besides two generated grids")
    parser.add_argument("--libraries", default="scipy,torch-cpu,cupy,torch-cuda")
    parser.add_argument("--seconds", type=float, default=0.5, help="how long each job is repeated")
    options = parser.parse_args()
    warnings.filterwarnings("ignore", "Sparse |The default value for `spmatrix`")
    libraries = [library for library in map(load, options.libraries.split(",")) if library]

    print(f"Least times in µs, with int32 indices and float64 values (sddmm: float32, k = {FEATURES}).")
    print("\n| Case | Library | Job | Rowfold | Peer | Ratio |\n" + "| --- " * 6 + "|")
    for name, matrix in cases(options.files):
        matrix = sp.csr_array(matrix)
        matrix.sum_duplicates()
        values = np.random.default_rng(0).uniform(0.5, 1.5, matrix.nnz)
        host = sp.csr_array((values, matrix.indices.astype(np.int32), matrix.indptr.astype(np.int32)), matrix.shape)
        for library in libraries:
            for cells in compare(library, host, options.seconds):
                print("| " + " | ".join([name, library.name, *cells]) + " |", flush=True)


if __name__ == "__main__":
    main()
