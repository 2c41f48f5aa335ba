"""The CPU peers. Each operation allocates its result and, but for `top10`, leaves its rows sorted."""

import ctypes
import sys
from abc import ABC, abstractmethod
from pathlib import Path
from typing import Any

import numpy as np
import scipy
import scipy.io
import scipy.sparse as sp
from csr_file import Matrix

# A matrix in a library's own form.
Handle = Any

# The entries of each row that `top10` keeps.
TOP = 10


class Composing(ABC):
    """The operations that are several calls."""

    @abstractmethod
    def product(self, a: Handle, b: Handle) -> Handle: ...

    @abstractmethod
    def sum(self, a: Handle, b: Handle) -> Handle: ...

    @abstractmethod
    def transpose(self, a: Handle) -> Handle: ...

    @abstractmethod
    def free(self, c: Handle) -> None: ...

    def keeping(self, result: Handle, used: Handle) -> Handle:
        self.free(used)
        return result

    def product_plus(self, a: Handle, b: Handle) -> Handle:
        ab = self.product(a, b)
        return self.keeping(self.sum(ab, a), ab)

    def transposed_product(self, a: Handle, b: Handle) -> Handle:
        at = self.transpose(a)
        return self.keeping(self.product(at, b), at)

    def galerkin(self, a: Handle, p: Handle) -> Handle:
        ap = self.product(a, p)
        return self.keeping(self.transposed_product(p, ap), ap)


class SciPy:
    def __init__(self, threads: int, value_type: str, wide: bool) -> None:
        self.version = scipy.__version__
        scipy.io._fast_matrix_market.PARALLELISM = threads

    def load(self, a: Matrix) -> Handle:
        return a

    def sum(self, a: Handle, b: Handle) -> Handle:
        return a + b

    def transpose(self, a: Handle) -> Handle:
        return a.T.tocsr()

    def read(self, path: Path) -> Handle:
        return scipy.io.mmread(path).tocsr()

    def write(self, path: Path, a: Handle) -> Handle:
        scipy.io.mmwrite(path, a, symmetry="general")
        return path

    def export(self, c: Handle) -> Matrix:
        return self.read(c) if isinstance(c, Path) else c

    def free(self, c: Handle) -> None:
        if isinstance(c, Path):
            c.unlink()


class SparseDotTopn(SciPy):
    def __init__(self, threads: int, value_type: str, wide: bool) -> None:
        import sparse_dot_topn

        self.library, self.threads, self.version = sparse_dot_topn, threads, sparse_dot_topn.__version__

    def load(self, a: Matrix) -> Handle:
        return sp.csr_matrix(a)

    def top10(self, a: Handle, b: Handle) -> Handle:
        return self.library.sp_matmul_topn(a, b, TOP, n_threads=self.threads)

    def export(self, c: Handle) -> Matrix:
        return sp.csr_array(c).sorted_indices()


class Mkl(Composing):
    PLAIN, TRANSPOSED = 10, 11

    def __init__(self, threads: int, value_type: str, wide: bool) -> None:
        found = sorted(Path(sys.prefix, "lib").glob("libmkl_rt.so*"))
        if not found:
            raise ImportError(f"the mkl wheel is not installed in {sys.prefix}")
        self.library = ctypes.CDLL(str(found[0]))
        self.library.MKL_Set_Interface_Layer(int(wide))
        self.library.MKL_Set_Dynamic(0)
        self.library.MKL_Set_Num_Threads(threads)
        text = ctypes.create_string_buffer(256)
        self.library.MKL_Get_Version_String(text, len(text))
        self.version = text.value.decode().split("Version ")[1].split("-")[0]
        self.integer: Any = ctypes.c_int64 if wide else ctypes.c_int32
        self.letter = {"f32": "s", "f64": "d", "c32": "c", "c64": "z"}[value_type]
        real = ctypes.c_float if value_type in ("f32", "c32") else ctypes.c_double
        parts = [("re", real), ("im", real)] if value_type.startswith("c") else [("re", real)]
        self.value: Any = type("Value", (ctypes.Structure,), {"_fields_": parts})
        self.dtype = np.dtype({"s": "f", "d": "d", "c": "F", "z": "D"}[self.letter])

    def call(self, name: str, *arguments: Any) -> None:
        if status := getattr(self.library, f"mkl_sparse_{name}")(*arguments):
            raise RuntimeError(f"mkl_sparse_{name} gave status {status}")

    def result_of(self, name: str, *arguments: Any) -> Handle:
        c = ctypes.c_void_p()
        self.call(name, *arguments, ctypes.byref(c))
        return c

    def load(self, a: Matrix) -> Handle:
        """Borrows A's arrays."""
        handle, offsets = ctypes.c_void_p(), a.indptr
        arrays = (ctypes.c_void_p(array.ctypes.data) for array in (offsets, offsets[1:], a.indices, a.data))
        self.call(f"{self.letter}_create_csr", ctypes.byref(handle), 0, *map(self.integer, a.shape), *arrays)
        return handle

    def product(self, a: Handle, b: Handle) -> Handle:
        c = self.result_of("spmm", self.PLAIN, a, b)
        self.call("order", c)
        return c

    def sum(self, a: Handle, b: Handle) -> Handle:
        """Sorted operands give sorted rows, as the check confirms."""
        return self.result_of(f"{self.letter}_add", self.PLAIN, a, self.value(1), b)

    def transpose(self, a: Handle) -> Handle:
        return self.result_of("convert_csr", a, self.TRANSPOSED)

    def export(self, c: Handle) -> Matrix:
        """A view that lasts until C is freed."""
        base, rows, cols = ctypes.c_int(), self.integer(), self.integer()
        starts, ends, columns = (ctypes.POINTER(self.integer)() for _ in range(3))
        values = ctypes.POINTER(ctypes.c_uint8)()
        self.call(f"{self.letter}_export_csr", c, *map(ctypes.byref, (base, rows, cols, starts, ends, columns, values)))
        view, entries = np.ctypeslib.as_array, ends[rows.value - 1]
        data = view(values, (entries * self.dtype.itemsize,)).view(self.dtype)
        offsets = np.append(view(starts, (rows.value,)), self.integer(entries))
        return sp.csr_array((data, view(columns, (entries,)), offsets), (rows.value, cols.value))

    def free(self, c: Handle) -> None:
        self.call("destroy", c)


class GraphBlas(Composing):
    def __init__(self, threads: int, value_type: str, wide: bool) -> None:
        import suitesparse_graphblas as graphblas

        graphblas.initialize(blocking=False, memory_manager="c")
        self.ffi, self.library, self.version = graphblas.ffi, graphblas.lib, graphblas.__version__
        self.call("GrB_Global_set_INT32", self.library.GrB_GLOBAL, threads, self.library.GxB_NTHREADS)
        self.prefix = "GxB" if value_type.startswith("c") else "GrB"
        self.suffix = {"f32": "FP32", "f64": "FP64", "c32": "FC32", "c64": "FC64"}[value_type]
        self.dtype = np.dtype({"f32": "f", "f64": "d", "c32": "F", "c64": "D"}[value_type])

    def call(self, name: str, *arguments: Any) -> None:
        if status := getattr(self.library, name)(*arguments):
            raise RuntimeError(f"{name} gave status {status}")

    def typed(self, stem: str) -> str:
        return f"{self.prefix}_{stem}{self.suffix}"

    def pointers(self, *arrays: Any) -> list[Any]:
        return [self.ffi.cast("void*", array.ctypes.data) for array in arrays]

    def result_of(self, shape: tuple[int, int], name: str, *arguments: Any) -> Handle:
        """Holds the result to plain CSR, and waits, which is when its rows are sorted."""
        c, library = self.ffi.new("GrB_Matrix*"), self.library
        self.call("GrB_Matrix_new", c, getattr(library, self.typed("")), *shape)
        self.call("GrB_Matrix_set_INT32", c[0], library.GrB_ROWMAJOR, library.GrB_STORAGE_ORIENTATION_HINT)
        self.call("GrB_Matrix_set_INT32", c[0], library.GxB_SPARSE, library.GxB_SPARSITY_CONTROL)
        self.call(name, c[0], *arguments)
        self.call("GrB_Matrix_wait", c[0], library.GrB_MATERIALIZE)
        return c, shape

    def unmasked(self, shape: tuple[int, int], name: str, *arguments: Any) -> Handle:
        return self.result_of(shape, name, self.ffi.NULL, self.ffi.NULL, *arguments, self.ffi.NULL)

    def load(self, a: Matrix) -> Handle:
        arrays = a.tocoo().row.astype(np.uint64), a.indices.astype(np.uint64), a.data
        plus = getattr(self.library, self.typed("PLUS_"))
        return self.result_of(a.shape, self.typed("Matrix_build_"), *self.pointers(*arrays), a.nnz, plus)

    def product(self, a: Handle, b: Handle) -> Handle:
        semiring = getattr(self.library, self.typed("PLUS_TIMES_SEMIRING_" if self.prefix == "GrB" else "PLUS_TIMES_"))
        return self.unmasked((a[1][0], b[1][1]), "GrB_mxm", semiring, a[0][0], b[0][0])

    def sum(self, a: Handle, b: Handle) -> Handle:
        plus = getattr(self.library, self.typed("PLUS_"))
        return self.unmasked(a[1], "GrB_Matrix_eWiseAdd_BinaryOp", plus, a[0][0], b[0][0])

    def transpose(self, a: Handle) -> Handle:
        return self.unmasked(a[1][::-1], "GrB_transpose", a[0][0])

    def masked_pairs(self, lower: Handle, right: Handle, descriptor: Any) -> Handle:
        semiring, left = getattr(self.library, f"GxB_PLUS_PAIR_{self.suffix}"), lower[0][0]
        return self.result_of(lower[1], "GrB_mxm", left, self.ffi.NULL, semiring, left, right[0][0], descriptor)

    def triangles(self, lower: Handle, upper: Handle) -> Handle:
        return self.masked_pairs(lower, lower, self.library.GrB_DESC_S)

    def export(self, c: Handle) -> Matrix:
        (pointer, shape), entries = c, self.ffi.new("GrB_Index*")
        self.call("GrB_Matrix_nvals", entries, pointer[0])
        arrays = np.empty(shape[0] + 1, np.int64), np.empty(entries[0], np.int64), np.empty(entries[0], self.dtype)
        sizes = [self.ffi.new("GrB_Index*", len(array)) for array in arrays]
        self.call(
            self.typed("Matrix_export_"), *self.pointers(*arrays), *sizes, self.library.GrB_CSR_FORMAT, pointer[0]
        )
        return sp.csr_array(arrays[::-1], shape)

    def free(self, c: Handle) -> None:
        self.call("GrB_Matrix_free", c[0])


class GraphBlasByDots(GraphBlas):
    def triangles(self, lower: Handle, upper: Handle) -> Handle:
        """L·Uᵀ, for which GraphBLAS takes dot products. It is given U = Lᵀ for free."""
        return self.masked_pairs(lower, upper, self.library.GrB_DESC_ST1)


LIBRARIES: dict[str, Any] = {
    "MKL": Mkl,
    "GraphBLAS": GraphBlas,
    "GraphBLAS by dots": GraphBlasByDots,
    "SciPy": SciPy,
    "sparse_dot_topn": SparseDotTopn,
}
