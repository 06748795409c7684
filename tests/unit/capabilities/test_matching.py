"""`hivelet.capabilities`, as a library."""

import json
import pickle
from copy import deepcopy

import pytest

from hivelet import HiveletError, capabilities, limits
from hivelet.capabilities import (
    CapabilityProfile,
    ModelProfile,
    TaskProfile,
    get_seed_profile,
    load_profiles,
    match_score,
    save_profiles,
    seed_catalog,
    select_model,
)
from hivelet.capabilities.intervals import wilson
from hivelet.capabilities.profiles import DIMENSIONS
from hivelet.resources.spec.choice import Scores, Weights
from tests.support.manifests import ROOT

REFERENCE = json.loads((ROOT / "tests/data/matching.json").read_bytes())
CATALOG = ROOT / "tests/data/abi-catalog.json"


def close(value):
    return pytest.approx(value, abs=1e-9)


def test_the_public_names():
    assert set(capabilities.__all__) == {
        *("CapabilityProfile", "ModelProfile", "TaskProfile", "match_score", "select_model"),
        *("seed_catalog", "get_seed_profile", "load_profiles", "save_profiles"),
    }
    assert tuple(Scores.model_fields) == tuple(Weights.model_fields) == DIMENSIONS


@pytest.mark.parametrize("case", REFERENCE["match_cases"], ids=lambda case: case["id"])
def test_the_reference_rankings(case):
    task, expected = TaskProfile(CapabilityProfile(**case["requirements"]), case["weights"]), case["expected"]
    found = select_model(task, (ModelProfile(each["model"], each["capabilities"]) for each in case["models"]))
    assert (found.model_name, found.score, found.gaps) == (
        expected["model"],
        close(expected["score"]),
        close(expected["gaps"]),
    )
    assert [(each.model_name, match_score(task, each.model), each.gaps) for each in found.ranked] == [
        (each["model"], close(each["score"]), close(each["gaps"])) for each in expected["ranking"]
    ]


def test_the_reference_intervals():
    for case in REFERENCE["wilson_cases"]:
        assert wilson(case["successes"], case["n"], case["z"]) == close(
            (case["expected"]["low"], case["expected"]["high"])
        )


def test_cost_and_time_only_filter_and_break_ties():
    models = [
        ModelProfile("weak", {"reasoning": 0.49}, usd=0, seconds=0.1),
        ModelProfile("cheap", {"reasoning": 0.5}, usd=1, seconds=9),
        ModelProfile("quick", {"reasoning": 0.6}, usd=5, seconds=1),
        ModelProfile("bargain", {"reasoning": 1}, usd=1.5, seconds=5),
        ModelProfile("anonymous", {"reasoning": 1}),
    ]

    def ranked(**options):
        return [each.model_name for each in select_model(TaskProfile({"reasoning": 0.5}), models, **options).ranked]

    assert ranked() == ["cheap", "bargain", "quick", "anonymous", "weak"]
    assert ranked(prefer="fastest") == ["quick", "bargain", "cheap", "anonymous", "weak"]
    assert ranked(prefer="value") == ["bargain", "cheap", "quick", "anonymous", "weak"]
    assert ranked(max_usd=1.5, max_seconds=5) == ["bargain", "weak"]
    assert ranked(max_usd=0) == ["weak"]
    assert ranked(max_seconds=0.05) == ["anonymous"]
    with pytest.raises(HiveletError, match=r"over 0\.05 s"):
        ranked(max_usd=9, max_seconds=0.05)


def test_one_bad_observation_moves_one_score_a_little():
    before = get_seed_profile("gpt-4o")
    after = before.with_observation(CapabilityProfile(tool_usage=0))
    assert 0 < before.capabilities.tool_usage - after.capabilities.tool_usage < 0.05
    assert after.capabilities == {**before.capabilities, "tool_usage": after.capabilities.tool_usage}
    assert (before.samples, after.samples) == (0, 1)


def test_observations_make_a_running_mean_that_survives_a_file(tmp_path):
    model = ModelProfile("m", {"reasoning": 0.5})
    for outcome in (1, 0, 1, 1, 1):
        save_profiles([model.with_observation({"reasoning": outcome, "planning": outcome})], tmp_path / "models.json")
        (model,) = load_profiles(tmp_path / "models.json")
    assert dict(model.capabilities) == close({"reasoning": (20 * 0.5 + 4) / 25, "planning": 0.8})
    assert pickle.loads(pickle.dumps(model)) == deepcopy(model) == model


def test_the_seed_catalog_is_marked_as_estimates_and_knows_providers_names():
    assert {(each.source, each.samples, len(each.capabilities)) for each in seed_catalog()} == {("seed", 0, 7)}
    assert [each.model for each in seed_catalog(models=["qwen3:8b", "gpt-4o"])] == ["qwen3:8b", "gpt-4o"]
    for name, known in [
        ("ollama_chat/qwen3:8b", "qwen3:8b"),
        ("azure/gpt-4o-mini-2024-07-18", "gpt-4o-mini"),
        ("bedrock/us.anthropic.claude-haiku-4-5-20251001-v1:0", "claude-haiku-4-5"),
    ]:
        assert get_seed_profile(name).capabilities == get_seed_profile(known).capabilities
    assert get_seed_profile("qwen3:0.6b") is None


def test_another_tools_catalog_loads_as_it_is_and_is_saved_whole(tmp_path):
    profiles = load_profiles(CATALOG)
    assert (profiles[3].capabilities.reasoning, profiles[3].source, profiles[3].samples) == (0.75, "measured", 40)
    save_profiles(profiles, tmp_path / "new/copy.json", generator="a test")
    saved = json.loads((tmp_path / "new/copy.json").read_bytes())
    assert (saved["models"], saved["generator"]) == (json.loads(CATALOG.read_bytes())["models"], "a test")
    for encoding in ("utf-8-sig", "utf-16"):
        (tmp_path / "windows.json").write_text(CATALOG.read_text(), encoding, newline="\r\n")
        assert load_profiles(tmp_path / "windows.json") == profiles


@pytest.mark.parametrize(
    ("wrong", "named"),
    [
        (lambda: CapabilityProfile(reasoning=1.2), "`reasoning` is 1.2"),
        (lambda: CapabilityProfile(planning=-0.1), "`planning` is -0.1"),
        (lambda: CapabilityProfile(planning=float("nan")), "`planning` is nan"),
        (lambda: CapabilityProfile(planning="0.5"), "`planning` is '0.5'"),
        (lambda: CapabilityProfile(reasonning=1), "no dimension `reasonning`. Did you mean `reasoning`"),
        (lambda: TaskProfile({"reasoning": 1}, {"reasoning": -1}), "weight of `reasoning` is -1"),
        (lambda: TaskProfile({"reasoning": 1}, {"cost": 1}), "no dimension `cost`"),
        (lambda: ModelProfile("m").with_observation({"planning": 2}), "`planning` is 2"),
        (lambda: select_model(TaskProfile(), []), "catalog is empty"),
        (lambda: select_model(TaskProfile(), seed_catalog(), prefer="best"), "no preference `best`"),
        (lambda: seed_catalog(models=["gpt4o"]), "no `gpt4o`. Did you mean `gpt-4o`"),
    ],
)
def test_a_wrong_value_is_named(wrong, named):
    with pytest.raises(HiveletError, match=named) as raised:
        wrong()
    assert isinstance(raised.value, ValueError)


@pytest.mark.parametrize(
    ("content", "named"),
    [
        (None, "No such file"),
        (b"", "Not valid JSON"),
        (b'{"models": [\n{"model": "a"},]}', "line 2"),
        (b"\x89PNG\xff\xfe\xfd", "Not valid JSON"),
        (b"[" * 100_000, "Not valid JSON"),
        (b" " * (limits.MANIFEST_BYTES + 1), "over 4 MiB"),
        (b"[]", "a list `models`"),
        (b'{"schema_version": 2, "models": []}', "`schema_version` is 2"),
        (b'{"models": [{"model": "a"}, {"model": "a"}]}', r"models\[1\]: `a` is there twice"),
        (b'{"models": [{"model": "a", "capabilites": {}}]}', "Did you mean `capabilities`"),
        (b'{"models": [{"model": "a", "capabilities": [1]}]}', "under its dimension"),
        (b'{"models": [{"model": "a", "capabilities": {"planning": 7}}]}', r"models\[0\]: .*`planning` is 7"),
        (b'{"models": [{"model": "a", "capabilities": {"planning": 1, "planning": 0}}]}', "`planning` twice"),
    ],
    ids=range(13),
)
def test_a_broken_file_is_named_with_its_fault(tmp_path, content, named):
    if content is not None:
        (tmp_path / "broken.json").write_bytes(content)
    with pytest.raises(HiveletError, match=rf"broken\.json(:1)?: .*{named}"):
        load_profiles(tmp_path / "broken.json")


def test_a_misspelt_key_is_named_with_its_line_in_a_file_from_powershell(tmp_path):
    models = [{"model": "🐝", "capabilities": {"planning": 1}}, {"model": "b", "capabilities": {"planing": 1}}]
    (file := tmp_path / "a.json").write_text(json.dumps({"models": models}, indent="\t"), "utf-16", newline="\r\n")
    with pytest.raises(HiveletError, match=r"a\.json:12: models\[1\]: .*Did you mean `planning`"):
        load_profiles(file)


@pytest.mark.parametrize(
    ("needs", "ranked"),
    [
        ({"reasoning": 0.9}, ["gpt-6.2-sol", "flagship", "qwen3:8b", "llama3.2:1b"]),
        (dict.fromkeys(DIMENSIONS, 1), ["gpt-6.2-sol", "qwen3:8b", "flagship", "llama3.2:1b"]),
    ],
)
def test_a_model_that_is_known_to_fall_short_never_beats_an_unknown_one(needs, ranked):
    catalog = [*seed_catalog(["llama3.2:1b", "qwen3:8b", "gpt-6.2-sol"]), ModelProfile("flagship", {})]
    assert [each.model_name for each in select_model(TaskProfile(needs), catalog).ranked] == ranked
