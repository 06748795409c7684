import os
import uuid

import pytest
from filelock import AsyncFileLock

from tests.e2e.cluster import COMPONENT, INDEX, SYSTEM, Namespace, install, serve_packages


@pytest.fixture(scope="session")
async def system(tmp_path_factory, worker_id):
    """The chart, like every test's agents, runs in a namespace that enforces `restricted`."""
    if "HIVELET_E2E_IMAGE" not in os.environ:
        pytest.exit("Run these tests with `make e2e`.", 2)
    namespace, own = Namespace(SYSTEM), tmp_path_factory.getbasetemp()
    installed = (own if worker_id == "master" else own.parent) / "installed"
    async with AsyncFileLock(f"{installed}.lock"):
        if not installed.exists():
            await serve_packages()
            await install()
            installed.touch()
    return namespace


@pytest.fixture
async def package_index(system):
    """Returns the URL of the index that the chart names, since the cluster may have no route to a public one."""
    await system.ready("app=package-index", 1)
    return INDEX


@pytest.fixture
async def space(system):
    namespace = Namespace(f"e2e-{uuid.uuid4().hex[:8]}")
    await namespace.create()
    yield namespace
    print((await namespace.kubectl("get", "hivelet,pods,events")).out)
    for role in ("operator", "guardian", "gateway"):
        print((await system.kubectl("logs", "-l", f"{COMPONENT}={role}", "--tail=20", check=False)).out)
    await namespace.kubectl("delete", "namespace", namespace.name, "--wait=false", "--ignore-not-found")


def pytest_collection_modifyitems(items):
    """Each of those installs the chart in a way of its own, and leaves it so."""
    items.sort(key=lambda item: {"test_platform.py": 1, "test_company_install.py": 2}.get(item.path.name, 0))
