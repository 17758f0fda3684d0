"""The one error that reaches users."""


class Error(Exception):
    """A question could not be answered. Each of `hints` says what to do next. A command exits with 2."""

    def __init__(self, message: str, *hints: str) -> None:
        super().__init__(message, *hints)
        self.message = message
        self.hints = list(hints)

    def __str__(self) -> str:
        return self.message
