"""The patterns of the generated cases. A recipe gives A, which is squared, or the pair (A, B)."""

from contextvars import ContextVar
from itertools import product
from typing import Any

import numpy as np
import scipy.sparse as sp
from csr_file import Matrix

Pair = tuple[Matrix, Matrix]

# Chooses among sets of random inputs. The recorded times are those of 0.
SEED = ContextVar("seed", default=0)


def generator(stream: int) -> np.random.Generator:
    return np.random.default_rng([stream, SEED.get()] if SEED.get() else stream)


def from_places(rows: Any, columns: Any, shape: tuple[int, int]) -> Matrix:
    return sp.csr_array((np.ones(rows.size, np.float32), (rows, columns)), shape)


def from_table(columns: Any, kept: Any, cols: int) -> Matrix:
    """Row i has the `kept` ones of `columns[i]`, which ascend. Unlike `from_places`, this sorts nothing."""
    offsets = np.append(0, kept.sum(axis=1).cumsum()).astype(np.int32)
    return sp.csr_array((np.ones(offsets[-1], np.float32), columns[kept], offsets), (len(columns), cols))


def stencil(n: int, dimensions: int, most_axes: int) -> Matrix:
    """Joins the points of a grid of side n that are one step apart along each of at most `most_axes` axes."""
    steps = np.array([step for step in product((-1, 0, 1), repeat=dimensions) if np.count_nonzero(step) <= most_axes])
    inside = np.ones(len(steps), bool)
    for axis in range(dimensions):
        reached = np.arange(n)[:, None] + steps[:, axis]
        inside = inside[..., None, :] & (reached >= 0) & (reached < n)
    distances = (steps @ n ** np.arange(dimensions)[::-1]).astype(np.int32)
    points = np.arange(n**dimensions, dtype=np.int32)
    return from_table(points[:, None] + distances, inside.reshape(points.size, -1), points.size)


def star(n: int, dimensions: int) -> Matrix:
    """The 5-point or 7-point stencil on a grid of side n."""
    return stencil(n, dimensions, 1)


def box(n: int, dimensions: int) -> Matrix:
    """The 9-point or 27-point stencil on a grid of side n."""
    return stencil(n, dimensions, dimensions)


def band(n: int, width: int) -> Matrix:
    columns = np.arange(n, dtype=np.int32)[:, None] + (np.arange(width, dtype=np.int32) - width // 2)
    return from_table(columns, (columns >= 0) & (columns < n), n)


def bands(n: int, left_width: int, right_width: int) -> Pair:
    return band(n, left_width), band(n, right_width)


def mesh(points: int, unknowns: int, dimensions: int = 3) -> Matrix:
    """A Delaunay mesh of random points, numbered cell by cell, with a dense block for each edge."""
    from scipy.spatial import Delaunay

    places = generator(1).random((points, dimensions))
    places = places[np.lexsort((places * (points / 8) ** (1 / dimensions)).astype(int).T)]
    cells = Delaunay(places).simplices
    rows, columns = np.repeat(cells, dimensions + 1, axis=1).ravel(), np.tile(cells, dimensions + 1).ravel()
    return sp.kron(from_places(rows, columns, (points, points)), np.ones((unknowns, unknowns)), format="csr")


def meshes(points: int, unknowns: int, copies: int) -> Matrix:
    """Copies of a mesh along the diagonal, which are made far sooner than one mesh of their size."""
    return sp.block_diag([sp.csr_array(mesh(points, unknowns), dtype=np.float32)] * copies, format="csr")


def permuted_mesh(points: int, unknowns: int = 1) -> Matrix:
    """The points are numbered at random, and the unknowns of each stay together."""
    order = (generator(4).permutation(points)[:, None] * unknowns + np.arange(unknowns)).ravel()
    edges = mesh(points, unknowns).tocoo()
    return from_places(order[edges.row], order[edges.col], edges.shape)


def rmat(scale: int, degree: int) -> Matrix:
    """A directed R-MAT graph with Graph500's probabilities and shuffled vertices."""
    random, n = generator(2), 1 << scale
    rows, columns = np.zeros((2, n * degree), np.int64)
    for _ in range(scale):
        quadrant = random.choice(4, n * degree, p=[0.57, 0.19, 0.19, 0.05])
        rows, columns = 2 * rows + quadrant // 2, 2 * columns + quadrant % 2
    order = random.permutation(n)
    return from_places(order[rows], order[columns], (n, n))


def scattered(rows: int, cols: int, lengths: Any, seed: int = 3) -> Matrix:
    """Rows of the given length or lengths, less repeats, with uniformly random columns."""
    places = np.repeat(np.arange(rows), lengths)
    return from_places(places, generator(seed).integers(0, cols, places.size), (rows, cols))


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
    lengths[generator(5).choice(n * n, 8, replace=False)] = 2 * n * n // 5
    return star(n, 2) + scattered(n * n, n * n, lengths)


def empty_rows(n: int, one_in: int = 50) -> Matrix:
    """One row in `one_in` has entries, half of which lead to other such rows."""
    random = generator(6)
    used = random.choice(n, n // one_in, replace=False)
    rows = np.repeat(used, 24)
    columns = np.where(random.random(rows.size) < 0.5, random.choice(used, rows.size), random.integers(0, n, rows.size))
    return from_places(rows, columns, (n, n))


def gram(rows: int, cols: int, degree: int) -> Pair:
    """XᵀX for a tall X."""
    x = scattered(rows, cols, degree)
    return x.T, x


def long_over_short(rows: int, inner: int) -> Pair:
    """Rows of 2,000 entries, which pick rows of at most two."""
    return scattered(rows, inner, 2000), scattered(inner, inner, generator(7).integers(0, 3, inner), 8)


def long_row(entries: int) -> Pair:
    """One full row, which picks rows of two entries in 2²⁶ columns."""
    return full(1, entries), scattered(entries, 1 << 26, 2)


def hub(n: int) -> Matrix:
    """A path, and a last vertex with an edge to every other. Each edge of the path is in one triangle."""
    others = np.arange(n - 1)
    return from_places(np.append(others[1:], np.full(n - 1, n - 1)), np.append(others[:-1], others), (n, n))


def huge_inner(inner: int) -> Pair:
    """X·Xᵀ for an X of 1,000 rows and 20,000 entries, as with hashed features."""
    x = scattered(1000, inner, 20)
    return x, x.T


def wide(rows: int, cols: int = 10_000_000) -> Pair:
    return uniform(rows, 12), scattered(rows, cols, 24, 9)


def rectangles(rows: int, inner: int, cols: int, left_length: int, right_length: int) -> Pair:
    return scattered(rows, inner, left_length), scattered(inner, cols, right_length, 10)


def power_law(n: int, longest: int) -> Matrix:
    """Row lengths by Zipf's law, with uniformly random columns."""
    return scattered(n, n, np.minimum(generator(11).zipf(1.9, n), longest))


def dense_columns(n: int, count: int) -> Matrix:
    """Six random columns a row, and `count` columns that are full."""
    full = generator(12).choice(n, count, replace=False)
    return uniform(n, 6) + from_places(np.repeat(np.arange(n), count), np.tile(full, n), (n, n))


def full_rows(n: int, count: int) -> Matrix:
    return dense_columns(n, count).T


def full(rows: int, cols: int) -> Matrix:
    return sp.csr_array(np.ones((rows, cols), np.float32))


def full_square(n: int) -> Matrix:
    return full(n, n)


def full_gram(rows: int, cols: int) -> Pair:
    return full(cols, rows), full(rows, cols)


def names(count: int) -> Pair:
    """X·Xᵀ, where a row of X holds the TF-IDF weights of a made-up name's trigrams, and has length 1.

    A name is two words of two to four syllables. Syllables and letters are drawn by Zipf's law.
    """
    random, space, syllables = generator(13), 0, 4000

    def ranks(choices: int, exponent: float, *shape: int) -> Any:
        weights = np.arange(1.0, choices + 1) ** -exponent
        return random.choice(choices, shape, p=weights / weights.sum())

    # A consonant, a vowel and sometimes a consonant. Letters count from 1, and −1 is none.
    spelling = np.stack([6 + ranks(21, 0.7, syllables), 1 + ranks(5, 0.5, syllables), 6 + ranks(21, 1, syllables)], 1)
    spelling[random.random(syllables) < 0.5, 2] = -1
    words = spelling[ranks(syllables, 0.7, count, 2, 4)]
    words[np.arange(4) >= random.integers(2, 5, (count, 2, 1))] = -1
    words = np.pad(words.reshape(count, 2, -1), ((0, 0), (0, 0), (1, 0)), constant_values=space)
    text = np.pad(words.reshape(count, -1), ((0, 0), (0, 1)), constant_values=space)
    rows, letters = np.nonzero(text >= 0)[0], text[text >= 0]
    within = rows[:-2] == rows[2:]
    trigrams = np.unique((letters[:-2] * 729 + letters[1:-1] * 27 + letters[2:])[within], return_inverse=True)[1]
    x = from_places(rows[2:][within], trigrams, (count, trigrams.max() + 1)).astype(float)
    x.data *= 1 + np.log(count / np.bincount(x.indices))[x.indices]
    x.data /= np.repeat(np.sqrt((x * x).sum(axis=1)), np.diff(x.indptr))
    return x, x.T
