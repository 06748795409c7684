"""`hivelet run` and `hivelet dev`, from outside."""

import json
import os
import pty
import signal
import socket
import sys
import uuid

import psutil
import pytest
import redis
from a2a.types import a2a_pb2 as a2a

from tests.support.a2a import connected, send
from tests.support.cli import HIVELET, alive, finished, hivelet, started
from tests.support.manifests import ECHO, ROOT, agent, native, profile, python, resource, swarm, write
from tests.support.servers.model import TO_PLANNER, calls
from tests.support.waiting import until

PLAN = '{"tasks": [{"id": "work", "instruction": "Go.", "tools": ["run_python"]}]}'
WRITES = calls("run_python", code="open('outputs/made.txt', 'w').write('made')")


async def test_the_scaffold_runs_as_it_is(tmp_path):
    folder = tmp_path / "my swarm"
    assert (await hivelet("init", folder)).status == 0
    assert (await hivelet("init", folder)).status == 2
    done = await hivelet("run", folder, "--json")
    assert done.status == 0
    assert done.run == {
        "id": done.run["id"],
        "state": "completed",
        "result": "11 words in 2 lines.",
        "error": None,
        "tasks": [
            {"name": name, "state": "completed", "agent": pool, "model": None}
            for name, pool in (
                ("team", "team/orchestrator"),
                ("count[0]", "team/zombie"),
                ("count[1]", "team/zombie"),
                ("report", "reporter"),
            )
        ],
        "usage": {"tokens": 0, "usd": 0},
    }
    assert [path.name for path in folder.iterdir()] == ["swarm.yaml"]


async def test_the_demo_surveys_a_folder(tmp_path):
    files = {"a.py": "x = 1\n# TODO: é|\n", "sub/b.md": "one\n", "sub/copy.md": "one\n", ".env": "KEY=1\n"}
    for name, text in files.items():
        (tmp_path / "my data" / name).parent.mkdir(parents=True, exist_ok=True)
        (tmp_path / "my data" / name).write_text(text)
    done = await hivelet("run", ROOT / "examples/survey", "--file", tmp_path / "my data", "--out", tmp_path / "out")
    assert (done.status, done.out) == (0, "3 files, 4 lines of text, 1 open notes.\n")
    assert "✓ analyse[3]" in done.err
    report = (tmp_path / "out/report.md").read_text()
    assert "| my data/a.py | 2 | TODO: é\\| |" in report
    assert "| my data/sub/b.md, my data/sub/copy.md |" in report


async def test_each_run_gets_a_line_and_a_failure_gives_status_1(tmp_path):
    runs = [
        resource("Run", "bad", swarm="team", plan=[python("one", "exit(4)")]),
        resource(
            "Run",
            "good",
            swarm="team",
            files=[{"configMap": "data"}],
            plan=[python("one", "print(open('inputs/a').read())")],
        ),
    ]
    done = await hivelet("run", write(tmp_path, swarm(), *runs, native("ConfigMap", "data", data={"a": "A"})), "--json")
    bad, good = map(json.loads, done.out.splitlines())
    assert (done.status, good["result"]["stdout"]) == (1, "A\n")
    assert bad["error"] == {"reason": "ToolError", "message": "Task `one`: The code exited with status 4."}


async def test_the_tree_tells_the_tries_of_a_task_apart(tmp_path):
    run = resource("Run", "bad", swarm="team", plan=[python("one", "exit(4)", retries=1)])
    done = await hivelet("run", write(tmp_path, swarm(), run))
    assert ["try 2" in line for line in done.err.splitlines() if "✗ one" in line] == [False, True]


@pytest.mark.parametrize(
    ("flags", "message"),
    [
        ([], "There is no Run here. Pass `--goal TEXT`"),
        (["--goal", "x"], "Say whom to ask, with `--to`: one, two."),
        (["--goal", "x", "--to", "onne"], "Did you mean `one`?"),
        (["--goal", "x", "--to", "one", "--file", "nowhere"], "nowhere: No such file or directory."),
        (["--goal", "x", "--to", "one", "--file", "huge"], "`huge` has 100 MiB"),
        (["--goal", "x", "--to", "one", "--out", "huge"], "Check `--out`."),
        (["--base-url", "http://127.0.0.1"], "`--base-url` is the server of `--model`."),
        (["--secret", "keys/a=sk-hidden"], "the name of a variable that is set"),
    ],
)
async def test_bad_flags_give_status_2(tmp_path, flags, message):
    with (tmp_path / "huge").open("wb") as huge:
        huge.truncate(100 * 2**20)
    done = await hivelet("run", write(tmp_path, agent("one", ECHO), agent("two", ECHO)), *flags, cwd=tmp_path)
    assert done.status == 2
    assert message in done.err
    assert "Traceback" not in done.err
    assert "hidden" not in done.err


async def test_a_module_is_found_beside_the_manifest_or_in_a_config_map(tmp_path):
    source = "from hivelet import Agent\nbot = Agent()\n@bot.step\ndef hello(text):\n    return '{} ' + text\n"
    (tmp_path / "app.py").write_text(source.format("file"))
    path = write(
        tmp_path,
        resource("Agent", "file", code={"module": "app:bot"}),
        resource("Agent", "map", code={"module": "app:bot", "configMap": "code"}),
        native("ConfigMap", "code", data={"app.py": source.format("map")}),
    )
    for name in ("file", "map"):
        assert (await hivelet("run", path, "--to", name, "--goal", "hi")).out == f"{name} hi\n"


async def test_code_that_does_not_load_is_bad_input(tmp_path):
    done = await hivelet("run", write(tmp_path, agent("a", "import nothing_like_it")), "--goal", "x")
    assert done.status == 2
    assert "No module named 'nothing_like_it'" in done.err
    assert "spec.code: The code does not load." in done.err
    assert "runtime/hivelet" not in done.err


async def test_a_models_code_needs_an_approval(tmp_path, model):
    command = ["run", write(tmp_path, swarm()), "--goal", "Go.", "--model", "openai/m", "--base-url", model.url]
    command += ["--json", "--out", tmp_path / "out"]
    made = tmp_path / "out/made.txt"

    model.script = [PLAN]
    done = await hivelet(*command)
    assert (done.status, done.run["state"], made.exists()) == (3, "input-required", False)

    for typed in ("n", "y"):
        model.script = [PLAN, WRITES, "Done."]
        ours, theirs = pty.openpty()
        async with started(*command, stdin=theirs) as process:
            assert b"Tools: run_python" in await process.stderr.readuntil(b"[y/N]")
            os.write(ours, b"y\n")
            assert b"outputs/made.txt" in await process.stderr.readuntil(b"[y/N]")
            os.write(ours, f"{typed}\n".encode())
            assert ((await finished(process)).status, made.exists()) == (0, typed == "y")
        assert ("A person said no" in model.heard()) == (typed == "n")
        os.close(ours)
        os.close(theirs)

    made.unlink()
    model.script = [PLAN, WRITES, "Done."]
    done = await hivelet(*command, "--yes")
    assert (done.status, done.run["tasks"][-1]["model"], made.read_text()) == (0, "openai/m", "made")


@pytest.mark.own_redis
@pytest.mark.parametrize("number", [signal.SIGINT, signal.SIGKILL])
async def test_no_process_is_left_behind(tmp_path, number):
    code = f"import subprocess; p = subprocess.Popen(['sleep', '600']); open({str(tmp_path / 'up')!r}, 'w'); p.wait()"
    path = write(tmp_path, swarm(), agent("a", ECHO), resource("Run", "r", swarm="team", plan=[python("one", code)]))
    scratch = tmp_path / "t"
    scratch.mkdir()
    async with started("run", path, env={"TMPDIR": str(scratch)}, program=HIVELET) as process:
        await until((tmp_path / "up").exists)
        family = psutil.Process(process.pid).children(recursive=True)
        assert {"redis-server", "sleep"} < {each.name() for each in family}
        process.send_signal(number)
        done = await finished(process)
    await until(lambda: not alive(family))
    if number == signal.SIGINT:
        assert (done.status, "Traceback" in done.err, list(scratch.iterdir())) == (130, False, [])


async def test_dev_keeps_its_runs_through_a_kill(tmp_path):
    code = """
    @agent.task
    async def main(ctx):
        await ctx.step(note, "once")
        note("waiting")
        await gate("go")
        return "resumed"
    """
    command = ("dev", write(tmp_path, agent("a", code)), "--port", "0")
    async with started(*command, cwd=tmp_path, program=HIVELET) as process:
        url, token = [(await process.stdout.readline()).decode().split()[-1] for _ in range(2)]
        assert "Another `hivelet dev`" in (await hivelet(*command, cwd=tmp_path)).err
        async with connected(url, token, polling=True) as client:
            id = (await send(client, "Go.")).id
        await until(lambda: (tmp_path / "notes").exists() and "waiting" in (tmp_path / "notes").read_text())
        family = psutil.Process(process.pid).children(recursive=True)
        process.kill()
    await until(lambda: not alive(family))
    (tmp_path / "go").touch()
    async with started(*command, cwd=tmp_path, env={"HIVELET_TOKEN": "my-token"}) as process:
        async with connected((await process.stdout.readline()).decode().strip(), "my-token") as client:

            async def result():
                return (await client.get_task(a2a.GetTaskRequest(id=id))).artifacts

            assert (await until(result))[0].parts[0].text == "resumed"
        process.send_signal(signal.SIGINT)
        done = await finished(process)
    assert (done.status, "my-token" in done.out + done.err) == (0, False)
    assert (tmp_path / "notes").read_text().count("once") == 1


async def test_a_port_in_use_is_named(tmp_path):
    with socket.create_server(("127.0.0.1", 0)) as taken:
        done = await hivelet("dev", write(tmp_path, agent("a", ECHO)), "--port", taken.getsockname()[1], cwd=tmp_path)
    assert (done.status, "Choose another `--port`" in done.err) == (2, True)


@pytest.mark.own_redis
async def test_an_external_redis_is_used_and_left_clean(tmp_path, redis_url):
    code = """
    @agent.task
    async def main(ctx):
        note("up")
        await gate("go")
    """
    with redis.Redis.from_url(redis_url) as client:
        async with started(
            "run", write(tmp_path, agent("a", code)), "--goal", "x", env={"HIVELET_REDIS_URL": redis_url}
        ) as process:
            await until((tmp_path / "notes").exists)
            assert client.keys("hivelet-*:task:*")
            (tmp_path / "go").touch()
            assert (await finished(process)).status == 0
        assert client.keys("hivelet-*") == []


AUDIT = """
import asyncio, sys, uvloop

# libuv opens its sockets out of the hook's sight.
uvloop.run = asyncio.run

def watch(event, args):
    if event in ("socket.connect", "socket.sendto", "socket.getaddrinfo", "socket.gethostbyname"):
        target = args[:2] if "get" in event else args[1]
        with open({log!r}, "a") as log:
            print(target if isinstance(target, str) else ":".join(map(str, target[:2])), file=log)

sys.addaudithook(watch)
"""


@pytest.mark.own_redis
async def test_no_role_opens_a_socket_that_the_manifests_did_not_ask_for(tmp_path, model):
    log = tmp_path / "sockets"
    (tmp_path / "sitecustomize.py").write_text(AUDIT.format(log=str(log)))
    key = uuid.uuid4().hex
    env = {"PYTHONPATH": str(tmp_path), "MY_KEY": key}
    model.script = [TO_PLANNER, PLAN, WRITES, "Done."]
    keyed = profile(model.url, model={"apiKeySecret": {"name": "keys", "key": "model"}})
    path = write(tmp_path, swarm(agents=["a"]), agent("a"), keyed)
    done = await hivelet(
        "run", path, "--goal", "Go.", "--yes", "--secret", "keys/model=MY_KEY", env=env, program=HIVELET
    )
    assert (done.status, set(model.keys)) == (0, {f"Bearer {key}"})
    imports = "import hivelet_operator.main, hivelet.gateway.app.cluster, hivelet.swarm.builder.pods"
    assert (await hivelet("-c", imports, program=sys.executable, env=env)).status == 0

    targets = set(log.read_text().splitlines()) - {model.url.split("/")[2], "127.0.0.1:None"}
    kinds = sorted("redis" if target.endswith("redis.sock") else target.partition(":")[0] for target in targets)
    assert kinds == ["127.0.0.1", "redis"], "Besides the model, only the gateway and Redis may be reached."


async def test_a_worker_imports_no_server_library():
    modules = ", ".join(
        f"hivelet.swarm.{name}"
        for name in ("main", "orchestrator", "planner", "zombie", "builder.loop", "builder.processes")
    )
    done = await hivelet("-c", f"import sys, {modules}; print(*sys.modules)", program=sys.executable)
    assert "websockets" in done.out.split()
    assert {"litellm", "a2a", "mcp", "redis", "kubernetes", "typer"}.isdisjoint(done.out.split())
