"""Moved to `toolwear.models.member`."""

from toolwear.models.member import runner_on

__all__ = ["runner_on"]
