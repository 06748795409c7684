"""`hivelet capabilities`."""

import asyncio
import json
import signal
import socket

import pytest
import yaml
from aiohttp import web

from hivelet.capabilities import load_profiles
from hivelet.capabilities.profiles import DIMENSIONS
from tests.support.cli import finished, hivelet, started
from tests.support.manifests import ROOT, profile, write
from tests.support.servers.oracle import always_right
from tests.support.terminal import cli
from tests.support.waiting import until

CATALOG = ROOT / "tests/data/abi-catalog.json"


def measure(url, output, *flags, n=2):
    return hivelet("capabilities", "profile", "openai/m", "--base-url", url, "--n-max", n, "--output", output, *flags)


def refusal(message, status=400):
    return web.json_response({"error": {"message": message}}, status=status)


async def test_a_model_that_is_always_right_gets_full_marks(model, tmp_path):
    model.script = always_right
    (output := tmp_path / "models.json").write_bytes(CATALOG.read_bytes())
    done = await measure(model.url, output, "--parallel", 2)
    assert (done.status, "`--yes`" in done.err, "36 samples so far are kept" in done.err) == (3, True, True)
    assert "code_generation" not in load_profiles(output)[-1].capabilities
    model.requests.clear()

    done = await measure(model.url, output, "--yes")
    *others, found = load_profiles(output)
    assert (done.status, len(model.requests), others) == (0, 6, load_profiles(CATALOG))
    assert (found.capabilities, found.source, found.samples) == (dict.fromkeys(DIMENSIONS, 1), "measured", 42)
    method = {"suite_version": 2, "host": model.url.split("/")[2], "temperature": 0, "seed": 0, "complete": True}
    assert method.items() <= found.metadata.items()
    assert [(each["successes"], each["n"], each["ci_high"]) for each in found.metadata["probe_results"]] == [
        (2, 2, 1)
    ] * 21
    assert done.out.count("1.00 (0.59 to 1.00)") == 7

    other = await measure(model.url, output, "--temperature", 1)
    assert (other.status, "`temperature` is 0.0, not 1.0" in other.err) == (2, True)


async def test_an_outage_is_an_error_and_a_manifest_is_resumed(model, tmp_path):
    output, only = tmp_path / "m.yaml", ("--dimension", "reasoning", "--dimension", "toolUsage")
    output.write_text("# Measured on the old server.")
    model.script = lambda request: always_right(request) if len(model.requests) <= 9 else refusal("Down.", 503)
    done = await measure(model.url, output, *only)
    assert (done.status, "ModelError" in done.err, done.out) == (1, True, "")
    manifest = yaml.safe_load(output.read_bytes())
    assert manifest["spec"]["capabilities"] == {"toolUsage": 1}
    added = (
        "  cost: {inputPerMillion: 1, outputPerMillion: 0} # Our price\n  capabilities:\n    planning: 0.5 # Guessed\n"
    )
    output.write_text(output.read_text().replace("  capabilities:\n", added), "utf-8-sig", newline="\r\n")

    model.script, model.requests = always_right, []
    assert ((await measure(model.url, output, *only)).status, len(model.requests)) == (0, 4)
    assert (await hivelet("validate", output)).status == 0
    assert (output.read_text().startswith("# Measured on the old server.\n"), added in output.read_text()) == (
        True,
        True,
    )
    listed = (await hivelet("capabilities", "list", "--source", output, "--json")).run
    assert listed["capabilities"] == {"tool_usage": 1, "reasoning": 1, "planning": 0.5}
    assert (listed["samples"], listed["usd"]) == (12, 0.001)


async def test_a_server_that_is_not_there_leaves_no_scores_and_no_file_is_written_over(tmp_path):
    with socket.socket() as closed:
        closed.bind(("127.0.0.1", 0))
        url = f"http://127.0.0.1:{closed.getsockname()[1]}/v1"
        assert ((await measure(url, tmp_path / "m.json")).status, list(tmp_path.iterdir())) == (1, [])
        before = (path := write(tmp_path, profile(url, "m"))).read_bytes()
        assert ((await measure(url, path)).status, path.read_bytes()) == (2, before)


async def test_what_a_live_model_cannot_do_is_a_miss(model, tmp_path):
    programs = iter(["def solve(numbers): raise SystemExit(3)", "I would rather not.", "print('Returned: 1')"])

    def script(request):
        prompt = request["messages"][0]["content"]
        if "tools" in request:
            return refusal("m does not support tools")
        if len(prompt) > 2_000:
            return refusal("This model's maximum context length is 512 tokens.")
        return next(programs) if "Python" in prompt else always_right(request)

    model.script = script
    only = [f"--dimension={name}" for name in ("tool_usage", "context_span", "code_generation")]
    assert (await measure(model.url, tmp_path / "m.json", "--yes", *only, n=1)).status == 0
    (found,) = load_profiles(tmp_path / "m.json")
    assert found.capabilities == {"code_generation": 0, "tool_usage": 0, "context_span": 0.1667}


async def test_list_show_and_match(tmp_path):
    assert "gpt-6-luna" in (await hivelet("capabilities", "list")).out
    assert "gpt-4o-mini" in (await hivelet("capabilities", "show", "qwen3:8b", "gpt-4o-mini")).out
    known = write(tmp_path, *(profile("http://127.0.0.1", name) for name in ("gpt-4o", "gpt-4o-mini")))
    cheapest = await hivelet("capabilities", "match", "--source", known, "--require", "toolUsage=0.8")
    assert cheapest.out.startswith("`gpt-4o-mini` is the cheapest of the 2")
    needs = ("--source", CATALOG, "--require", "tool_usage=0.8,reasoning=0.5")
    shown = await hivelet("capabilities", "show", "fake-coder:24b", *needs, "--radar", tmp_path / "radar.png")
    assert "███████▒▒▒▒┃·············  0.27 needs 0.50, short by 0.23" in shown.out
    assert (tmp_path / "radar.png").read_bytes().startswith(b"\x89PNG")
    assert (await hivelet("capabilities", "match", *needs)).out.startswith("`fake-coder:24b` comes closest")
    ranked = await hivelet("capabilities", "match", *needs, "--weight", "reasoning=9", "--json")
    assert json.loads(ranked.out.splitlines()[0])["model"] == "fake-probed:8b"


@pytest.mark.parametrize(
    ("arguments", "named"),
    [
        ("match --require reasoning=1.5", "`reasoning` is 1.5"),
        ("match --require wit=0.5", "no dimension `wit`"),
        ("match --require reasoning", "has no number"),
        ("match --require reasoning=1 --weight reasoning=-2", "weight of `reasoning` is -2"),
        ("match --require reasoning=1 --max-usd 0", "No model is known to cost"),
        ("list --source empty.json", "catalog is empty"),
        ("list --source broken.json", "broken.json: Not valid JSON"),
        ("list --source manifests.yaml", "spec.capabilities.planning"),
        ("show gpt6luna", "Did you mean `gpt-6-luna`"),
        ("profile openai/m --n-min 5 --n-max 2", "`--n-min` is 5"),
    ],
)
def test_bad_input_is_named(tmp_path, monkeypatch, arguments, named):
    monkeypatch.chdir(tmp_path)
    (tmp_path / "empty.json").write_text('{"models": []}')
    (tmp_path / "broken.json").write_text("{")
    write(tmp_path, profile("http://127.0.0.1", capabilities={"planning": 2}))
    assert named in cli("capabilities", *arguments.split(), status=2).err


async def test_an_interruption_during_a_call_ends_cleanly(model, tmp_path):
    model.script = ["First.", asyncio.get_running_loop().create_future()]
    flags = ("--base-url", model.url, "--n-max", 1, "--output", tmp_path / "m.json")
    async with started("capabilities", "profile", "openai/m", *flags) as process:
        await until(lambda: len(model.requests) == 2, seconds=60)
        process.send_signal(signal.SIGINT)
        done = await finished(process)
    assert (done.status, "Traceback" in done.err, load_profiles(tmp_path / "m.json")[0].samples) == (130, False, 1)
