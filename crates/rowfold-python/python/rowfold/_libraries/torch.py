"""PyTorch's tensors."""

from typing import Any

import torch
from torch.autograd.forward_ad import unpack_dual

from .._types import NAMES, Array, Scalar, Sparse
from .base import ArrayBackend, not_a_matrix, not_dense, not_sparse

_CPU = -1


def _check_no_gradient(name: str, tensor: Array) -> None:
    if tensor.requires_grad and torch.is_grad_enabled():
        raise ValueError(f"{name} requires a gradient, which Rowfold does not compute; pass it with .detach()")


def _has_storage(tensor: Array) -> bool:
    """Those that `torch.func` wraps have none, and neither have parameters whose memory was freed."""
    try:
        return tensor.untyped_storage().data_ptr() != 0 or tensor.numel() == 0
    except RuntimeError:
        return False


def _resolved(tensor: Array) -> Array:
    """A tensor can be marked as conjugated or negated while its memory is not."""
    return tensor.resolve_conj().resolve_neg() if tensor.is_conj() or tensor.is_neg() else tensor


class Torch(ArrayBackend):
    dtypes = {name: getattr(torch, name) for name in NAMES if hasattr(torch, name)}
    names = {dtype: name for name, dtype in dtypes.items()}

    def __init__(self, ordinal: int) -> None:
        super().__init__("PyTorch", "cpu" if ordinal == _CPU else f"{'hip' if torch.version.hip else 'cuda'}:{ordinal}")
        self.ordinal = ordinal
        self.where = torch.device("cpu") if ordinal == _CPU else torch.device("cuda", ordinal)
        # A tensor like another is made sooner than one from keywords.
        self.models = {name: torch.empty(0, dtype=dtype, device=self.where) for name, dtype in self.dtypes.items()}
        self.address = torch.Tensor.data_ptr

    @staticmethod
    def check_kind(name: str, tensor: Array) -> None:
        """Refuses subclasses that run their own operations, whose memory need not hold their values."""
        kind = type(tensor)
        if kind.__torch_dispatch__ is not torch.Tensor.__torch_dispatch__:
            raise TypeError(f"{name} is a {kind.__name__}, but must be a plain tensor with storage of its own")

    @staticmethod
    def ordinal_of(tensor: Array) -> int:
        if tensor.is_cuda:
            return tensor.get_device()
        if tensor.is_cpu:
            return _CPU
        raise ValueError(f"an operand is on {tensor.device}, but Rowfold takes tensors on cpu or cuda")

    def unpack(self, name: str, matrix: Sparse) -> tuple[str, Array, Array, Array]:
        layout = matrix.layout
        if layout is torch.strided:
            raise not_sparse(name)
        _check_no_gradient(name, matrix)
        if matrix.dim() != 2:
            raise not_a_matrix(name, matrix.shape)
        if layout is torch.sparse_csr:
            return "csr", matrix.crow_indices(), matrix.col_indices(), matrix.values()
        if layout is torch.sparse_csc:
            return "csc", matrix.ccol_indices(), matrix.row_indices(), matrix.values()
        if layout is torch.sparse_coo and matrix.sparse_dim() == 2:
            rows, columns = matrix._indices()
            return "coo", rows, columns, matrix._values()
        if layout is torch.sparse_bsr:
            indices = matrix.crow_indices(), matrix.col_indices()
        elif layout is torch.sparse_bsc:
            indices = matrix.ccol_indices(), matrix.row_indices()
        else:
            raise TypeError(f"{name} must have two sparse dimensions, in COO, CSR, CSC, BSR or BSC layout")
        try:
            # The conversion trusts the indices. On a GPU, this check would end in a device-side assertion.
            arrays = (array.cpu() for array in (*indices, matrix.values()))
            torch.sparse_compressed_tensor(*arrays, matrix.shape, layout=layout, check_invariants=True)
        except RuntimeError as error:
            raise ValueError(f"{name}: {error}") from None
        return self.unpack(name, matrix.to_sparse())

    def pack(self, kind: Any, shape: tuple[int, int], offsets: Array, columns: Array, values: Array) -> Sparse:
        if kind is torch.sparse_csr:
            return torch.sparse_csr_tensor(offsets, columns, values, shape, device=self.where, check_invariants=False)
        indices = torch._convert_indices_from_csr_to_coo(offsets, columns)
        return torch.sparse_coo_tensor(
            indices, values, shape, device=self.where, check_invariants=False, is_coalesced=True
        )

    def result_kind(self, operand: Sparse | Array) -> Any:
        return torch.sparse_coo if operand.is_sparse else torch.sparse_csr

    def is_result(self, matrix: Sparse) -> bool:
        return matrix.layout is self.result_kind(matrix)

    def is_converted(self, matrix: Sparse) -> bool:
        return matrix.layout in (torch.sparse_bsr, torch.sparse_bsc)

    def may_reorder(self, matrix: Sparse) -> bool:
        return False

    def vector_as_matrix(self, vector: Sparse, axis: int) -> Sparse:
        return vector.unsqueeze(1 - axis)

    def matrix_as_vector(self, result: Sparse, axis: int) -> Sparse:
        coo = result.to_sparse()
        indices, shape = coo.indices()[axis : axis + 1], (result.shape[axis],)
        return torch.sparse_coo_tensor(indices, coo.values(), shape, check_invariants=False, is_coalesced=True)

    def is_sparse(self, operand: Sparse | Array) -> bool:
        return operand.layout is not torch.strided

    def number(self, name: str, array: Array) -> Scalar:
        return self.check_dense(name, array).item()

    def check_dense(self, name: str, array: Array) -> Array:
        if array.layout is not torch.strided or array.is_nested:
            raise not_dense(name)
        if not _has_storage(array):
            raise TypeError(f"{name} has no storage, but must be a plain tensor with storage of its own")
        _check_no_gradient(name, array)
        # PyTorch gives no sparse tensor a tangent.
        if unpack_dual(array).tangent is not None:
            raise ValueError(f"{name} has a tangent, which Rowfold does not compute; pass it with .detach()")
        return array

    def strided(self, array: Array) -> tuple[Array, tuple[int, ...]]:
        array = _resolved(array)
        if array.data_ptr() % array.itemsize:
            array = array.clone()
        return array, array.stride()

    def flat(self, array: Array) -> Array:
        return self.flat_indices(_resolved(array))

    def flat_indices(self, array: Array) -> Array:
        if array.is_contiguous() and not array.data_ptr() % array.itemsize:
            return array
        return array.clone(memory_format=torch.contiguous_format)

    def empty(self, length: int, dtype: str) -> Array:
        return self.models[dtype].new_empty(length)

    def copy(self, array: Array, dtype: str) -> Array:
        return array.to(self.dtypes[dtype], copy=True)

    def start_writing(self, array: Array) -> None:
        # A backward pass that saved the old values then fails, instead of using the new ones.
        if not array.is_inference():
            torch.autograd.graph.increment_version(array)

    def stream(self) -> tuple[int, Any]:
        # PyTorch never destroys a stream. `torch.cuda.current_stream` takes microseconds to wrap the same handle.
        return (torch._C._cuda_getCurrentRawStream(self.ordinal) if self.is_gpu else 0), None

    def order(self, first: tuple[int, Any], then: tuple[int, Any]) -> None:
        earlier, later = (
            torch.cuda.ExternalStream(handle, self.where) if handle else torch.cuda.default_stream(self.where)
            for handle, _ in (first, then)
        )
        later.wait_stream(earlier)

    def is_exhaustion(self, error: Exception) -> bool:
        return isinstance(error, torch.cuda.OutOfMemoryError) or "can't allocate memory" in str(error)

    def release_cache(self) -> None:
        if self.is_gpu:
            torch.cuda.empty_cache()
