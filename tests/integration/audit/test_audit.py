"""The audit log: its records, its seals, and `hivelet audit`."""

import asyncio
import json
from dataclasses import replace

from hivelet.cli.commands.guardian.audit import verify
from tests.support.a2a import connected, send
from tests.support.cli import hivelet, started
from tests.support.manifests import agent, policy, rule, write

CODE = """
@agent.task
async def main(ctx):
    await ctx.tool("write_file", path="a", content="dummy-secret")
    await ctx.tool("read_file", path="a")
"""


async def sealed(bench, keys, *stretches):
    signer = bench.gateway.audit
    for count in stretches:
        for _ in range(count):
            await bench.submit()
        await asyncio.gather(*(signer.seal("default", bench.catalog.tenant) for _ in range(2)))
    return (await signer.page(bench.catalog.tenant, 0))[0]


async def test_any_change_to_a_sealed_log_shows(bench, keys, capsys):
    lines = await sealed(bench, keys, 2, 2, 2)

    def check(lines, namespace="default"):
        status = verify(lines, keys.every_public_key(), namespace, live=False)
        return status, "".join(capsys.readouterr())

    assert check(lines)[1].startswith("Records 1 to 6 are whole.")
    assert check(lines, "other")[0] == 1
    for changed, message in (
        ([lines[0].replace("allow", "deny"), *lines[1:]], "Records 1 to 2 do not match"),
        (lines[1:], "Records 1 to 2 do not match"),
        ([lines[1], lines[0], *lines[2:]], "Records 1 to 2 do not match"),
        ([*lines[:3], *lines[6:]], "Record 2 is followed by record 5"),
        ([*lines[:2], lines[2].replace('"}', 'A"}'), *lines[3:]], "not signed by this gateway"),
        ([*lines, lines[0]], "No seal covers the last 1"),
    ):
        status, said = check(changed)
        assert (status, message in said) == (1, True), said


async def test_old_records_go_in_whole_stretches(bench, keys, capsys):
    bench.engine.config = replace(bench.engine.config, audit_records=3)
    bench.gateway = bench.new_gateway()
    assert verify(await sealed(bench, keys, 2, 2, 2, 2), keys.every_public_key(), "default", live=True) == 0
    assert "Records 5 to 8 are whole." in capsys.readouterr().out


async def test_the_command_filters_exports_and_verifies(tmp_path):
    rules = policy(
        rule("watch", "tool", "audit", 'tool == "write_file"', risk=0.3),
        rule("stop", "tool", when='tool == "read_file"', risk=0.7),
    )
    path = write(tmp_path, agent("a", CODE, tools=["write_file", "read_file"]), rules)

    async def audit(*args):
        return await hivelet("audit", *args, cwd=tmp_path)

    async with started("dev", path, "--port", "0", cwd=tmp_path, env={"HIVELET_TOKEN": "mine"}) as process:
        async with connected((await process.stdout.readline()).decode().strip(), "mine") as client:
            id, _ = [(await send(client, "dummy-secret")).id for _ in range(2)]
        records = list(map(json.loads, (await audit("--json", "--run", id)).out.splitlines()))
        fields = ("caller", "agent", "action", "subject", "rules", "risk", "outcome")
        assert [[record[name] for name in fields] for record in records] == [
            ["local", "a", "run", "a", [], 0, "allow"],
            ["local", "a", "tool", "write_file", ["default/house/watch"], 0.3, "allow"],
            ["local", "a", "tool", "read_file", ["default/house/stop"], 0.7, "deny"],
        ]
        assert (await audit("--outcome", "deny")).out.count("read_file  default/house/stop  risk 0.7") == 2
        assert (await audit("--since", "2999-01-01")).out == ""

        await audit("--export", file := tmp_path / "export.jsonl")
        assert (await audit("--verify")).out == (await audit("--verify", "--file", file)).out != ""
        text = file.read_text()
        file.write_text(text.replace("0.7", "0.1", 1))
        assert (await audit("--verify", "--file", file)).status == 1

    logged = (tmp_path / ".hivelet/audit.jsonl").read_text()
    assert set(text.splitlines()) - set(logged.splitlines()) == {line for line in text.splitlines() if '"seal"' in line}
    assert "dummy-secret" not in text + logged
