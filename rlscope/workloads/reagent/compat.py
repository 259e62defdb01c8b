"""Makes the published ReAgent 0.1 wheel importable: it lacks the package `reagent.core`.

Import this before anything from ReAgent.
"""

import dataclasses
import sys
import warnings
from pathlib import Path
from types import ModuleType
from typing import Any

import reagent


def _dataclass(cls: Any = None, **options: Any) -> Any:
    # ReAgent mixes frozen and plain classes in one hierarchy, and uses instances as defaults.
    if cls is None:
        return _dataclass
    cls.__hash__ = object.__hash__
    return dataclasses.dataclass(cls, eq=False)


def _provide(name: str, **attributes: Any) -> None:
    sys.modules[name] = ModuleType(name)
    vars(sys.modules[name]).update(attributes)


_provide("reagent.core", __path__=[])
_provide("reagent.core.dataclasses", dataclass=_dataclass, field=dataclasses.field)
_provide("reagent.core.configuration", param_hash=object.__hash__)
# The real __init__ imports every trainer, and most of them need more of reagent.core.
_provide("reagent.training", __path__=[str(Path(reagent.__file__).with_name("training"))])
# Its trainer logs a loss without detaching it, which PyTorch has since begun to warn of.
warnings.filterwarnings("ignore", "Converting a tensor with requires_grad=True", module="reagent")
