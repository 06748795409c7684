import os
import uuid

import pytest

from tests.e2e.cluster import SYSTEM, Namespace, install


@pytest.fixture(scope="session")
async def system():
    """Case 5: the chart, like every test's agents, runs in a namespace that enforces `restricted`."""
    if "HIVELET_E2E_IMAGE" not in os.environ:
        pytest.exit("Run these tests with `make e2e`.", 2)
    namespace = Namespace(SYSTEM)
    await namespace.create()
    await install()
    return namespace


@pytest.fixture
async def space(system):
    namespace = Namespace(f"e2e-{uuid.uuid4().hex[:8]}")
    await namespace.create()
    yield namespace
    print((await namespace.kubectl("get", "hivelet,pods,events")).out)
    for role in ("operator", "guardian", "gateway"):
        print((await system.kubectl("logs", f"deployment/hivelet-{role}", "--tail=20", check=False)).out)
    await namespace.kubectl("delete", "namespace", namespace.name, "--wait=false", "--ignore-not-found")


@pytest.fixture
async def defaults_afterwards():
    yield
    await install()
