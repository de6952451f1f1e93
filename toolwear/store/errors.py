"""What the store refuses, or can't do just now."""

from toolwear.errors import InputError, ToolwearError


class UnavailableError(ToolwearError):
    """A part that the call needs is down or full. Nothing was stored, or all of it: the same call may be made again."""


class UnknownProcessError(InputError):
    """A process that the registry doesn't hold."""
