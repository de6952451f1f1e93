"""Moved to `toolwear.models.matrix`."""

from toolwear.models.matrix import INDICATOR, values_of
from toolwear.models.matrix import FeatureMatrix as Readings
from toolwear.models.matrix import derived_from as reading_from

__all__ = ["INDICATOR", "Readings", "reading_from", "values_of"]
