"""The command line renews a kubeconfig's credentials and the gateway's token."""

import asyncio
import json
import sys
from datetime import UTC, datetime, timedelta

import urllib3

from hivelet.client.api_server import api_server
from hivelet.client.options import ConnectionOptions
from hivelet.client.remote import Remote, pooled_sender, read
from hivelet.guardian.grants import CallerInfo
from hivelet.protocol.credentials import signing
from tests.support.manifests import agent
from tests.support.waiting import until

PLUGIN = """
import json, pathlib, sys
runs = pathlib.Path(sys.argv[1])
runs.write_text(runs.read_text() + "x")
status = {"token": runs.read_text(), "expirationTimestamp": sys.argv[2] if runs.read_text() == "x" else sys.argv[3]}
print(json.dumps({"apiVersion": "client.authentication.k8s.io/v1", "kind": "ExecCredential", "status": status}))
"""


async def test_an_exec_plugin_runs_again_once_its_token_has_expired_and_in_the_same_context(tmp_path):
    seen, end = [], datetime.now(UTC) + timedelta(seconds=1)

    async def note_token(reader, writer):
        seen.append((await reader.readuntil(b"\r\n\r\n")).decode().partition("Bearer ")[2].split()[0])
        writer.write(b"HTTP/1.1 204 No Content\r\nConnection: close\r\n\r\n")
        writer.close()

    async with await asyncio.start_server(note_token, "127.0.0.1", 0) as listener:
        (tmp_path / "runs").touch()
        ends = [f"{each:%Y-%m-%dT%H:%M:%SZ}" for each in (end, end + timedelta(minutes=2))]
        plugin = {"command": sys.executable, "args": ["-c", PLUGIN, str(tmp_path / "runs"), *ends]}
        address = f"http://127.0.0.1:{listener.sockets[0].getsockname()[1]}"
        users = {"own": {"exec": {"apiVersion": "client.authentication.k8s.io/v1", **plugin}}, "other": {"token": "y"}}
        config = {
            "clusters": [{"name": "c", "cluster": {"server": address}}],
            "users": [{"name": name, "user": user} for name, user in users.items()],
            "contexts": [{"name": name, "context": {"cluster": "c", "user": name}} for name in users],
        }
        (path := tmp_path / "config").write_text(json.dumps({**config, "current-context": "own"}))
        send, _ = api_server(ConnectionOptions(kubeconfig=path))
        path.write_text(json.dumps({**config, "current-context": "other"}))
        await until(lambda: datetime.now(UTC) > end)
        for _ in range(3):
            await asyncio.to_thread(send, "GET", "/", {}, None)
    assert seen == ["xx"] * 3


async def test_the_gateways_token_is_renewed_even_for_an_upload(start, keys, monkeypatch, tmp_path):
    with monkeypatch.context() as patched:
        patched.setattr(signing, "PERSON_SECONDS", -60)
        expired = keys.issue_person_token(ann := CallerInfo(name="ann"))
    (file := tmp_path / "file").write_bytes(b"content")
    async with start(agent("a", "@agent.task\nasync def main(ctx): pass")) as hive:
        send = pooled_sender(urllib3.PoolManager(), hive.started.url, "")
        remote = Remote("default", expired, send, sign_in=lambda: keys.issue_person_token(ann))
        with file.open("rb") as stream:
            reply = await asyncio.to_thread(remote.call, "POST", "/files/default/a", stream, **{"Content-Length": "7"})
        upload = await hive.started.gateway.engine.files.uploaded("default", read(reply)["url"].rpartition("/")[2])
        assert upload.size == 7
