"""Errors that are shown to people as they are, without a traceback.

MergebotError
├── Unavailable     the same work can succeed later
│   ├── RateLimited, TooCostly, MergeInProgress, Unfinished
│   └── GitError, and under it Missing
├── BadToken        nothing can be done, not even a reply, so no flow catches it
├── ApiRefused      the same request would fail again, so the bot tells whoever asked
│   └── UnknownField, HeadMoved, NativeStack, NotMergeable, LogGone, LogNotFound, NotOpened
└── BadFile         a mistake in the settings or the rules
"""


class MergebotError(Exception):
    """Its text names the cause and, where there is one, the fix."""


class Unavailable(MergebotError):
    """GitHub could not be reached or asked us to wait. The same work can succeed later."""

    def __init__(self, message: str, retry_after: float = 0) -> None:
        super().__init__(message)
        self.retry_after = retry_after


class BadToken(MergebotError):
    """GitHub does not accept the token, or the App's key."""

    def __init__(self, message: str, hint: str = "Check that the token is right and has not expired.") -> None:
        super().__init__(f"GitHub said: {message} {hint}")
        self.message = message


class ApiRefused(MergebotError):
    """GitHub understood, and said no. The same request would fail again."""

    def __init__(self, status: int, message: str, hint: str = "") -> None:
        super().__init__(f"GitHub said: {message} {hint}".strip())
        self.status, self.message = status, message
