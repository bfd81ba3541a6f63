"""Where should each op of a model run, and what will that cost?

>>> import opsplit
>>> plan = opsplit.plan("examples/keypoints.tflite", "android-litert")
>>> [partition["device"] for partition in plan.partitions]
['gpu', 'cpu']
"""

from ._data import Advice, Baselines, Exported, Op, Partition, Transfer, Verdict
from ._errors import Error, ModelError, OutputError, PlanError, StudyError, TargetError
from ._explain import Explanation, OpsExplanation, explain
from ._flags import Options, Sizes
from ._model import Model, load
from ._native import VERSION as __version__
from ._plan import Plan, export, plan
from ._sweep import Sweep, sweep
from ._system import System, systems

__all__ = [
    "Advice",
    "Baselines",
    "Error",
    "Explanation",
    "Exported",
    "Model",
    "ModelError",
    "Op",
    "OpsExplanation",
    "Options",
    "OutputError",
    "Partition",
    "Plan",
    "PlanError",
    "Sizes",
    "StudyError",
    "Sweep",
    "System",
    "TargetError",
    "Transfer",
    "Verdict",
    "__version__",
    "explain",
    "export",
    "load",
    "plan",
    "sweep",
    "systems",
]

# Tracebacks then name the exceptions as users catch them.
for _error in (Error, ModelError, OutputError, PlanError, StudyError, TargetError):
    _error.__module__ = __name__
