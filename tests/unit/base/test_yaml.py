"""A manifest means here what it means to kubectl, and what Hivelet prints can be read by both people and kubectl."""

import json
import shutil

import pytest

from hivelet.base.json.text import json_text
from hivelet.base.yaml.documents import BadManifests
from hivelet.base.yaml.text import yaml_text
from hivelet.cli.commands.runs.send import input_of
from hivelet.resources.manifests import load
from tests.support.cli import HIVELET, hivelet
from tests.support.manifests import ECHO, agent, resource, write

HEAD = "apiVersion: hivelet.dev/v1alpha1\nkind: Run\nmetadata: {name: r}\nspec:\n  agent: a\n  input:\n    v: "
MEANINGS = {
    **dict.fromkeys(["y", "Y", "yes", "On", "TRUE", "!!bool 'y'"], True),
    **dict.fromkeys(["n", "N", "No", "off", "False"], False),
    **dict.fromkeys(["~", "null", "NULL", ""], None),
    **{text: text for text in ["yEs", "nULL", "12:30", "1:30.5", "2026-01-02", "2026-01-02T03:04:05Z", "=", "<<"]},
    **{text: text for text in ["0x", "0o8", "1e", "1e999", "_1", "._5", "1.2.3", "0x1p4", "0x10000000000000000", "٣"]},
    "0755": 493,
    "0o17": 15,
    "0O17": 15,
    "0X1f": 31,
    "-0b11": -3,
    "089": 89,
    "1_000": 1000,
    "1__0_": 10,
    "+7": 7,
    "1e3": 1000,
    "1.0": 1,
    "1.": 1,
    "1E-2": 0.01,
    "-.5": -0.5,
    ".5": 0.5,
    "1_0.5": 10.5,
    "1e21": 1e21,
    "1234567890123456789": 1234567890123456789,
    "1.2345678901234568e18": 1234567890123456800,
    "'no'": "no",
    "!!str 1e3": "1e3",
    "!!float 1": 1,
    "!!int '0x10'": 16,
    "!!binary aGk=": "hi",
    "{y: 1, off: 2, 0x10: 3, 1.50: 4, 1e6: 5, 2026-01-02: 6, 'n': 7, -.inf: 8}": {
        "true": 1,
        "false": 2,
        "16": 3,
        "1.5": 4,
        "1e+06": 5,
        "2026-01-02": 6,
        "n": 7,
        "-.inf": 8,
    },
    "{a: 1, <<: [{a: 2, b: 2}, {b: 3, c: 3}], c: 4}": {"a": 2, "b": 2, "c": 4},
}
TEXTS = [*MEANINGS, "Grüße 你好 🙂", "δύο\n行\n", "a\x85b\u2028c", "a\n\u202eb", "\ufeff\x7f"]


def read(folder, text):
    (file := folder / "run.yaml").write_text(text, "utf-8")
    return load([file]).resources[0].spec.input["v"]


def same(one, other):
    """In Python, `1 == 1.0 == True`."""
    return json.dumps(one, sort_keys=True) == json.dumps(other, sort_keys=True)


@pytest.mark.parametrize(("text", "value"), MEANINGS.items())
def test_a_scalar_means_what_it_means_to_kubectl(tmp_path, text, value):
    assert same(read(tmp_path, HEAD + text), value)


def test_text_that_hivelet_writes_is_read_back_as_it_was(tmp_path):
    value = {text: text for text in TEXTS}
    assert read(tmp_path, yaml_text(resource("Run", "r", agent="a", input={"v": value}))) == value


@pytest.mark.skipif(not shutil.which("kubectl"), reason="It needs kubectl.")
async def test_kubectl_itself_agrees(tmp_path, listener):
    async def read_by_kubectl(text):
        (file := tmp_path / "run.yaml").write_text(text, "utf-8")
        flags = ["--local", "--server", listener.url, "--cache-dir", tmp_path, "-f", file, "-o", "json"]
        done = await hivelet("label", "a=b", *flags, program="kubectl")
        assert done.status == 0, done.err
        return done.run["spec"]["input"]["v"]

    found = await read_by_kubectl(HEAD + "".join(f"\n    - {text}" for text in MEANINGS))
    assert [text for text, value in zip(MEANINGS, found, strict=True) if not same(value, MEANINGS[text])] == []
    value = {text: text for text in TEXTS}
    run = resource("Run", "r", agent="a", input={"v": value})
    assert await read_by_kubectl(yaml_text(run)) == value
    # The API server reads the JSON of an apply as YAML.
    assert await read_by_kubectl(f"# YAML\n{json_text(run)}") == value


@pytest.mark.parametrize(
    ("text", "said"),
    [
        ("9223372036854775808", "spec.input.v: Kubernetes would round this integer"),
        ("[-123456789012345678901234567890]", r"spec.input.v\[0\]: Kubernetes would round this integer"),
        ("-.inf", "spec.input.v: JSON has no such number"),
        ("{~: 1}", "This key is not text"),
        ("{[a]: 1}", "This key is not text"),
        ("{on: 1, yes: 2}", "spec.input.v.true: Duplicate key"),
        ("{<<: 1}", "`<<` merges a map"),
        ("!!int 1.5", "A value does not fit its YAML tag"),
    ],
)
def test_what_kubectl_would_round_or_refuse_is_refused_at_its_line(tmp_path, text, said):
    with pytest.raises(BadManifests, match=f"run.yaml:7: {said}"):
        read(tmp_path, HEAD + text)


def test_an_input_that_is_no_manifest_keeps_its_keys_and_its_long_integers():
    given = input_of(None, "{x: 1.0, y: n, at: 12:30, id: 123456789012345678901234567890}")
    assert same(given, {"x": 1.0, "y": "n", "at": "12:30", "id": 123456789012345678901234567890})


@pytest.mark.parametrize("flags", [[], ["--json"]])
async def test_a_dry_run_prints_any_language_as_it_is_and_escapes_what_would_redraw_a_terminal(tmp_path, flags):
    run = resource("Run", "r", agent="a", input={"text": "Grüße 你好 🙂", "lines": "δύο\n行", "odd": "\u202e\x9b"})
    file = write(tmp_path, agent("a", ECHO), run)
    done = await hivelet("deploy", file, "--dry-run", *flags, env={"PYTHONIOENCODING": "latin-1"}, program=HIVELET)
    assert all(text in done.out for text in ("Grüße 你好 🙂", "δύο", "\\u202e")), done
    assert not {"\u202e", "\x9b"} & set(done.out)
