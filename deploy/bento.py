"""Where a bento starts. It holds toolwear as source, and BentoML puts only its top folder on the path.

`python deploy/bento.py WORKSPACE` builds a bento that carries the models which serve there.
"""

import sys
from pathlib import Path

ROOT = Path(__file__).parents[1]
sys.path.insert(0, str(ROOT / "services"))

from toolwear_services.gateway import Gateway  # noqa: E402

__all__ = ["Gateway"]

if __name__ == "__main__":
    import bentoml
    import yaml

    from toolwear.store import open_store
    from toolwear_services import bento_models

    (workspace,) = sys.argv[1:]
    options = yaml.safe_load((ROOT / "bentofile.yaml").read_text())
    print(bentoml.build(**options, models=bento_models.save(open_store(workspace)), build_ctx=str(ROOT)).tag)
