"""Attention on a graph: each node attends to those within two steps of it, and no other score is computed."""

import numpy as np
import rowfold
import scipy.sparse as sp

NODES, FEATURES = 1000, 32


def main() -> None:
    rng = np.random.default_rng(0)
    edges = sp.coo_array((np.ones(3 * NODES, bool), rng.integers(NODES, size=(2, 3 * NODES))), shape=(NODES, NODES))
    one_step = rowfold.add(rowfold.add(edges, edges.T), sp.eye_array(NODES, dtype=bool))
    two_steps = rowfold.matmul(one_step, one_step)
    q, k, v = rng.standard_normal((3, NODES, FEATURES), np.float32)

    weights = rowfold.sddmm(two_steps, q, k.T, alpha=FEATURES**-0.5)
    # A softmax over each row. Every node reaches itself, so no row is empty.
    starts, lengths = weights.indptr[:-1], np.diff(weights.indptr)
    weights.data = np.exp(weights.data - np.repeat(np.maximum.reduceat(weights.data, starts), lengths))
    weights.data /= np.repeat(np.add.reduceat(weights.data, starts), lengths)
    attended = weights @ v

    dense = np.exp(q @ k.T * FEATURES**-0.5) * two_steps.toarray()
    np.testing.assert_allclose(attended, dense @ v / dense.sum(axis=1, keepdims=True), atol=1e-4)
    print(f"{weights.nnz} scores instead of {NODES**2}; the result agrees with dense attention")


if __name__ == "__main__":
    main()
