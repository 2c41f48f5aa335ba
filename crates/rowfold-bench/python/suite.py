"""Puts the cases that a JSON request names into the cache, in parallel, and describes them as JSON."""

import hashlib
import json
import sys
from concurrent.futures import ProcessPoolExecutor
from pathlib import Path
from typing import Any

import catalogue
import csr_file
import numpy as np
import recipes
import scipy.io
import scipy.sparse as sp
from csr_file import Matrix

# A generated case's recipe, or the file that a case is read from.
Source = catalogue.Recipe | Path


def canonical(matrix: Matrix) -> Matrix:
    matrix = sp.csr_array(matrix)
    matrix.sum_duplicates()
    return matrix


def with_seeded_values(pattern: Matrix) -> Matrix:
    """Equal values would flatter GraphBLAS, which stores them only once."""
    matrix = canonical(pattern)
    matrix.data = np.random.default_rng(0).uniform(0.5, 1.5, matrix.nnz)
    return matrix


def lower_triangle(a: Matrix) -> Matrix:
    """Each edge of A's undirected graph once, as a 1 below the diagonal."""
    a.data[:] = 1
    return canonical(sp.tril(a + a.T, -1)).sign()


def operands(source: Source, request: dict[str, Any]) -> list[Matrix]:
    if isinstance(source, catalogue.Recipe):
        made = source.run(request["size"], request["seed"])
        finish = canonical if source.has_values else with_seeded_values
        return [finish(pattern) for pattern in (made if isinstance(made, tuple) else [made])]
    a, field = canonical(scipy.io.mmread(source)), scipy.io.mminfo(source)[4]
    a = with_seeded_values(a) if field == "pattern" else abs(a) if field == "complex" else a
    return [a] if a.shape[0] == a.shape[1] else [a, canonical(a.T)]


def folder_for(name: str, source: Source, request: dict[str, Any]) -> Path:
    """Named after all that decides the case, so that a stale one is never found."""
    code = [Path(str(file)).read_text("utf-8") for file in (__file__, recipes.__file__, csr_file.__file__)]
    origin: tuple[Any, ...]
    if isinstance(source, Path):
        origin = source.resolve(), source.stat().st_mtime_ns
    else:
        origin = request["size"], request["seed"], Path(catalogue.__file__).read_text("utf-8")
    return Path(request["cache"], f"{name}-{hashlib.sha256(repr((code, origin)).encode()).hexdigest()[:12]}")


def prepare(request: dict[str, Any], name: str, source: Source) -> Any:
    folder = folder_for(name, source, request)
    facts, market, lower = folder / "facts.json", folder / "a.mtx", folder / "lower.bin"
    if not facts.exists():
        matrices = operands(source, request)
        folder.mkdir(parents=True, exist_ok=True)
        for file, matrix in zip(("a.bin", "b.bin"), matrices, strict=False):
            csr_file.write(folder / file, matrix)
        products = int(np.diff(matrices[-1].indptr)[matrices[0].indices].sum(dtype=np.int64))
        coarsens = matrices[0].shape[0] == matrices[0].shape[1] > matrices[-1].shape[1]
        kind = {"squared": len(matrices) == 1, "coarsens": coarsens}
        # Written last, as the sign that the matrices are whole.
        facts.write_text(json.dumps({"name": name, "products": products} | kind))
    described = json.loads(facts.read_text()) | {"folder": str(folder)}
    if request["lower"] and described["squared"] and not lower.exists():
        csr_file.write(folder / "partial.bin", lower_triangle(csr_file.read(folder / "a.bin")))
        (folder / "partial.bin").replace(lower)
    if request["market"] and not market.exists():
        scipy.io.mmwrite(folder / "partial.mtx", csr_file.read(folder / "a.bin"), symmetry="general")
        (folder / "partial.mtx").replace(market)
    return described


def choose(request: dict[str, Any]) -> dict[str, Source]:
    wanted = request["cases"]
    suites = catalogue.SUITES if wanted else request["suites"]
    sources: dict[str, Source] = {name: recipe for suite in suites for name, recipe in catalogue.SUITES[suite].items()}
    for path in map(Path, request["files"]):
        files = sorted([*path.glob("*.mtx"), *path.glob("*.mtx.gz")]) if path.is_dir() else [path]
        if not files or not path.exists():
            sys.exit(f"{path}: no Matrix Market file is there")
        for file in files:
            name = file.name.removesuffix(".gz").removesuffix(".mtx")
            if name in sources:
                sys.exit(f"{file}: another case is named {name} too")
            sources[name] = file
    if unknown := [name for name in wanted if name not in sources]:
        sys.exit(f"no case is named {', '.join(unknown)}; there are {', '.join(sources)}")
    return {name: sources[name] for name in wanted or sources}


def main() -> None:
    request = json.loads(sys.argv[1])
    sources, cases = choose(request), []
    with ProcessPoolExecutor() as pool:
        jobs = [pool.submit(prepare, request, name, source) for name, source in sources.items()]
        for name, job in zip(sources, jobs, strict=True):
            try:
                cases.append(job.result())
            except (OSError, EOFError, ValueError) as error:
                sys.exit(f"{name}: {error}")
    print(json.dumps(cases))


if __name__ == "__main__":
    main()
