"""From nothing to a swarm of one's own, and the usual mistakes on the way."""

import json
import subprocess
import sys
import zipfile
from base64 import b64decode
from io import BytesIO
from pathlib import Path
from random import Random

import jsonschema
import pytest
import typer
import yaml
from aiohttp import web

from hivelet.cli.app import app
from tests.support.cli import HIVELET, hivelet
from tests.support.docs import commands
from tests.support.manifests import ROOT, agent, native, profile, write
from tests.support.servers.programs import free_port
from tests.support.terminal import cli, detached, lines
from tests.support.waiting import until


def edit(file, old, new):
    Path(file).write_text(Path(file).read_text().replace(old, new))


async def saved(file, old, new, said="Reloaded."):
    before = cli("dev", "--logs").out.count(said)
    edit(file, old, new)
    await until(lambda: cli("dev", "--logs").out.count(said) > before)


@pytest.fixture
def desk(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    cli(*commands("README.md")[0])
    monkeypatch.chdir(folder := tmp_path / "my-desk")
    return folder


@pytest.mark.own_redis
async def test_the_readmes_five_minutes(desk, embedder):
    _, start, chat, failing, show, retry, large, console, stop, *_ = commands("README.md")
    with detached(desk, *start[1:]) as dev:
        assert cli(*chat, stdin="Show A-1\n").out == "A-1 is for 40.\n"
        await saved("billing/agent.py", "Hello!", "Howdy!")
        assert cli(*chat, stdin="Hi\n").out.startswith("Howdy!")
        assert "KeyError: 'A-9'" in cli(*failing, status=1).err
        assert "amount = INVOICES[invoice]" in cli(*show).out
        await saved("billing/ledger/__init__.py", "{", '{"A-9": 9, ')
        assert cli(*retry).out == "Refunded 9 for A-9.\n"
        cli(*large)
        assert cli(*console, "--no-open").out.startswith(f"{dev['url']}/console/#token=")
        cli("approve", (await until(lambda: lines("approvals")))[0]["id"])
        assert cli("runs", "watch").out == "Refunded 250 for A-2.\n"

        (new := desk.parent / "ledger").mkdir()
        (new / "__init__.py").write_text('INVOICES = {"A-1": 40, "A-2": 250, "A-3": 3}')
        (desk / "billing/ledger").rename(desk.parent / "old")
        new.rename(desk / "billing/ledger")
        await until(lambda: cli("dev", "--logs").out.count("Reloaded.") > 2)
        assert cli("send", "billing", "Show A-3").out == "A-3 is for 3.\n"
        await saved("desk.yaml", "  agentSelector", "  agentSelectr", "Did you mean `agentSelector`?\nNot reloaded")
        assert cli("send", "billing", "Show A-2").out == "A-2 is for 250.\n"
        await saved("desk.yaml", "agentSelectr", "agentSelector")
        await saved("billing/agent.py", "Agent()", "Agent(", "The code does not load")
        cli("send", "billing", "Show A-1", "--no-wait")
        assert await until(lambda: "InvalidCode" in cli("runs", "show").out)
        await saved("billing/agent.py", "Agent(", "Agent()")
        assert cli("runs", "watch").out == "A-1 is for 40.\n"
        assert lines("add", "agent", "email") == [{"files": ["email.yaml", "agent_email.py"]}]
        await until(lambda: len(lines("dev", "--status")[0]["agents"]) == 3)
        assert cli("send", "email", "a b c").out == "That is 3 words.\n"
        assert {each["level"] for each in lines("doctor")} == {"ok"}
        assert "runtime/hivelet" not in cli("dev", "--logs").out
        assert "That would delete" in (await hivelet(*stop, "--clean", cwd=desk / "billing")).err
        cli(*stop)
        assert lines("dev", "--status", status=1) == [{"running": False}]
        assert (await hivelet(*stop, "--clean", cwd=desk)).status == 0
        assert not (desk / ".hivelet").exists()


def test_a_dry_run_packs_the_code_with_its_subpackages_and_no_key(desk, tmp_path):
    (desk / "billing/prompt.txt").write_text("Be kind.")
    (desk / "credentials.txt").write_text("dummy-key")
    write(desk, native("Secret", "keys", stringData={"key": "dummy-key"}), native("Service", "other"))
    done = cli("deploy", "--dry-run", "--include", "billing/*.txt", "-n", "shop")
    code, *rest = yaml.safe_load_all(done.out)
    names = zipfile.ZipFile(BytesIO(b64decode(*code["binaryData"].values()))).namelist()
    assert names == ["billing/__init__.py", "billing/agent.py", "billing/ledger/__init__.py", "billing/prompt.txt"]
    assert [(each["kind"], each["metadata"]["namespace"]) for each in rest] == [
        (kind, "shop") for kind in ("GuardianPolicy", "Agent", "Swarm")
    ]
    assert all(word in done.err for word in ("credentials.txt", "Secrets keys", "Service"))
    (desk / "billing/agent.py").touch()
    assert cli("deploy", "--dry-run", "--include", "billing/*.txt", "-n", "shop").out == done.out
    command = [sys.executable, "-m", "hivelet", "run", "-", "--to", "billing", "--goal", "Show A-2"]
    assert (
        subprocess.run(command, input=done.out, cwd=tmp_path, capture_output=True, text=True).stdout
        == "A-2 is for 250.\n"
    )

    (desk / "blob.py").write_bytes(Random(0).randbytes(1_000_000))
    assert "Its largest file is blob.py" in cli("deploy", "--dry-run", status=2).err
    edit("billing/agent.py", "Agent()", "Agent(")
    assert "billing/agent.py:7: '(' was never closed" in cli("deploy", "--dry-run", status=2).err


@pytest.mark.parametrize("template", ["swarm", "desk", "assistant"])
def test_each_template_and_an_added_agent_are_valid_and_overwrite_nothing(tmp_path, template):
    cli("init", tmp_path, "--template", template)
    cli("add", "agent", "123", tmp_path, "--no-code")
    assert {each["level"] for each in lines("validate", tmp_path)} <= {"valid", "warning"}
    assert "File exists" in cli("init", tmp_path, "--template", template, status=2).err
    assert "already" in cli("add", "agent", "123", tmp_path, status=2).err
    assert "lower-case" in cli("add", "agent", "../a", tmp_path, status=2).err


async def test_with_no_cluster_each_command_says_what_to_do(desk):
    for command in ("deploy", "chat", "runs list", "console", "approvals"):
        assert "no cluster to talk to" in cli(*command.split(), status=2).err
    cluster = {"name": "c", "cluster": {"server": f"http://127.0.0.1:{free_port()}"}}
    config = {"current-context": "c", "contexts": [{"name": "c", "context": {"cluster": "c"}}], "clusters": [cluster]}
    (file := desk.parent / "config").write_text(json.dumps(config))
    for command in ("deploy", "doctor", "chat"):
        done = cli(command, "--kubeconfig", file, status=1)
        assert "Connection refused. Check that `kubectl get nodes` works." in done.err + done.out
    (desk / "desk.yaml").write_text("\tkind: Agent")
    done = await hivelet("dev", "--detach", cwd=desk)
    assert (done.status, done.err) == (
        2,
        "desk.yaml:1: Not valid YAML: this line is indented with a tab. Use spaces.\n",
    )


def test_the_doctor_finds_a_model_that_is_down_or_has_no_key(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    write(tmp_path, agent("a"), profile(f"http://127.0.0.1:{free_port()}/v1", "down"), profile(None, "gpt-6-luna"))
    found = {each["check"]: each["message"] for each in lines("doctor", status=1) if each["level"] == "fail"}
    assert list(found) == ["model down", "model gpt-6-luna"]
    assert "Set OPENAI_API_KEY" in found["model gpt-6-luna"]


def test_every_command_takes_json():
    def lacking(command, name):
        if hasattr(command, "commands"):
            return [found for name, each in command.commands.items() for found in lacking(each, name)]
        return [] if any("--json" in each.opts for each in command.params) else [name]

    assert lacking(typer.main.get_command(app), "") == ["serve"]


async def test_help_imports_nothing_heavy_and_the_shell_completes():
    done = await hivelet("--help", env={"PYTHONPROFILEIMPORTTIME": "1"}, program=HIVELET)
    assert not {"pydantic", "rich", "yaml", "asyncio"} & {line.split()[-1] for line in done.err.splitlines()}
    typed = {"_HIVELET_COMPLETE": "complete_bash", "COMP_WORDS": "hivelet runs re", "COMP_CWORD": "2"}
    done = await hivelet(env=typed, program=HIVELET)
    assert done.out == "retry\n"


def test_the_editors_schema_takes_the_examples_and_marks_a_misspelling():
    checker = jsonschema.Draft7Validator(json.loads(cli("validate", "--schema").out))
    checker.check_schema(checker.schema)
    for file in (ROOT / "examples").glob("*/*.yaml"):
        assert all(map(checker.is_valid, yaml.safe_load_all(file.read_text()))), file
    assert not checker.is_valid(agent("a", descripton="x"))
    assert not checker.is_valid(agent("a", scaling={"min": "1"}))


async def test_odd_folders(desk, tmp_path):
    (desk / "billing/ledger").rename(tmp_path / "shared")
    (desk / "billing/ledger").symlink_to(tmp_path / "shared")
    (tmp_path / "shared/back").symlink_to(desk)
    edit("desk.yaml", "  name: desk\n", "  name: desk\n  annotations:\n")
    code = lines("deploy", "--dry-run")[0]
    assert zipfile.ZipFile(BytesIO(b64decode(*code["binaryData"].values()))).namelist()[2:] == [
        "billing/ledger/__init__.py"
    ]
    (desk / ".hivelet").touch()
    assert "Cannot keep the state in" in (await hivelet("dev", "--port", "0", cwd=desk)).err
    edit("billing/agent.py", "import re", "raise SystemExit('Set FOO.')")
    done = await hivelet("run", "--goal", "Hi", "--to", "billing", cwd=desk)
    assert (done.status, "SystemExit: Set FOO." in done.err) == (2, True)


async def test_a_wrong_key_and_a_model_that_is_down_say_what_to_do(start, model):
    model.script = lambda request: web.json_response({"error": {"message": "Incorrect key."}}, status=401)
    models = profile(model.url, "locked"), profile(f"http://127.0.0.1:{free_port()}/v1", "down")
    async with start(*(agent(name, model={"profile": name}) for name in ("locked", "down")), *models) as hive:
        for name, said in (("locked", "Check its key"), ("down", "Start its server")):
            assert said in (await hive.run(name, {"text": "Hi"})).error.message
