"""The errors that users are meant to read."""

__all__ = ["RLScopeAPIError", "RLScopeError"]

INTERRUPTED = 130
"""The exit status after Ctrl-C."""


class RLScopeError(Exception):
    """Bad input or an unusable machine. The commands print it as one line, without a traceback."""

    def __init__(self, message: str, exit_status: int = 2) -> None:
        super().__init__(message)
        self.exit_status = exit_status


class RLScopeAPIError(RLScopeError):
    """A training script used `rlscope.api` in a way that it does not allow."""
