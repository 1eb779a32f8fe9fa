"""Errors that are shown to people as they are, without a traceback."""


class MergebotError(Exception):
    """Its text names the cause and, where there is one, the fix."""


class Unavailable(MergebotError):
    """GitHub could not be reached or asked us to wait. The same work can succeed later."""

    def __init__(self, message: str, retry_after: float = 0) -> None:
        super().__init__(message)
        self.retry_after = retry_after


class ApiRefused(MergebotError):
    """GitHub understood, and said no. The same request would fail again."""

    def __init__(self, status: int, message: str, hint: str = "") -> None:
        super().__init__(f"GitHub said: {message} {hint}".strip())
        self.status, self.message = status, message
