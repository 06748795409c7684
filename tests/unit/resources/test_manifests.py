"""What `hivelet validate` says about files."""

import json

import pytest
import yaml
from typer.testing import CliRunner

from hivelet.cli.app import app
from hivelet.resources.manifests import load
from scripts.generate import generated
from tests.support.bad_manifests import BAD, head
from tests.support.manifests import ROOT

SURVEY = ROOT / "examples/survey/survey.yaml"


def validate(*paths):
    return CliRunner().invoke(app, ["validate", *map(str, paths)], catch_exceptions=False)


@pytest.mark.parametrize(("text", "message"), BAD, ids=[message[:60] for _, message in BAD])
def test_a_bad_manifest_gets_its_file_line_field_and_fix(tmp_path, text, message):
    (file := tmp_path / "bad.yaml").write_text(text)
    result = validate(file)
    assert result.exit_code == 2
    assert result.stderr.startswith(str(file))
    assert message in result.stderr


def test_a_secret_is_never_quoted(tmp_path):
    (file := tmp_path / "a.yaml").write_text(
        "apiVersion: v1\nkind: Secret\nmetadata: {name: k}\ndata: {key: sk-hidden!}\n"
    )
    result = validate(file)
    assert ":4: data.key: This is not base64." in result.stderr
    assert "hidden" not in result.stderr


def test_what_may_be_in_the_cluster_is_only_a_warning(tmp_path):
    (file := tmp_path / "a.yaml").write_text(head("Swarm") + "  agents: [elsewhere]\n")
    result = validate(file)
    assert result.exit_code == 0
    assert "has no Agent or Swarm `elsewhere`" in result.stderr


def _as_list(text):
    items = [{**each, "status": {"conditions": []}} for each in yaml.safe_load_all(text)]
    return json.dumps({"apiVersion": "v1", "kind": "List", "items": items}, indent="\t").encode()


@pytest.mark.parametrize(
    "save",
    [
        lambda text: text.encode("utf-8-sig"),
        lambda text: text.replace("\n", "\r\n").encode("utf-16"),
        lambda text: f"---\n---\n{text}---\napiVersion: v1\nkind: Service\n---\n".encode(),
        _as_list,
    ],
)
def test_a_file_as_people_save_it_reads_the_same(tmp_path, save):
    (tmp_path / "saved.yaml").write_bytes(save(SURVEY.read_text()))
    assert [each.plain() for each in load([tmp_path]).resources] == [each.plain() for each in load([SURVEY]).resources]


@pytest.mark.parametrize("example", sorted((ROOT / "examples").glob("*/")), ids=lambda path: path.name)
def test_every_example_is_valid(example):
    result = validate(example)
    assert (result.exit_code, result.stderr) == (0, "")


def test_generated_files_are_current():
    assert [path for path, text in generated().items() if path.read_text() != text] == [], "Run `make generate`."
