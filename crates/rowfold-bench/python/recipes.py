"""The patterns of the generated cases. A recipe gives A, which is squared, or the pair (A, B)."""

from collections.abc import Callable
from functools import reduce
from typing import Any, NamedTuple

import numpy as np
import scipy.sparse as sp
from csr_file import Matrix

Pair = tuple[Matrix, Matrix]


def from_places(rows: Any, columns: Any, shape: tuple[int, int]) -> Matrix:
    return sp.csr_array((np.ones(rows.size, np.float32), (rows, columns)), shape)


def line(n: int) -> Matrix:
    return sp.diags_array([1, 1, 1], offsets=[-1, 0, 1], shape=(n, n), format="csr", dtype=np.float32)


def star(n: int, dimensions: int) -> Matrix:
    """The 5-point or 7-point stencil on a grid of side n."""
    return reduce(lambda a, b: sp.kronsum(a, b, format="csr"), [line(n)] * dimensions)


def box(n: int, dimensions: int) -> Matrix:
    """The 9-point or 27-point stencil on a grid of side n."""
    return reduce(lambda a, b: sp.kron(a, b, format="csr"), [line(n)] * dimensions)


def mesh(points: int, unknowns: int, dimensions: int = 3) -> Matrix:
    """A Delaunay mesh of random points, numbered cell by cell, with a dense block for each edge."""
    from scipy.spatial import Delaunay

    places = np.random.default_rng(1).random((points, dimensions))
    places = places[np.lexsort((places * (points / 8) ** (1 / dimensions)).astype(int).T)]
    cells = Delaunay(places).simplices
    rows, columns = np.repeat(cells, dimensions + 1, axis=1).ravel(), np.tile(cells, dimensions + 1).ravel()
    return sp.kron(from_places(rows, columns, (points, points)), np.ones((unknowns, unknowns)), format="csr")


def permuted_mesh(points: int) -> Matrix:
    order = np.random.default_rng(4).permutation(points)
    edges = mesh(points, 1).tocoo()
    return from_places(order[edges.row], order[edges.col], edges.shape)


def rmat(scale: int, degree: int) -> Matrix:
    """A directed R-MAT graph with Graph500's probabilities and shuffled vertices."""
    random, n = np.random.default_rng(2), 1 << scale
    rows, columns = np.zeros((2, n * degree), np.int64)
    for _ in range(scale):
        quadrant = random.choice(4, n * degree, p=[0.57, 0.19, 0.19, 0.05])
        rows, columns = 2 * rows + quadrant // 2, 2 * columns + quadrant % 2
    order = random.permutation(n)
    return from_places(order[rows], order[columns], (n, n))


def scattered(rows: int, cols: int, lengths: Any, seed: int = 3) -> Matrix:
    """Rows of the given length or lengths, less repeats, with uniformly random columns."""
    places = np.repeat(np.arange(rows), lengths)
    return from_places(places, np.random.default_rng(seed).integers(0, cols, places.size), (rows, cols))


def uniform(n: int, degree: int) -> Matrix:
    return scattered(n, n, degree)


def amg_ap(n: int) -> Pair:
    """A·P of smoothed aggregation, with 3×3×3 aggregates on the 7-point stencil."""
    a = star(n, 3)
    groups = from_places(np.arange(n), np.arange(n) // 3, (n, (n + 2) // 3))
    return a, a @ sp.kron(sp.kron(groups, groups), groups, format="csr")


def amg_rap(n: int) -> Pair:
    a, p = amg_ap(n)
    return p.T, a @ p


def dense_rows(n: int) -> Matrix:
    """A 5-point stencil in which eight rows have an entry in about every third column."""
    lengths = np.zeros(n * n, int)
    lengths[np.random.default_rng(5).choice(n * n, 8, replace=False)] = 2 * n * n // 5
    return star(n, 2) + scattered(n * n, n * n, lengths)


def empty_rows(n: int) -> Matrix:
    """One row in fifty has entries, half of which lead to other such rows."""
    random = np.random.default_rng(6)
    used = random.choice(n, n // 50, replace=False)
    rows = np.repeat(used, 24)
    columns = np.where(random.random(rows.size) < 0.5, random.choice(used, rows.size), random.integers(0, n, rows.size))
    return from_places(rows, columns, (n, n))


def gram(rows: int, cols: int, degree: int) -> Pair:
    """XᵀX for a tall X."""
    x = scattered(rows, cols, degree)
    return x.T, x


def long_over_short(rows: int, inner: int) -> Pair:
    """Rows of 2,000 entries, which pick rows of at most two."""
    return scattered(rows, inner, 2000), scattered(inner, inner, np.random.default_rng(7).integers(0, 3, inner), 8)


def wide(rows: int) -> Pair:
    """A result of ten million columns."""
    return uniform(rows, 12), scattered(rows, 10_000_000, 24, 9)


class Recipe(NamedTuple):
    make: Callable[..., Matrix | Pair]
    large: tuple[int, ...]
    small: tuple[int, ...]


SUITES = {
    "main": {
        "stencil5": Recipe(star, (2048, 2), (700, 2)),
        "stencil7": Recipe(star, (160, 3), (70, 3)),
        "stencil27": Recipe(box, (96, 3), (40, 3)),
        "fem3": Recipe(mesh, (80_000, 3), (10_000, 3)),
        "amg_ap": Recipe(amg_ap, (150,), (72,)),
        "amg_rap": Recipe(amg_rap, (150,), (72,)),
        "rmat16": Recipe(rmat, (16, 16), (13, 16)),
        "rmat4": Recipe(rmat, (18, 4), (15, 4)),
        "uniform8": Recipe(uniform, (1_000_000, 8), (200_000, 8)),
    },
    "shapes": {
        "permuted_mesh": Recipe(permuted_mesh, (120_000,), (40_000,)),
        "stencil9": Recipe(box, (1200, 2), (400, 2)),
        "fem2": Recipe(mesh, (300_000, 2, 2), (50_000, 2, 2)),
        "fem6": Recipe(mesh, (40_000, 6, 2), (5_000, 6, 2)),
        "dense_rows": Recipe(dense_rows, (700,), (250,)),
        "empty_rows": Recipe(empty_rows, (4_000_000,), (1_000_000,)),
        "gram": Recipe(gram, (1_000_000, 500, 10), (200_000, 150, 8)),
        "long_over_short": Recipe(long_over_short, (5_000, 1_000_000), (1_000, 200_000)),
        "nearly_dense": Recipe(uniform, (6_000, 140), (2_000, 80)),
        "wide": Recipe(wide, (200_000,), (30_000,)),
        "uniform32": Recipe(uniform, (100_000, 32), (15_000, 32)),
        "tiny": Recipe(uniform, (100, 5), (100, 5)),
    },
}
