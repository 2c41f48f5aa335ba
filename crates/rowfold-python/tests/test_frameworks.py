import gc

import numpy as np
import pytest
import rowfold
import scipy.sparse as sp
from matrices import assert_same_bits, messy, tidy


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


def test_a_refill_of_values_can_be_captured_whatever_its_plan(gpu):
    rng = np.random.default_rng(4)
    long_rows = sp.random_array((130, 20_000), density=864 / 2_600_000, format="csr", random_state=rng)
    pairs = [(long_rows, tidy(rng, (20_000, 300))), (messy(rng, (90, 90), form="coo"), tidy(rng, (90, 90)).tocsc())]
    for a, b in pairs:
        plan = rowfold.plan(gpu.sparse(a), gpu.sparse(b))
        values = gpu.array(a.data), gpu.array(b.data)
        out = gpu.array(np.zeros(plan.entries))
        replay = gpu.capture(lambda: plan.values(*values, out=out))  # noqa: B023
        for scale in 2, 4:
            values[0][...] = gpu.array(scale * a.data)
            replay()
            np.testing.assert_array_equal(gpu.host(out), scale * rowfold.matmul(a, b).data)


def test_a_parameter_is_taken_where_no_gradient_is_wanted(tensors):
    torch = tensors.torch
    s, x = tensors.sparse(sp.csr_array(np.eye(2))), torch.nn.Parameter(tensors.array(np.full((2, 1), 3.0)))
    for mode in torch.no_grad, torch.inference_mode:
        with mode():
            assert rowfold.sddmm(s, x, x.T).values().tolist() == [9, 9]


@pytest.mark.filterwarnings("ignore:.*torch.jit.script")
def test_a_tangent_is_never_dropped(tensors):
    forward_ad = tensors.torch.autograd.forward_ad
    s, x = tensors.sparse(sp.csr_array(np.eye(2))), tensors.array(np.ones((2, 2)))
    with forward_ad.dual_level():
        dual = forward_ad.make_dual(x, x)
        with pytest.raises(ValueError, match="X has a tangent"):
            rowfold.sddmm(s, dual, x)
        with pytest.raises(ValueError, match="alpha has a tangent"):
            rowfold.sddmm(s, x, x, alpha=dual[0, 0])
        assert rowfold.sddmm(s, dual.detach(), x).values().tolist() == [2, 2]


@pytest.mark.filterwarnings("ignore:.*prototype stage", "ignore:.*torch.jit.script")
def test_tensors_without_storage_are_refused(tensors):
    torch = tensors.torch
    s, x = tensors.sparse(sp.csr_array(np.eye(2))), tensors.array(np.ones((2, 2)))
    freed = x.clone()
    freed.untyped_storage().resize_(0)
    for call in [
        lambda: rowfold.sddmm(s, torch.masked.masked_tensor(x, x > 0), x),
        lambda: rowfold.sddmm(s, x, freed),
        lambda: torch.func.vmap(rowfold.from_dense)(x[None]),
        lambda: torch.func.jvp(lambda x: rowfold.sddmm(s, x, x).values(), (x,), (x,)),
    ]:
        with pytest.raises(TypeError, match="storage of its own"):
            call()


def test_calls_work_inside_a_compiled_function(tensors):
    s, x = tensors.sparse(sp.csr_array(np.eye(2))), tensors.array(np.ones((2, 2)))
    plan = rowfold.plan(s, s)

    def step(x):
        scores = rowfold.sddmm(s, 2 * x, x)
        return plan.values(scores.values(), rowfold.matmul(s, scores).values()) + rowfold.count_nonzero(x, axis=1)

    assert tensors.torch.compile(step, backend="eager")(x).tolist() == [18, 18]
