"""Threads, signals and fork. Each script runs in a process of its own."""

import os
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest
import rowfold
from matrices import assert_same_bits, tidy

PRELUDE = """
import os, signal, sys, threading, time
import numpy as np, rowfold, scipy.sparse as sp
def random(size, density):
    return sp.csr_array((np.random.default_rng(0).random((size, size)) < density).astype(float))
def interrupt_once_written(out):
    def watch():
        while np.isnan(out[::3500]).all():
            time.sleep(0.001)
        os.kill(os.getpid(), signal.SIGINT)
    threading.Thread(target=watch).start()
"""


def run(script, threads=2):
    environment = {**os.environ, "RAYON_NUM_THREADS": str(threads)}
    subprocess.run([sys.executable, "-c", PRELUDE + script], check=True, timeout=120, env=environment)


@pytest.mark.parametrize(("threads", "density"), [(1, 0.5), (2, 0.5), (2, 1)])
def test_ctrl_c_stops_a_long_product_and_leaves_its_plan_usable(threads, density):
    # The watching thread can run only if the GIL is released. Values stay NaN only if the work stopped early.
    script = f"""
a = random(3500, {density})
plan = rowfold.plan(a, a)
out = np.full(plan.entries, np.nan)
signal.signal(signal.SIGINT, signal.default_int_handler)
for values in 2 * a.data, a.data:
    out[:] = np.nan
    interrupt_once_written(out)
    try:
        plan.values(values, a.data, out=out)
        sys.exit("not interrupted")
    except KeyboardInterrupt:
        assert np.isnan(out).any()
rows = out.reshape(3500, 3500)
done = np.flatnonzero(~np.isnan(rows).any(axis=1))
for row in done[[0, -1]]:
    assert (rows[row] == a[[row]].toarray()[0] @ a).all()
"""
    run(script, threads)


def test_a_signal_handler_that_calls_rowfold_gets_an_error_and_no_deadlock():
    run("""
a = random(3500, 0.5)
plan = rowfold.plan(a, a)
out = np.full(plan.entries, np.nan)
signal.signal(signal.SIGINT, lambda *_: rowfold.count(a, a))
interrupt_once_written(out)
try:
    plan.values(a.data, a.data, out=out)
    sys.exit("not interrupted")
except RuntimeError as error:
    assert "signal handler" in str(error)
""")


def test_a_forked_child_works_after_the_parent_has_started_threads():
    run("""
a = random(600, 0.2)
expected = rowfold.matmul(a, a)
if (child := os.fork()) == 0:
    signal.alarm(60)
    os._exit((rowfold.matmul(a, a) != expected).nnz != 0)
assert os.waitpid(child, 0)[1] == 0
assert (rowfold.matmul(a, a) != expected).nnz == 0
assert not {"torch", "cupy"} & set(sys.modules)
""")


def test_threads_may_share_operands_and_a_plan():
    a = tidy(np.random.default_rng(1), (300, 300))
    plan, expected = rowfold.plan(a, a), rowfold.matmul(a, a)
    with ThreadPoolExecutor(4) as pool:
        for result in pool.map(lambda function: function(a, a), [plan, rowfold.matmul] * 8):
            assert_same_bits(result, expected)


def test_a_short_call_does_not_wait_for_a_long_one_nor_a_forked_child_for_its_plan():
    run("""
a, small = random(3500, 0.5), random(600, 0.2)
plan = rowfold.plan(a, a)
out = np.full(plan.entries, np.nan)
threading.Thread(target=lambda: plan.values(a.data, a.data, out=out), daemon=True).start()
while np.isnan(out[::3500]).all():
    time.sleep(0.001)
if (child := os.fork()) == 0:
    signal.alarm(60)
    try:
        plan.values(a.data, a.data)
    except ValueError as error:
        os._exit("was forked" not in str(error))
    os._exit(1)
assert (rowfold.matmul(small, small) != small @ small).nnz == 0
assert np.isnan(out).any()
os._exit(os.waitpid(child, 0)[1] != 0)
""")


def test_ctrl_c_stops_a_long_sampled_product():
    # Finishing would take hours.
    run("""
x = np.broadcast_to(np.float32(1), (2000, 10**7))
signal.signal(signal.SIGALRM, signal.default_int_handler)
s = random(2000, 1).astype(np.float32)
signal.setitimer(signal.ITIMER_REAL, 0.5)
try:
    rowfold.sddmm(s, x, x.T)
    sys.exit("not interrupted")
except KeyboardInterrupt:
    pass
""")


@pytest.mark.skipif(sys.platform != "linux", reason="reads /proc")
def test_release_memory_gives_back_that_of_freed_results():
    run("""
def resident():
    return int(open("/proc/self/statm").read().split()[1]) * os.sysconf("SC_PAGE_SIZE")
x = sp.csr_array(np.ones((4000, 1)))
before = resident()
size = rowfold.matmul(x, x.T).data.nbytes
assert resident() - before > size
rowfold.release_memory()
assert resident() - before < size / 8
""")
