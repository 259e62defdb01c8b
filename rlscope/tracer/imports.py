"""Calls back after chosen modules have been imported. Other imports do not pass through our frames."""

import sys
from collections.abc import Callable, Sequence
from importlib.machinery import ExtensionFileLoader, ModuleSpec
from types import ModuleType
from typing import Any

Callback = Callable[[ModuleType], None]


class ImportWatcher:
    def __init__(self, watches_extensions_of: Callable[[str], bool], on_extension: Callback) -> None:
        self._callbacks: dict[str, list[Callback]] = {}
        self._watches_extensions_of = watches_extensions_of
        self._on_extension = on_extension
        self._finding: set[str] = set()
        sys.meta_path.insert(0, self)

    def after(self, name: str, callback: Callback) -> None:
        self._callbacks.setdefault(name, []).append(callback)
        if name in sys.modules:
            callback(sys.modules[name])

    def find_spec(
        self, name: str, path: Sequence[str] | None, target: ModuleType | None = None
    ) -> ModuleSpec | None:
        callbacks = self._callbacks.get(name)
        if name in self._finding or not (callbacks or self._watches_extensions_of(name.partition(".")[0])):
            return None
        self._finding.add(name)  # another hook may start the search again
        try:
            finders = (finder for finder in list(sys.meta_path) if hasattr(finder, "find_spec"))
            spec = next(filter(None, (finder.find_spec(name, path, target) for finder in finders)), None)
        finally:
            self._finding.discard(name)
        if spec and not callbacks and isinstance(spec.loader, ExtensionFileLoader):
            callbacks = [self._on_extension]
        if spec and callbacks and hasattr(spec.loader, "__dict__") and not isinstance(spec.loader, type):
            _call_after_loading(spec.loader, name, callbacks)
        return spec


def _call_after_loading(loader: Any, name: str, callbacks: list[Callback]) -> None:
    """The module keeps its real loader, which pickling and resource look-ups rely on."""

    def exec_module(module: ModuleType) -> None:
        del loader.exec_module
        loader.exec_module(module)
        if module.__name__ == name:
            for callback in callbacks:
                callback(module)

    # Warnings skip the frames of a file so named, and so keep pointing at the user's import.
    exec_module.__code__ = exec_module.__code__.replace(co_filename="<rlscope importlib._bootstrap>")
    loader.exec_module = exec_module
