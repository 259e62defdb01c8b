"""Starts the tracer in each Python below `rls-prof`, which puts this directory on PYTHONPATH.

Any interpreter may read this file, so its syntax is Python 2.7's and its types are comments.
"""

import os
import sys

_HERE = os.path.dirname(os.path.abspath(__file__))


def _start_tracer():
    # type: () -> None
    is_cpython = getattr(getattr(sys, "implementation", None), "name", "cpython") == "cpython"
    if not is_cpython or sys.version_info < (3, 10) or "t" in sys.abiflags:  # noqa: UP036
        raise RuntimeError("the tracer needs CPython 3.10 or later, with the GIL")
    from importlib import util

    # Only our package: the directory around it may hold other versions of the program's libraries.
    package = os.path.dirname(os.path.dirname(_HERE))
    spec = util.spec_from_file_location("rlscope", os.path.join(package, "__init__.py"))
    assert spec and spec.loader
    sys.modules["rlscope"] = util.module_from_spec(spec)
    spec.loader.exec_module(sys.modules["rlscope"])
    from rlscope.tracer import session

    session.start()


def _report_refusal(error):
    # type: (Exception) -> None
    """Leave the reason where `rls-prof` looks for traces, or else say it here."""
    import json

    reason = "Python " + sys.version.split()[0] + " cannot be traced: " + str(error)
    try:
        directory = json.loads(os.environ["RLSCOPE_SETTINGS"])["flags"]["directory"]
        with open(os.path.join(directory, "trace", str(os.getpid()) + ".refused"), "w") as file:
            file.write(reason)
    except Exception:
        sys.stderr.write("rlscope: " + reason + "\n")


def _run_the_users_sitecustomize():
    # type: () -> None
    ours = sys.modules.pop("sitecustomize")
    try:
        __import__("sitecustomize")
    except ImportError as error:
        if getattr(error, "name", "sitecustomize") != "sitecustomize":
            raise
    finally:
        sys.modules.setdefault("sitecustomize", ours)


sys.path[:] = [entry for entry in sys.path if os.path.abspath(entry) != _HERE]
if "RLSCOPE_SETTINGS" in os.environ:
    try:
        _start_tracer()
    except Exception as refusal:
        _report_refusal(refusal)
_run_the_users_sitecustomize()
