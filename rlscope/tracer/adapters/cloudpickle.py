"""cloudpickle fills a script's class with methods after creating it, so hook the class again then."""

import functools
import sys
from typing import Any

from rlscope.tracer.adapters.hooks import hook_class


def adapt(cloudpickle: Any) -> None:
    module: Any = sys.modules[cloudpickle.CloudPickler.__module__]
    fill = module._class_setstate

    @functools.wraps(fill)  # Pickles name this function, and must load where we are absent.
    def fill_and_hook(cls: type, state: Any) -> Any:
        filled = fill(cls, state)
        hook_class(cls)
        return filled

    module._class_setstate = fill_and_hook
