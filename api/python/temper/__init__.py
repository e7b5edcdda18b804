"""Tunes tensor kernels, and runs them on NumPy or PyTorch tensors with no copy.

>>> table = temper.tune("softmax 1536x128", budget="5s")
>>> y = temper.Plan("softmax 1536x128", table)(x)
"""

from . import _abi
from ._abi import BadInputError, TemperError
from ._command import explain, tune
from ._model import Model
from ._plans import Plan
from ._table import Table

__all__ = ["BadInputError", "Model", "Plan", "Table", "TemperError", "explain", "tune"]
__version__: str = _abi.library.temper_version().decode()
