"""Sets up smoothed-aggregation multigrid for the Poisson equation on a square grid, and solves with it."""

from typing import Any

import numpy as np
import rowfold
import scipy.sparse as sp
from scipy.sparse.linalg import LinearOperator, cg

Matrix = Any
SIDE = 243
DAMPING = 2 / 3


def poisson(side: int) -> Matrix:
    line = sp.diags_array([-1.0, 2.0, -1.0], offsets=[-1, 0, 1], shape=(side, side))
    return rowfold.add(sp.kron(line, sp.eye_array(side), "csr"), sp.kron(sp.eye_array(side), line, "csr"))


def prolongator(a: Matrix, side: int) -> Matrix:
    """(I − ω·D⁻¹·A)·T, where T joins the grid's points in squares of three by three."""
    points = np.arange(side * side)
    squares = points // side // 3 * (side // 3) + points % side // 3
    tentative = sp.coo_array((np.ones(len(points)), (points, squares)))
    scaled = rowfold.matmul(sp.diags_array(1 / a.diagonal()), a)
    return rowfold.matmul(scaled, tentative, alpha=-DAMPING, add=tentative)


def v_cycle(levels: list[tuple[Matrix, Matrix]], coarsest: np.ndarray, b: np.ndarray) -> np.ndarray:
    if not levels:
        return np.linalg.solve(coarsest, b)
    a, p = levels[0]
    step = DAMPING / a.diagonal()
    x = step * b
    x += p @ v_cycle(levels[1:], coarsest, p.T @ (b - a @ x))
    return x + step * (b - a @ x)


def main() -> None:
    fine = poisson(SIDE)
    a, side, levels = fine, SIDE, []
    while side > 9:
        p = prolongator(a, side)
        levels.append((a, p))
        a, side = rowfold.matmul(p.T, rowfold.matmul(a, p)), side // 3
        print(f"level {len(levels)}: {a.shape[0]} unknowns, {a.nnz} entries")

    coarsest, steps = a.toarray(), []
    cycle = LinearOperator(fine.shape, lambda b: v_cycle(levels, coarsest, b))
    _, failed = cg(fine, np.ones(fine.shape[0]), M=cycle, rtol=1e-8, maxiter=50, callback=lambda _: steps.append(1))
    print("did not converge" if failed else f"converged in {len(steps)} iterations")


if __name__ == "__main__":
    main()
