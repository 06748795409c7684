"""How the operator brings a skill's ConfigMap to the gateway."""

from base64 import b64encode

import pytest

from hivelet.gateway.features.namespaces.stores.skills import SkillStore
from hivelet.k8s.kube import KubeError
from hivelet.resources.skills.archives import SKILL_ARCHIVE, pack, unpack
from hivelet_operator.cluster.status import condition
from tests.support.manifests import agent, native, profile
from tests.support.skills import BINARY, FORMS, skill_md


async def stored(operator):
    """Returns the skill's description and files, as the gateway has them."""
    catalog = operator.bench.catalog
    digest = catalog.skill_digests["a"]["forms"]
    archive = await SkillStore(operator.bench.engine.database).get(catalog.tenant, digest)
    return catalog.describe("a"), unpack(archive)


async def message(operator):
    return condition(await operator.get("Agent", "a"), "Ready")["message"]


async def test_a_folder_without_its_files_says_to_use_deploy(operator):
    await operator.create(profile("http://model/v1"), agent("a", skills=[FORMS]), agent("b"))
    await operator.roll_out()
    assert await operator.condition("Agent", "a") == ("False", "SkillMissing")
    assert await operator.condition("Agent", "a", "Stalled") == ("True", "SkillMissing")
    assert "`hivelet deploy`" in await message(operator)
    assert await operator.condition("Agent", "b") == ("True", "Ready")


async def test_a_config_map_and_each_change_to_it_reach_the_gateway(operator):
    await operator.create(profile("http://model/v1"), agent("a", skills=[{**FORMS, "configMap": "forms"}]))
    await operator.reconcile()
    assert await operator.condition("Agent", "a") == ("False", "ConfigMapMissing")

    files = {"SKILL.md": skill_md().encode(), "assets/table.bin": BINARY}
    await operator.create(native("ConfigMap", "forms", binaryData={SKILL_ARCHIVE: b64encode(pack(files)).decode()}))
    await operator.roll_out()
    assert await operator.condition("Agent", "a") == ("True", "Ready")
    assert await stored(operator) == ("Fills in forms.", files)
    worker = await operator.get("Deployment", "hivelet-agent-a")

    async def change(text):
        patch = {"binaryData": None, "data": {"SKILL.md": text}}
        await operator.kube.merge(await operator.get("ConfigMap", "forms"), patch)
        await operator.reconcile()

    await change(text := skill_md("Signs forms."))
    assert await stored(operator) == ("Signs forms.", {"SKILL.md": text.encode()})
    assert await operator.get("Deployment", "hivelet-agent-a") == worker

    await change("No front matter.")
    assert await operator.condition("Agent", "a") == ("False", "InvalidInput")
    assert (await message(operator)).startswith("ConfigMap `forms`: SKILL.md:1: ")


async def test_the_api_server_wants_a_description_or_files(operator):
    with pytest.raises(KubeError, match="needs a `description`"):
        await operator.create(agent("a", skills=[{"id": "forms"}]))
