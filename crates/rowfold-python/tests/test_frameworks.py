import gc

import numpy as np
import pytest
import rowfold
import scipy.sparse as sp
from matrices import assert_same_bits, tidy


def test_tensor_layouts_are_all_taken(tensors):
    torch, x = tensors.torch, np.array([[1.0, 0, 2, 0], [0, 0, 3, 0], [4, 0, 0, 5], [0, 6, 0, 0]])
    host = torch.from_numpy(x)
    for a in host.to_sparse(), host.to_sparse_csc(), host.to_sparse_bsr((2, 2)), host.to_sparse_bsc((2, 1)):
        c = rowfold.matmul(a.to(tensors.device), a.to(tensors.device))
        assert c.layout == (torch.sparse_coo if a.is_sparse else torch.sparse_csr)
        np.testing.assert_array_equal(tensors.back(c).toarray(), x @ x)
    with pytest.raises(TypeError, match="two sparse dimensions"):
        rowfold.matmul(host.to_sparse(1), host.to_sparse())


def test_lazily_conjugated_tensors_count_as_conjugated(tensors):
    x = np.array([[1 + 2j, 0], [3j, 4]])
    given = tensors.array(x)
    np.testing.assert_array_equal(tensors.back(rowfold.from_dense(given.conj())).toarray(), x.conj())
    np.testing.assert_array_equal(tensors.back(rowfold.from_dense(given.conj().imag)).toarray(), -x.imag)


def test_autograd_notices_a_refill(tensors):
    a = tensors.sparse(sp.csr_array(np.eye(2)))
    out, weights = tensors.array(np.ones(2)), tensors.array(np.ones(2)).requires_grad_()
    loss = (out * weights).sum()
    rowfold.plan(a, a).values(a.values(), a.values(), out=out)
    with pytest.raises(RuntimeError, match="modified by an inplace operation"):
        loss.backward()


def test_results_come_from_the_frameworks_allocator(gpu):
    a = gpu.sparse(tidy(np.random.default_rng(1), (100, 100)))
    gc.collect()
    before = gpu.allocated()
    c = rowfold.matmul(a, a)
    assert gpu.allocated() - before >= rowfold.count(a, a).bytes
    rowfold.release_memory()
    assert gpu.back(c).nnz == rowfold.count(a, a).entries


def test_work_is_ordered_on_the_current_stream(gpu):
    a = tidy(np.random.default_rng(2), (100, 100))
    given = gpu.sparse(a)
    values = gpu.values(given)
    plan = rowfold.plan(given, given)
    # Loading a kernel can wait for the device, which would hide a wrong order.
    values *= 1
    rowfold.matmul(given, given), plan.values(values, values)
    runs = {2: lambda: gpu.values(rowfold.matmul(given, given)), 4: lambda: plan.values(values, values)}
    for scale, run in runs.items():
        gpu.synchronize()
        with gpu.new_stream():
            gpu.stall()
            values *= 2
            result = gpu.host(run())
        np.testing.assert_array_equal(result, rowfold.matmul(scale * a, scale * a).data)


def test_a_refill_of_values_never_waits_and_a_plan_outlives_its_stream(gpu):
    a = tidy(np.random.default_rng(3), (100, 100))
    given = gpu.sparse(a)
    values = gpu.values(given)
    gpu.synchronize()
    with gpu.new_stream():
        plan = rowfold.plan(given, given)
        out = plan.values(values, values)
        gpu.stall()
        plan.values(values, values, out=out)
        assert gpu.is_busy()
    assert_same_bits(gpu.back(plan(given, given)), rowfold.matmul(a, a))
