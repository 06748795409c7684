from tests.e2e.conftest import space, system

__all__ = ["space", "system"]
