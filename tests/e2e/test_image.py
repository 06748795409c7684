"""The image stays small, and still has all that the manual promises."""

import uuid

import pytest

from tests.e2e.cluster import Namespace, pod
from tests.support.manifests import ROOT

MOST_MEGABYTES = 840
"""The limit for what Hivelet adds to its base image, all of which is in /opt."""
CHECKS = "providers cloud_identities documents charts kernel embedder programs libraries servers".split()


@pytest.fixture(scope="module")
async def in_image(system):
    """Yields a function that runs a command in a pod whose root is read-only."""
    await (space := Namespace(f"e2e-{uuid.uuid4().hex[:8]}")).create()
    document = pod("image", ["sleep", "infinity"], volumes=[{"name": "tmp", "emptyDir": {}}])
    (container,) = document["spec"]["containers"]
    container["securityContext"] = {**container["securityContext"], "readOnlyRootFilesystem": True}
    container["volumeMounts"] = [{"name": "tmp", "mountPath": "/tmp"}]
    await space.apply(document)
    await space.ready("app=image", 1)

    async def run(*command):
        return (await space.kubectl("exec", "image", "--", *command)).out

    await run("mkdir", "/tmp/tests")
    await space.kubectl("cp", ROOT / "tests/support", "image:/tmp/tests/support")
    await space.kubectl("cp", ROOT / "tests/e2e/programs/image_checks.py", "image:/tmp/image_checks.py")
    yield run
    await space.kubectl("delete", "namespace", space.name, "--wait=false")


async def test_the_image_is_no_larger_than_its_limit(in_image):
    assert int((await in_image("du", "--summarize", "--bytes", "/opt")).split()[0]) / 1e6 < MOST_MEGABYTES


@pytest.mark.parametrize("check", CHECKS)
async def test_nothing_that_is_needed_was_trimmed_or_left_without_bytecode(in_image, check):
    assert (await in_image("python", "/tmp/image_checks.py", check)).endswith("Passed.\n")


async def test_a_requirement_gets_a_whole_copy_of_a_trimmed_package(in_image):
    code = """
import asyncio
from hivelet.resources.spec.packages import PackageSet
from hivelet.services.packages.installing import Installer
for name in ("boto3", "kubernetes", "litellm", "onnxruntime", "jedi", "numpy", "matplotlib", "openpyxl"):
    if asyncio.run(Installer.in_pod(PackageSet(requirements=[name])).is_needed()):
        print(name)
"""
    assert (await in_image("python", "-c", code)).split() == ["boto3", "kubernetes", "litellm", "onnxruntime", "jedi"]
