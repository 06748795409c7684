"""A long command outlives the credentials that it began with."""

import json
import sys

import httpx

from tests.e2e.cluster import kubeconfig_of
from tests.support.cli import started
from tests.support.waiting import until

PLUGIN = """
import json, pathlib, sys
status = json.loads(pathlib.Path(sys.argv[1]).read_text())
print(json.dumps({"apiVersion": "client.authentication.k8s.io/v1", "kind": "ExecCredential", "status": status}))
"""


async def test_the_console_renews_an_exec_token_that_the_api_server_no_longer_takes(space, tmp_path):
    """A token lives ten minutes at least, so each is bound to a Secret, and ends with that."""
    await space.bind("viewer", "reader")

    async def issue(name):
        await space.kubectl("create", "secret", "generic", name)
        bound = ["--bound-object-kind=Secret", f"--bound-object-name={name}"]
        token = (await space.kubectl("create", "token", "default", *bound)).out.strip()
        (tmp_path / "credential").write_text(json.dumps({"token": token}))
        return token

    first = await issue("first")
    config = json.loads((path := await kubeconfig_of(tmp_path, "old", token=first)).read_text())
    plugin = {"command": sys.executable, "args": ["-c", PLUGIN, str(tmp_path / "credential")]}
    config["users"][0]["user"] = {"exec": {"apiVersion": "client.authentication.k8s.io/v1", **plugin}}
    (with_plugin := tmp_path / "plugin.json").write_text(json.dumps(config))
    flags = ("--no-open", "-n", space.name, "--kubeconfig", with_plugin)
    async with started("console", *flags) as relay, httpx.AsyncClient() as http:
        base, _, rest = (await relay.stdout.readline()).decode().partition("/console/#token=")
        request = http.build_request(
            "GET", f"{base}/api/{space.name}/runs", headers={"Hivelet-Token": rest.split("&")[0]}
        )
        assert (await http.send(request)).status_code == 200
        await issue("second")
        await space.kubectl("delete", "secret", "first")

        async def refused():
            return "logged in" in (await space.kubectl("get", "agents", "--kubeconfig", path, check=False)).err

        await until(refused, every=1)
        assert (await http.send(request)).status_code == 200
