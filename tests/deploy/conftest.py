from tests.monitoring.conftest import facing_bundle

__all__ = ["facing_bundle"]
