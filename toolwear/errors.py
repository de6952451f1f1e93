"""The errors that a user can cause and correct. Each message says where, what and what to do."""


class ToolwearError(Exception):
    """The command line prints the message and exits with status 2."""


class InputError(ToolwearError):
    """A file, request or parameter that can't be used as it is."""

    def __init__(self, message: str, field: str | None = None) -> None:
        super().__init__(message)
        self.field = field


class TooLargeError(InputError):
    """Input past a stated limit."""


class BundleError(ToolwearError):
    """A model bundle that is damaged, or of a newer format."""
