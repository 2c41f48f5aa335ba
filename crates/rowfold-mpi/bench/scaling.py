"""Times A·A on more and more ranks, beside PETSc, and prints a Markdown table. See docs/mpi.md."""

import argparse
import math
import os
import subprocess
import tempfile
from collections.abc import Callable
from functools import partial
from pathlib import Path

import csr_file
import numpy as np
import recipes

CASES: dict[str, Callable[[], csr_file.Matrix]] = {
    "stencil5": partial(recipes.star, 1400, 2),
    "stencil7": partial(recipes.star, 100, 3),
    "stencil27": partial(recipes.box, 64, 3),
    "fem3": partial(recipes.mesh, 30_000, 3),
    "rmat": partial(recipes.rmat, 14, 16),
}

# PETSc has other algorithms for one rank than for several.
SERIAL_ALGORITHMS = ["scalable", "scalable_fast", "heap", "btheap", "llcondensed", "rowmerge"]
PARALLEL_ALGORITHMS = ["scalable", "nonscalable", "seqmpi", "backend"]

Figures = dict[str, float]


def options() -> argparse.Namespace:
    cores = len(os.sched_getaffinity(0))
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--rowfold", required=True, help="the built driver.rs")
    parser.add_argument("--petsc", help="the built petsc.c; without it, Rowfold runs alone")
    parser.add_argument("--ranks", type=int, nargs="+", default=[n for n in (1, 2, 4, 8, 16) if n <= cores])
    parser.add_argument("--cases", nargs="+", choices=CASES, default=list(CASES))
    parser.add_argument("--seconds", type=float, default=0.5, help="how long each kind of run is repeated")
    parser.add_argument("--launches", type=int, default=3, help="each figure is the least of so many jobs")
    parser.add_argument("--device", default="cpu", help="where each of Rowfold's ranks works")
    parser.add_argument("--all-algorithms", action="store_true", help="take the best of PETSc's, not its default")
    return parser.parse_args()


def write_case(name: str, path: Path) -> None:
    matrix = CASES[name]().tocsr()
    matrix.sum_duplicates()
    matrix.data = np.random.default_rng(1).uniform(0.5, 1.5, matrix.nnz)
    csr_file.write(path, matrix)


def run(ranks: int, command: list[str]) -> Figures:
    as_root = ["--allow-run-as-root"] if os.geteuid() == 0 else []
    launch = ["mpirun", *as_root, "--use-hwthread-cpus", "--oversubscribe", "-n", str(ranks)]
    words = subprocess.run([*launch, *command], check=True, stdout=subprocess.PIPE, text=True).stdout.split()
    return {name: float(value) for name, value in (word.split("=") for word in words)}


def least(launches: int, ranks: int, command: list[str]) -> Figures:
    jobs = [run(ranks, command) for _ in range(launches)]
    return {name: min(job[name] for job in jobs) for name in jobs[0]}


def cells(ours: Figures, theirs: Figures | None) -> list[str]:
    times = [
        f"{ours[kind] * 1e3:.1f}" + (f" ({theirs[kind] / ours[kind]:.1f}×)" if theirs else "")
        for kind in ("first", "once", "refill")
    ]
    memory = f"{ours['memory'] / 1e6:.0f}" + (f" ({theirs['memory'] / 1e6:.0f})" if theirs else "")
    return [*times, memory, f"{ours['sent'] / 1e6:.2f}", f"{ours['resent'] / 1e6:.2f}"]


def check_agreement(name: str, ours: Figures, theirs: Figures) -> None:
    if ours["entries"] != theirs["entries"] or not math.isclose(ours["checksum"], theirs["checksum"], rel_tol=1e-9):
        raise SystemExit(f"{name}: the results differ: Rowfold has {ours}, and PETSc {theirs}")


def main() -> None:
    given = options()
    print("| Case | Ranks | First, ms | Product, ms | Refill, ms | Memory, MB | Sent, MB | By a refill, MB |")
    print("| --- | ---: | ---: | ---: | ---: | ---: | ---: | ---: |")
    for name in given.cases:
        with tempfile.NamedTemporaryFile() as file:
            write_case(name, Path(file.name))
            for ranks in given.ranks:
                job = [file.name, str(given.seconds)]
                ours, theirs = least(given.launches, ranks, [given.rowfold, *job, given.device]), None
                if given.petsc:
                    if given.all_algorithms:
                        job += SERIAL_ALGORITHMS if ranks == 1 else PARALLEL_ALGORITHMS
                    theirs = least(given.launches, ranks, [given.petsc, *job])
                    check_agreement(name, ours, theirs)
                print("|", " | ".join([name, str(ranks), *cells(ours, theirs)]), "|", flush=True)


if __name__ == "__main__":
    main()
