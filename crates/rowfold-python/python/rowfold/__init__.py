"""Fast, reproducible sparse matrix products for SciPy, CuPy and PyTorch.

Each function works on the device of its operands, and returns their kind of matrix with sorted rows and no repeats.

>>> import rowfold, scipy.sparse as sp
>>> a = sp.csr_array([[1.0, 2.0], [0.0, 3.0]])
>>> rowfold.matmul(a, a.T).toarray()
array([[5., 6.],
       [6., 9.]])
"""

from ._dense import count_nonzero, from_dense, sddmm
from ._libraries import release_memory
from ._native import VERSION
from ._plan import GalerkinPlan, Plan, plan, plan_galerkin
from ._sparse import Size, add, count, galerkin, matmul

# A pickled plan names its class, and must outlive the private modules.
Plan.__module__ = GalerkinPlan.__module__ = __name__

__version__: str = VERSION
__all__ = [
    "GalerkinPlan",
    "Plan",
    "Size",
    "add",
    "count",
    "count_nonzero",
    "from_dense",
    "galerkin",
    "matmul",
    "plan",
    "plan_galerkin",
    "release_memory",
    "sddmm",
]
