"""Each library on each device, with conversions from and to SciPy that do no sparse work in that library."""

import importlib
import os

import numpy as np
import pytest
import scipy.sparse as sp


def named(variable):
    return {name.strip() for name in os.environ.get(variable, "").split(",")}


def lacking(reason, is_required):
    """Fails the test if what is lacking was asked for, and otherwise skips it."""
    (pytest.fail if is_required else pytest.skip)(reason)


def load(library, device):
    """PyTorch or CuPy, if it can work on this kind of device."""
    needs_card = device == "cuda" and "cuda" in named("ROWFOLD_TEST_DEVICES")
    try:
        module = importlib.import_module(library)
    except ModuleNotFoundError:
        lacking(f"needs {library}", needs_card or library in named("ROWFOLD_TEST_LIBRARIES"))
    if device == "cuda" and not module.cuda.is_available():
        lacking(f"needs an NVIDIA card that {library} can use", needs_card)
    return module


class SciPy:
    name = "scipy"
    has_integers = True

    def array(self, array):
        return array.copy()

    def host(self, array):
        assert type(array) is np.ndarray
        return array

    def sparse(self, matrix):
        return matrix.copy()

    def arrays(self, matrix):
        assert matrix.format == "csr"
        return matrix.indptr, matrix.indices, matrix.data

    def transpose(self, matrix):
        return matrix.T

    def values(self, matrix):
        return self.arrays(matrix)[2]

    def back(self, matrix):
        """A result as SciPy's, after checking that it is canonical."""
        offsets, columns, values = map(self.host, self.arrays(matrix))
        assert offsets.dtype == columns.dtype and offsets[-1] == len(columns) == len(values)
        result = sp.csr_array((values, columns, offsets), shape=tuple(matrix.shape))
        result.check_format(full_check=True)
        assert result.has_canonical_format
        return result


class CuPy(SciPy):
    name = "cupy"
    has_integers = False

    def __init__(self):
        self.cupy = load("cupy", "cuda")
        self.module = importlib.import_module("cupyx.scipy.sparse")

    def array(self, array):
        return self.cupy.array(array)

    def host(self, array):
        return array.get()

    def sparse(self, matrix):
        result = getattr(self.module, f"{matrix.format}_matrix")(matrix.shape)
        for name in ("row", "col", "data") if matrix.format == "coo" else ("indptr", "indices", "data"):
            setattr(result, name, self.array(getattr(matrix, name)))
        return result

    def new_stream(self):
        return self.cupy.cuda.Stream(non_blocking=True)

    def stall(self):
        source = 'extern "C" __global__ void stall() { for (long long t = clock64(); clock64() - t < 400000000;); }'
        self.cupy.RawKernel(source, "stall")((1,), (1,), ())

    def capture(self, work):
        """A function that replays the work."""
        self.synchronize()
        with self.new_stream() as stream:
            stream.begin_capture()
            work()
            return stream.end_capture().launch

    def is_busy(self):
        return not self.cupy.cuda.get_current_stream().done

    def synchronize(self):
        self.cupy.cuda.Device().synchronize()

    def allocated(self):
        return self.cupy.get_default_memory_pool().used_bytes()


class Torch(SciPy):
    def __init__(self, device):
        self.torch = load("torch", device)
        self.device = device
        self.name = f"torch-{device}"

    def array(self, array):
        return self.torch.from_numpy(array.copy(order="K")).to(self.device)

    def host(self, array):
        assert array.device.type == self.device
        return array.cpu().numpy()

    def sparse(self, matrix):
        torch, values = self.torch, self.array(matrix.data)
        if matrix.format == "coo":
            indices = self.array(np.stack([matrix.row, matrix.col]).astype(np.int64))
            return torch.sparse_coo_tensor(indices, values, matrix.shape, check_invariants=False)
        make = torch.sparse_csr_tensor if matrix.format == "csr" else torch.sparse_csc_tensor
        return make(self.array(matrix.indptr), self.array(matrix.indices), values, matrix.shape, check_invariants=False)

    def arrays(self, matrix):
        if matrix.is_sparse:
            assert matrix.is_coalesced()
            rows, columns = matrix.indices()
            offsets = np.searchsorted(self.host(rows), np.arange(matrix.shape[0] + 1))
            return self.array(offsets), columns, matrix.values()
        return matrix.crow_indices(), matrix.col_indices(), matrix.values()

    def transpose(self, matrix):
        return matrix.t()

    def new_stream(self):
        return self.torch.cuda.stream(self.torch.cuda.Stream())

    def stall(self):
        self.torch.cuda._sleep(400_000_000)

    def capture(self, work):
        graph = self.torch.cuda.CUDAGraph()
        with self.torch.cuda.graph(graph):
            work()
        return graph.replay

    def is_busy(self):
        return not self.torch.cuda.current_stream().query()

    def synchronize(self):
        self.torch.cuda.synchronize()

    def allocated(self):
        return self.torch.cuda.memory_allocated()


LIBRARIES = {
    "on_scipy": SciPy,
    "on_torch_cpu": lambda: Torch("cpu"),
    "on_cupy": CuPy,
    "on_torch_cuda": lambda: Torch("cuda"),
}


@pytest.fixture(params=LIBRARIES)
def lib(request):
    return LIBRARIES[request.param]()


@pytest.fixture(params=["on_cupy", "on_torch_cuda"])
def gpu(request):
    return LIBRARIES[request.param]()


@pytest.fixture(params=["on_torch_cpu", "on_torch_cuda"])
def tensors(request):
    return LIBRARIES[request.param]()
