"""What `hivelet validate` says about files."""

import json

import pytest
import yaml
from typer.testing import CliRunner

from hivelet.cli.app import app
from hivelet.resources.manifests import load
from scripts.generate import generated
from tests.support.manifests import ROOT

SURVEY = ROOT / "examples/survey/survey.yaml"


def head(kind, name="x"):
    return f"apiVersion: hivelet.dev/v1alpha1\nkind: {kind}\nmetadata: {{name: {name}}}\nspec:\n"


def plan(*tasks):
    return head("Run") + "  swarm: team\n  plan:\n" + "".join(f"    - {task}\n" for task in tasks)


BAD = [
    (head("Agent") + "  descripton: x\n", ":5: spec.descripton: Unknown field. Did you mean `description`?"),
    (head("Agent") + "  description: 5\n", ":5: spec.description: This must be text. Put the value in quotes."),
    (head("Agent") + "  tools: [run_python]\n", ":5: spec.tools: `run_python` is for zombies alone. List a Swarm"),
    (head("Agent") + "  tools:\n    - read_file\n    - rm\n", ":7: spec.tools[1]: Write `read_file`, "),
    (head("Agent") + "  agents: []\n  agents: []\n", ":6: spec.agents: Duplicate key: it is also on line 5."),
    (head("Agent") + "\tagents: []\n", ":5: Not valid YAML: this line is indented with a tab."),
    (head("Agent") + "  code: {}\n", ":5: spec.code: Give exactly one of `inline`, `module`."),
    (
        head("Agent") + "  code:\n    inline: |\n      x = 1\n      def f(:\n",
        ":8: spec.code.inline: Line 2 is not valid",
    ),
    (head("Agent") + "  env: [{name: HIVELET_X}]\n", ":5: spec.env[0].name: Names that start with `HIVELET_`"),
    (head("Agent") + "  resources: {limits: {memory: 1GB}}\n", ":5: spec.resources.limits.memory: Write a quantity"),
    (head("Agent", "My_Agent"), ":3: metadata.name: Use lower-case letters"),
    (head("Agnet"), ":2: kind: Unknown kind `Agnet`. Did you mean `Agent`?"),
    (head("Agent").replace("v1alpha1", "v1"), ":1: apiVersion: Write `apiVersion: hivelet.dev/v1alpha1`."),
    (head("Agent") + "---\n" + head("Agent"), ":8: metadata.name: Agent `x` is also defined in"),
    (head("Agent") + "---\n" + head("Swarm") + "  zombies: {}\n", ":8: metadata.name: An Agent is named `x` too"),
    (head("Swarm") + "  zombies: {max: '3'}\n", ":5: spec.zombies.max: This must be a whole number"),
    (head("Swarm") + "  zombies: {warm: 9}\n", ":5: spec.zombies: `warm` is above `max`."),
    (head("Swarm") + "  description: x\n", ":4: spec: Nobody could do this swarm's work."),
    (head("CapabilityProfile") + "  model: {}\n", ":5: spec.model.name: This field is required."),
    (
        head("CapabilityProfile") + "  model: {name: m, parameters: {api_base: x}}\n",
        "parameters.api_base: Unknown field",
    ),
    (head("Run") + "  goal: x\n", ":4: spec: Give exactly one of `swarm`, `agent`."),
    (plan("{id: a}"), ":7: spec.plan[0]: Say what the task does"),
    (plan("{id: a, agent: b}", "{id: a, agent: b}"), ":8: spec.plan[1].id: Task `a` has a duplicate id."),
    (plan("{id: input, agent: b}"), ":7: spec.plan[0].id: Task `input` has an id that references reserve"),
    (plan("{id: a, agent: b, dependsOn: [c]}", "{id: c, instruction: $a.result}"), "wait for each other: a -> c -> a"),
    (plan("{id: sum, agent: b}", "{id: c, instruction: $sun.result}"), "reference `$sun.result`. Did you mean `sum`?"),
    (plan("{id: a, agent: b}", "{id: c, instruction: $a}"), ":8: spec.plan[1].instruction: Task `c` has `$a`. Write"),
    (plan("{id: a, instruction: $item}"), "uses `$item` where there is no item"),
    (plan("{id: a, agent: b, forEach: rows}"), ":7: spec.plan[0].forEach: Task `a` needs a list"),
    (head("Agent").replace("kind:", "knd:"), ":1: It has no `kind`."),
    (head("Agent").replace("apiVersion:", "apiversion:"), ":1: apiVersion: Write `apiVersion"),
    ("a: &a [*a]\n", "too deep or too large"),
    ("", "There is no Hivelet manifest here."),
]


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
