"""Where a bento starts. It holds toolwear as source, and BentoML puts only its top folder on the path.

`python deploy/bento.py WORKSPACE` builds a bento that carries the models which serve there.
"""

import sys
import tempfile
from pathlib import Path

ROOT = Path(__file__).parents[1]
sys.path.insert(0, str(ROOT / "services"))

from toolwear_services.gateway import Gateway  # noqa: E402

__all__ = ["Gateway"]

if __name__ == "__main__":
    import bentoml

    from toolwear.store import open_store
    from toolwear_services import bento_models

    (workspace,) = sys.argv[1:]
    with tempfile.NamedTemporaryFile("w", suffix=".yaml") as bentofile:
        models = bento_models.save(open_store(workspace))
        print((ROOT / "bentofile.yaml").read_text(), f"models: {models}", sep="\n", file=bentofile, flush=True)
        print(bentoml.bentos.build_bentofile(bentofile.name, build_ctx=str(ROOT)).tag)
