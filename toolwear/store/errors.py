"""What the store refuses, or can't do just now."""

from toolwear.errors import InputError, ToolwearError


class UnavailableError(ToolwearError):
    """A part that the call needs is down or full. Nothing was stored, or all of it: the same call may be made again."""


class UnknownProcessError(InputError):
    """A process that the registry doesn't hold."""


class UnknownEdgeError(InputError):
    """An edge that the tool has not reached."""


class UnknownPassError(InputError):
    """A pass that the edge doesn't have."""


class ConflictError(InputError):
    """A call that contradicts what is stored, such as other content for a stored pass."""


class WhichEdgeError(InputError):
    """A measurement that could belong to several edges."""

    def __init__(self, message: str, edges: list[int]) -> None:
        super().__init__(message, "edge")
        self.edges = edges


class OvertakenError(UnavailableError):
    """Another gateway changed the edge since it was read."""

    def __init__(self) -> None:
        super().__init__("Other calls keep changing this tool. Try again.")
