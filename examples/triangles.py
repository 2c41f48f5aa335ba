"""Counts a graph's triangles. Of all paths of two steps, only those that an edge closes are ever counted."""

import numpy as np
import rowfold
import scipy.sparse as sp

VERTICES, EDGES = 1500, 30_000


def main() -> None:
    # Low-numbered vertices are far more popular than the rest.
    ends = (np.random.default_rng(0).random((2, EDGES)) ** 2 * VERTICES).astype(np.int32)
    edges = sp.coo_array((np.ones(EDGES, bool), ends), shape=(VERTICES, VERTICES))
    lower = sp.tril(rowfold.add(edges, edges.T), -1, format="csr")

    # Entry (i, j) counts the vertices between j and i that are joined to both, so each triangle counts once.
    closed = rowfold.matmul(lower, lower, mask=lower, semiring="plus_pair")
    triangles = closed.sum()

    dense = (lower + lower.T).toarray().astype(np.float32)
    assert 6 * triangles == (dense @ dense * dense).sum(dtype=float)
    print(f"{closed.nnz} entries instead of {rowfold.count(lower, lower).entries}")
    print(f"{triangles} triangles; the count agrees with the dense one")


if __name__ == "__main__":
    main()
