"""The error that ends a run before it has a verdict."""


class CannotRun(Exception):
    """No verdict can be given. The message names the cause and the fix."""

    def __init__(self, reason: str, message: str) -> None:
        super().__init__(message)
        self.reason = reason
