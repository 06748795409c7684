"""`hivelet send`, `chat` and `runs`, against one `hivelet dev`."""

import json
import urllib.request

import pytest

from hivelet import limits
from tests.support.manifests import agent, native, policy, python, rule, swarm, write
from tests.support.terminal import cli, detached, lines
from tests.support.waiting import until

STEPS = """
def first(ctx):
    note("first " + ctx.input["text"])
    (ctx.files / "outputs" / "a b.txt").write_text((ctx.files / "inputs" / "in.txt").read_text().upper())
    return 1

def guarded(name):
    note(name)
    if not Path(os.environ["MARKS"], name).exists():
        raise OSError(f"No {name} yet.")

@agent.task
async def main(ctx):
    await ctx.step(first, ctx)
    await ctx.memory.set("kept", "value")
    await ctx.step(guarded, "second")
    await ctx.step(guarded, "third")
    return await ctx.memory.get("kept")
"""
TALKER = """
import logging

@agent.task
async def main(ctx, text: str = ""):
    if text == "ask":
        return "Hi " + await ctx.ask("Name?")
    if text == "print":
        print("The key is", os.environ["KEY"].strip(), "\\x1b[2J")
        await ctx.step(logging.warning, "From a thread")
        print("No end", end="")
    if text == "leak":
        raise ValueError(os.environ["KEY"])
    if text == "bytes":
        return (ctx.files / "inputs" / "a.bin").read_bytes().hex()
    if text == "flood":
        for number in range(20_000):
            print("line", number)
    if text == "wide":
        print(os.environ["KEY"].strip() * 40_000 + "END")
    return {"turns": len(await ctx.session.history()), **ctx.input}
"""
BOSS = """
@agent.task
async def main(ctx):
    return await ctx.call("team", plan=ctx.input["plan"])
"""


@pytest.fixture(scope="module")
def project(tmp_path_factory):
    key = [{"name": "KEY", "valueFrom": {"secretKeyRef": {"name": "own", "key": "key"}}}]
    write(
        folder := tmp_path_factory.mktemp("project"),
        *(agent("steps", STEPS), agent("talker", TALKER, env=key), agent("boss", BOSS, agents=["team"])),
        swarm(approval="never"),
        native("Secret", "own", stringData={"key": "dummy-key\n"}),
        policy(rule("no", "run", when="text == 'forbidden'")),
    )
    with detached(folder) as dev:
        yield folder, dev


@pytest.fixture(autouse=True)
def folder(project, monkeypatch):
    monkeypatch.chdir(project[0])
    return project[0]


def test_a_retry_keeps_finished_steps_with_their_files_and_so_does_its_own_retry(folder, tmp_path):
    (tmp_path / "in.txt").write_text("quiet")
    (failed,) = lines("send", "steps", "go", "--file", tmp_path / "in.txt", status=1)
    shown = cli("runs", "show", failed["id"][:8]).out
    assert 'raise OSError(f"No {name} yet.")' in shown
    assert "runtime/hivelet" not in shown
    (folder / "second").touch()
    assert "No third yet" in cli("runs", "retry", failed["id"], status=1).err
    (folder / "third").touch()
    assert cli("runs", "retry", "last", "--out", tmp_path / "out").out == "value\n"
    assert (folder / "notes").read_text().split("\n") == ["first go", "second", "second", "third", "third", ""]
    assert (tmp_path / "out/a b.txt").read_text() == "QUIET"
    assert lines("runs", "files") == [{"name": "a b.txt", "size": 5}]
    (task,) = lines("runs", "show", "last", "steps")
    assert [each["state"] for each in task["steps"] if each["kind"] == "step"] == ["kept", "kept", "completed"]
    assert "Start a new run" in cli("runs", "retry", "last", status=2).err


async def test_a_zombies_output_outlives_it_and_a_retry_runs_only_what_failed(tmp_path):
    async def approved(*command):
        id = cli(*command, "--no-wait").out.strip()

        def ended():
            for question in lines("approvals"):
                cli("approve", question["id"])
            return (run := lines("runs", "show", id)[0])["ended"] and run

        return await until(ended, every=0.1)

    plan = [
        python("make", "print('made'); open('outputs/x', 'w').write('42')"),
        python(
            "use",
            f"print('using'); open({str(tmp_path / 'ok')!r}); print(open('inputs/make/x').read())",
            dependsOn=["make"],
        ),
    ]
    run = await approved("send", "boss", "--input", json.dumps({"plan": plan}))
    assert [(each["name"], each["after"]) for each in run["tasks"][2:]] == [("make", []), ("use", ["make"])]
    logs = cli("runs", "logs").out
    assert logs.startswith("[make] made\n[use] using\n[use] Traceback")
    assert "The last output of use\n  using" in cli("runs", "show").out
    (tmp_path / "ok").touch()
    again = await approved("runs", "retry", run["id"])
    assert (again["result"]["stdout"], again["retry_of"]) == ("using\n42\n", run["id"])
    assert [each["name"] for each in again["tasks"]] == ["boss", "team", "use"]


def test_output_is_redacted_escaped_and_bounded():
    cli("send", "talker", "print")
    assert (
        cli("runs", "logs", "last", "talker").out == "The key is [redacted] \\x1b[2J\nWARNING From a thread\nNo end\n"
    )
    assert "ValueError: [redacted]" in cli("send", "talker", "leak", status=1).err
    assert "dummy-key" not in cli("dev", "--logs").out
    cli("send", "talker", "flood")
    kept = "".join(each["text"] for each in lines("runs", "logs", "--follow"))
    assert kept.endswith("line 19999\n")
    assert limits.OUTPUT_BYTES / 2 < len(kept) <= limits.OUTPUT_BYTES
    cli("send", "talker", "wide")
    kept = "".join(each["text"] for each in lines("runs", "logs", "--follow"))
    assert kept.endswith("[redacted]" * 3_000 + "END\n")
    assert "key" not in kept


def test_a_chat_remembers_its_turns_and_puts_questions():
    said = lines("chat", "talker", "--session", "mine", stdin="one\n\nask\nAda\n")
    assert [each["result"] for each in said] == [{"turns": 0, "text": "one"}, "Hi Ada"]
    # Two requests and their replies, and the question with its answer.
    assert lines("send", "talker", "--session", "mine")[0]["result"] == {"turns": 6}
    assert "hivelet answer " in cli("send", "talker", "ask", status=3).err
    assert [each["title"] for each in lines("runs", "list", "--state", "input-required", "--to", "talker")] == ["ask"]
    cli("cancel", "last")
    assert lines("runs", "watch", status=1)[0]["state"] == "canceled"


def test_a_binary_file_arrives_unchanged(tmp_path):
    (file := tmp_path / "a.bin").write_bytes(content := bytes(range(256)))
    assert lines("send", "talker", "bytes", "--file", file)[0]["result"] == content.hex()
    assert lines("chat", "talker", "--file", file, stdin="bytes\n")[0]["result"] == content.hex()


def test_an_input_file_as_people_save_it(tmp_path):
    (file := tmp_path / "input.json").write_text(json.dumps({"a": "🐝", "b": 1e30}, indent="\t"), "utf-16")
    assert lines("send", "talker", "--input", file)[0]["result"] == {"turns": 0, "a": "🐝", "b": 1e30}
    file.write_text('{"a": 1,\n"a": 2}')
    assert "input.json:2: a: Duplicate key" in cli("send", "talker", "--input", file, status=2).err


def test_a_denial_names_its_rule_and_keeps_nothing():
    cli("send", "talker", "forbidden", status=1)
    shown = cli("runs", "show").out
    assert ("rule default/house/no" in shown, "forbidden" in shown) == (True, False)
    assert "was not stored" in cli("runs", "retry", "last", status=2).err


def test_lists_go_on_over_pages(project):
    url, headers = f"{project[1]['url']}/api/default/runs", {"Hivelet-Token": project[1]["token"]}
    before = {each["id"] for each in lines("runs", "list", "--limit", 300)}
    for number in [*range(205), 0]:
        body = json.dumps({"id": f"{number:032}", "to": "talker", "input": {"text": "forbidden"}}).encode()
        urllib.request.urlopen(urllib.request.Request(url, body, headers)).close()
    found = [each for each in lines("runs", "list", "--limit", 300) if each["id"] not in before]
    assert len({each["id"] for each in found}) == len(found) == 205


@pytest.mark.parametrize(
    ("command", "said"),
    [
        ("send talkr", "Did you mean `talker`?"),
        ("send talker --input absent.json", "absent.json: No such file"),
        ("send talker --file absent", "absent: No such file"),
        ("send talker -n empty", "`empty` has no Agent or Swarm"),
        ("runs show zz/..", "has no run `zz/..`"),
    ],
)
def test_mistakes(command, said):
    assert said in cli(*command.split(), status=2).err
