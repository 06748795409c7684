import pytest

from hivelet.local import platform


@pytest.fixture
def in_a_cluster(monkeypatch):
    """Asks for no approval, as the gateway of a cluster does."""
    config = platform.EngineConfig
    monkeypatch.setattr(platform, "EngineConfig", lambda *a, **k: config(*a, **k | {"confirm_model_code": False}))
