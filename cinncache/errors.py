"""The one error that reaches users."""


class CannotAnswerError(Exception):
    """Says what happened and where; each hint says what to do next. Exit status 2."""

    def __init__(self, message: str, *hints: str) -> None:
        super().__init__(message, *hints)
        self.message = message
        self.hints = hints
