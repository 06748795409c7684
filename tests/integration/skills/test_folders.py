"""How the command line checks, watches and ships a skill's folder."""

import io
import json
import random
import zipfile
from base64 import b64decode

import pytest

from hivelet.base.yaml.documents import BadManifests
from hivelet.cli.commands.backups.backup import references
from hivelet.errors import HiveletError
from hivelet.local.project import Project
from hivelet.resources.manifests import load
from hivelet.resources.skills.archives import SKILL_ARCHIVE, unpack
from hivelet.resources.skills.bundles import from_config_map
from tests.support.cli import hivelet, started
from tests.support.manifests import ECHO, agent, resource, write
from tests.support.skills import BINARY, FORMS, skill_md, write_skill
from tests.support.waiting import until


def refusal(folder, *skills, **spec):
    with pytest.raises(BadManifests) as raised:
        Project(load([write(folder, agent("a", skills=list(skills), **spec))])).check()
    return str(raised.value)


@pytest.mark.parametrize(
    ("content", "expected"),
    [
        ("", "SKILL.md:1: The file must start with front matter"),
        ("# Forms\n---\n", "SKILL.md:1: The file must start with front matter"),
        ("---\nname: forms\n", "SKILL.md:1: The front matter never ends"),
        ("---\n---\n", "description: This must be text"),
        ("---\nname: forms\n---\n", "SKILL.md:2: description: This must be text"),
        (skill_md("[a]"), "SKILL.md:3: description: This must be text"),
        ("\ufeff" + skill_md("Use when: always").replace("\n", "\r\n"), "SKILL.md:3: Not valid YAML"),
        (skill_md("x" * 1_025), "SKILL.md:3: description: This has 1025 characters"),
        (skill_md("[" * 10_000), "SKILL.md:1: The front matter is over 8 KiB"),
        (skill_md(body="Café").encode("cp1252"), "SKILL.md:5: This is not UTF-8"),
    ],
    ids=range(10),
)
def test_a_malformed_skill_md_is_named_with_its_line(tmp_path, content, expected):
    write_skill(tmp_path, {"SKILL.md": content})
    assert expected in refusal(tmp_path, FORMS)


def test_a_wrong_folder_is_named_at_its_place_in_the_manifest(tmp_path):
    missing = refusal(tmp_path, FORMS)
    line = (tmp_path / "manifests.yaml").read_text().partition("folder:")[0].count("\n") + 1
    assert f"manifests.yaml:{line}: spec.skills[0].folder: There is no folder" in missing
    folder = write_skill(tmp_path)
    assert "has no SKILL.md" in refusal(tmp_path, {**FORMS, "folder": "skills"})
    for content, expected in ((random.Random(0).randbytes(2**20), "zipped"), (bytes(17 * 2**20), "may have 16 MiB")):
        (folder / "big").write_bytes(content)
        assert all(each in refusal(tmp_path, FORMS) for each in (expected, "largest file is big", f".yaml:{line}:"))
    (folder / "big").unlink()
    for target in (tmp_path / "manifests.yaml", folder / ".env"):
        (folder / "link").symlink_to(target)
        assert "link: A link leads" in refusal(tmp_path, FORMS)
        (folder / "link").unlink()


def test_a_wrong_skill_is_refused(tmp_path):
    write_skill(tmp_path)
    assert "needs a `description`" in refusal(tmp_path, {"id": "forms"})
    assert "names a folder" in refusal(tmp_path, {**FORMS, "id": ".."})
    assert "two skills named `forms`" in refusal(tmp_path, FORMS, FORMS)
    assert "`a2a` agent cannot read" in refusal(tmp_path, FORMS, a2a={"url": "http://localhost"})
    assert "no ConfigMap `gone`" in refusal(tmp_path, {"id": "forms", "configMap": "gone"})


@pytest.mark.parametrize(
    ("path", "size", "method", "expected"),
    [
        ("../up", 1, zipfile.ZIP_STORED, "not a plain relative path"),
        ("/root", 1, zipfile.ZIP_STORED, "not a plain relative path"),
        ("huge", 17 * 2**20, zipfile.ZIP_DEFLATED, "may have 16 MiB"),
        ("odd", 1, zipfile.ZIP_BZIP2, "not a plain zip file"),
    ],
)
def test_a_bad_archive_in_a_config_map_is_refused(path, size, method, expected):
    with zipfile.ZipFile(archive := io.BytesIO(), "w", method) as opened:
        opened.writestr("SKILL.md", skill_md())
        opened.writestr(path, bytes(size))
    with pytest.raises(HiveletError, match=expected):
        from_config_map("forms", {SKILL_ARCHIVE: archive.getvalue()})


async def test_validate_names_the_file_and_the_line(tmp_path):
    write_skill(tmp_path, {"SKILL.md": skill_md("Use when: always")})
    write(tmp_path, agent("a", ECHO, skills=[FORMS]))
    done = await hivelet("validate", cwd=tmp_path)
    assert (done.status, done.err.partition(" ")[0]) == (2, "skills/forms/SKILL.md:3:")


async def test_deploy_ships_the_folder_and_its_output_needs_no_folder(tmp_path):
    (write_skill(tmp_path) / "alias.md").symlink_to("SKILL.md")
    (tmp_path / "app.py").touch()
    coded = resource("Agent", "b", code={"module": "app:agent"}, skills=[FORMS])
    write(tmp_path, agent("a", skills=[FORMS, {**FORMS, "id": "twin"}]), coded)
    done = await hivelet("deploy", "--dry-run", "--json", cwd=tmp_path)
    assert (done.status, done.err) == (0, "")
    shipped, _, _, first, _ = documents = list(map(json.loads, done.out.splitlines()))
    files = unpack(b64decode(shipped["binaryData"][SKILL_ARCHIVE]))
    assert sorted(files) == ["SKILL.md", "alias.md", "assets/table.bin", "scripts/add.py"]
    assert files["assets/table.bin"] == BINARY
    assert shipped["metadata"]["labels"] == {"hivelet.dev/code-of": "a"}
    assert first["spec"]["skills"][0] == {**FORMS, "configMap": shipped["metadata"]["name"]}
    # The same list decides what a backup saves, and what the manifest's author must be able to read.
    assert references([first]) == {("ConfigMap", shipped["metadata"]["name"])}

    (elsewhere := tmp_path / "elsewhere").mkdir()
    catalog = Project(load([write(elsewhere, *documents)])).catalog("default")
    assert catalog.skills("a")[0].description == "Fills in forms."


async def test_dev_reloads_when_a_file_of_a_skill_outside_its_folder_changes(tmp_path):
    code = "@agent.task\nasync def main(ctx):\n    return await ctx.tool('read_skill', id='forms', path='notes.txt')"
    (project := tmp_path / "project").mkdir()
    folder = write_skill(tmp_path, {"notes.txt": "one"})
    write(project, agent("a", code))

    async def reloads(count):
        log = project / ".hivelet/dev.log"
        await until(lambda: log.exists() and log.read_text().count("Reloaded.") >= count)

    async def answers(text):
        return (await hivelet("send", "a", "Go.", cwd=project)).out == f"{text}\n"

    async with started("dev", "--port", "0", cwd=project) as process:
        await process.stdout.readline()
        write(project, agent("a", code, skills=[{**FORMS, "folder": "../skills/forms"}]))
        await reloads(1)
        assert await answers("one")
        (folder / "notes.txt").write_text("two")
        await until(lambda: answers("two"), every=0.5)
