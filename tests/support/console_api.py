"""The routes of the console and the command line, and callers with the rights that a cluster could give them."""

import uuid

import httpx

from hivelet.guardian.grants import CallerInfo
from tests.support.cli import hivelet


class Api:
    """With a `name`, it is a person in the `groups`, who has only the `verbs`. Otherwise it is the laptop's owner."""

    def __init__(self, hive, name=None, verbs="", groups=()):
        self.hive, tokens = hive, hive.started.tokens
        self.token = tokens.owner_token
        if name:
            self.token, before = (
                tokens.keyring.issue_person_token(CallerInfo(name=name, groups=list(groups)), {}),
                tokens.may,
            )

            async def may(caller, verb, namespace, resource, agent):
                if caller.origin.name != name:
                    return await before(caller, verb, namespace, resource, agent)
                return verb in verbs.split() or f"{verb}:{agent}" in verbs.split()

            tokens.may = may

    async def send(self, method, path, body=None, /, **query):
        async with httpx.AsyncClient(headers={"Hivelet-Token": self.token}, timeout=100) as http:
            return await http.request(method, f"{self.hive.started.url}/api/default{path}", json=body, params=query)

    async def get(self, path, **query):
        reply = await self.send("GET", path, **query)
        assert reply.status_code == 200, reply.text
        return reply.json()

    async def post(self, path, body):
        reply = await self.send("POST", path, body)
        assert reply.status_code == 200, reply.text
        return reply.json()

    async def start(self, to, text, **more):
        return await self.post("/runs", {"id": uuid.uuid4().hex, "to": to, "input": {"text": text}, **more})

    async def run(self, to, text, **more):
        await self.hive.result(id := await self.start(to, text, **more))
        return await self.get(f"/runs/{id}")

    async def steps(self, run, task=None):
        """Returns each step of a task, whole."""
        path = f"/runs/{run['id']}/tasks/{task or run['id']}"
        return [await self.get(f"{path}/steps/{each['key']}", pictures=1) for each in (await self.get(path))["steps"]]

    async def found(self, **query):
        return [each["title"] for each in (await self.get("/runs", **query))["runs"]]

    async def cli(self, *args):
        return await hivelet(*args, "--url", self.hive.started.url, env={"HIVELET_TOKEN": self.token})
