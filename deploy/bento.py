"""Where a bento starts. It holds toolwear as source, and BentoML puts only its top folder on the path."""

import sys
from pathlib import Path

sys.path.insert(0, str(Path(__file__).parents[1] / "services"))

from toolwear_services.gateway import Gateway

__all__ = ["Gateway"]
