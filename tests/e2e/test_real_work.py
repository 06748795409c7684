"""The examples that work on files, and sandboxes in real pods."""

import asyncio
import io
import json
import re
from contextlib import asynccontextmanager

import openpyxl
import yaml

from hivelet import Client
from tests.e2e.cluster import command, gateway, pod, service
from tests.support.manifests import ROOT, agent, profile, write
from tests.support.waiting import until

EXAMPLES = ROOT / "examples"
SCRIPTS = re.sub(r"(?m)^from tests\..*", "", (ROOT / "tests/support/real_work.py").read_text())
MODEL = f"""{(ROOT / "tests/support/servers/model.py").read_text()}
{SCRIPTS}
import asyncio

async def main():
    async with serving_model("0.0.0.0", 8000) as model:
        model.script = any_agent
        await asyncio.Future()

asyncio.run(main())
"""
RESTARTED = "variables and processes are gone"


@asynccontextmanager
async def deployed(space, folder, *agents):
    """Deploys the agents with the scripted model, and yields a client."""
    await space.apply(pod("model", ["python", "-c", MODEL], port=8000), service("model", 8000))
    await space.bind("caller")
    write(folder, profile(f"http://model.{space.name}.svc:8000/v1"), *agents)
    done = await command("deploy", folder, "-n", space.name)
    assert done.status == 0, done.out + done.err
    await space.kubectl("wait", "--for=condition=Ready", "pod/model", "--timeout=120s")
    async with gateway() as url, Client(url, await space.token(), namespace=space.name) as client:
        yield client


def files_in(folder, prefix=""):
    return {prefix + each.name: each.read_bytes() for each in sorted((EXAMPLES / folder).glob("*.*"))}


def py(code):
    return ["run_python", {"code": code}]


def sh(command):
    return ["run_shell", {"command": command}]


async def turn(client, session, *calls):
    """Has the model make these calls, and returns what it was told about each."""
    return json.loads(await client.call("a", json.dumps(calls), session=session))


def printed(result):
    return json.loads(result[result.index('{"stdout"') :])["stdout"].strip()


async def test_the_invoice_reader_the_analyst_and_the_coding_agent(space, tmp_path):
    manifests = ("19-invoices/invoices", "20-data-analyst/analyst", "21-coding-agent/coder")
    documents = [each for name in manifests for each in yaml.safe_load_all((EXAMPLES / f"{name}.yaml").read_text())]
    sales, shop = files_in("20-data-analyst")["sales.csv"], files_in("21-coding-agent/shop", "shop/")
    async with deployed(space, tmp_path, *(each for each in documents if each["kind"] == "Agent")) as client:
        session = await client.start_session("analyst", user="ann")

        async def two_questions():
            first = await client.send("analyst", "Which region?", files={"sales.csv": sales}, session=session)
            return first, await client.send("analyst", "And which month? Draw a chart.", session=session)

        invoices, (region, month), fix = await asyncio.gather(
            client.send("invoices", "Read these.", files=files_in("19-invoices/samples")),
            two_questions(),
            client.send("coder", "Fix the failing test.", files=shop),
        )
    assert [run.error for run in (invoices, region, month, fix)] == [None] * 4

    shown = json.loads(re.search(r"```json(.*?)```", (EXAMPLES / "19-invoices/README.md").read_text(), re.S)[1])
    sheet = openpyxl.load_workbook(io.BytesIO(invoices.files["invoices.xlsx"])).active
    assert (invoices.result, [cell.value for cell in sheet["D"][1:]]) == (shown, [row["total"] for row in shown])
    assert (region.result, month.result) == ("west had the most: 6300.", "2026-03 had the most: 4200. I see a PNG.")
    assert month.files["revenue.png"].startswith(b"\x89PNG")
    assert fix.result == "Fixed test_shipping_is_free_from_50_euros. The tests say OK."
    assert fix.files == {"basket.py": shop["shop/basket.py"].replace(b" > ", b" >= ")}


async def test_a_sandbox_is_confined_outlives_its_pods_and_goes_when_idle(space, tmp_path):
    async with deployed(space, tmp_path, agent("a", sandbox={"idleSeconds": 10})) as client:
        ann, bob = [await client.start_session("a", user=user, context_id="same") for user in ("ann", "bob")]
        await turn(client, ann, py("x = open('kept', 'w').write('whole')"))
        (first,) = await space.zombies()
        await space.kubectl("delete", "pod", first["metadata"]["name"])
        (result,) = await turn(client, ann, py("print('x' in dir(), open('kept').read())"))
        assert (printed(result), RESTARTED in result) == ("False whole", True)

        async def commanding():
            for name in (each["metadata"]["name"] for each in await space.zombies()):
                if not (await space.kubectl("exec", name, "--", "sh", "-c", "test -e /tmp/begun", check=False)).status:
                    return name
            return None

        # A second run of the command would leave its mark in the next pod.
        slow = sh("echo half > kept; echo > /tmp/begun; python -c 'import time; time.sleep(50)'")
        look = py("import os; print('x' in dir(), os.path.exists('/tmp/begun'), open('kept').read()); x = 1")
        running = asyncio.create_task(turn(client, ann, py("x = 1"), slow, look))
        await space.kubectl("delete", "pod", await until(commanding, every=0.5), "--wait=false")
        _, interrupted, after = await running
        assert (interrupted.startswith("Error: OutcomeUnknown"), RESTARTED in interrupted) == (True, True), interrupted
        assert printed(after) == "False False whole"

        (others,) = await turn(client, bob, py("import os; print('x' in dir(), os.path.exists('kept'))"))
        assert (printed(others), RESTARTED in others) == ("False False", False)

        selector = (await space.get("networkpolicy/hivelet-zombie-a"))["spec"]["podSelector"]["matchLabels"]
        assert selector["hivelet.dev/role"] == "zombie"
        assert selector.items() <= first["metadata"]["labels"].items()
        mounted = json.dumps([first["spec"][key] for key in ("containers", "volumes")])
        assert re.findall(r'"secret\w*":', mounted) == []
        assert first["spec"]["automountServiceAccountToken"] is False
        await turn(client, bob, sh("(python -c 'import time; time.sleep(3)'; echo late > job) > /dev/null 2>&1 &"))
        # The conversations are still open, so only their idleness can end the pods.
        await space.gone("pods", "hivelet.dev/role=zombie")
        (result,) = await turn(client, bob, py("print(open('job').read())"))
        assert (printed(result), RESTARTED in result) == ("late", True)


async def test_a_sandbox_over_its_memory_limit_says_so_and_works_again(space, tmp_path):
    small = agent("a", sandbox={"resources": {"limits": {"memory": "256Mi"}}})
    async with deployed(space, tmp_path, small) as client:
        calls = sh("echo whole > kept"), py("data = b'x' * 600_000_000"), py("print(open('kept').read())")
        _, failure, after = await turn(client, None, *calls)
    # With cgroup v2 the whole container is killed, and with v1 only the Python kernel.
    assert re.search("The sandbox went over its 256Mi|kernel died, most likely for lack of memory", failure), failure
    assert printed(after) == "whole"
