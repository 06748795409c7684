"""Loading an agent's code."""

import gc
import sys
from types import ModuleType, SimpleNamespace

from hivelet.sdk.loading import loaded_digest


def test_the_digest_of_the_loaded_code_survives_imports_by_another_thread():
    welcome, added = SimpleNamespace(module="json:agent"), []
    expected, thresholds = loaded_digest(welcome), gc.get_threshold()

    def import_one(phase, about):
        """A garbage collection is where another thread can get its turn."""
        added.append(name := f"imported_meanwhile_{len(added)}")
        sys.modules[name] = ModuleType(name)

    # Python reuses up to 2,000 tuples without a collection, so there must be more modules than that.
    for _ in range(3_000):
        import_one(None, None)
    gc.callbacks.append(import_one)
    gc.set_threshold(100)
    try:
        assert loaded_digest(welcome) == expected
    finally:
        gc.set_threshold(*thresholds)
        gc.callbacks.remove(import_one)
        for name in added:
            del sys.modules[name]
