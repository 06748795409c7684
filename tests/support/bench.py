"""The engine on a real Redis, with the test in the worker's place."""

import asyncio
import uuid

from hivelet.engine import clock
from hivelet.engine.effects import Effects
from hivelet.engine.runs import Runs, Submission
from hivelet.engine.work import Work, Worker
from hivelet.link import messages as m
from hivelet.link.records import Header, Job, Outcome
from hivelet.link.transcript import Message
from hivelet.local.project import Project
from hivelet.resources.catalog import Catalog
from hivelet.resources.kinds import KINDS
from hivelet.resources.manifests import Manifests
from hivelet.resources.seats import Seat
from hivelet.services.egress import Egress
from hivelet.services.models import LiteLLMModels
from hivelet.services.tools import McpTools
from tests.support.hive import TESTER

HEADER = Header(kind="step", name="one", digest="")


def catalog_of(*documents, tenant="uid-1"):
    return Catalog.of("default", tenant, [KINDS[each["kind"]].model_validate(each) for each in documents])


class Bench:
    def __init__(self, engine, keyring):
        self.secrets = {}
        secrets, egress = Project(Manifests(), secrets=self.secrets), Egress(["127.0.0.1"], keyring)
        self.engine = engine
        self.services, self.tools = (secrets, egress), McpTools(secrets, egress)
        self.effects = Effects(engine, LiteLLMModels(secrets, egress), self.tools)

    async def publish(self, *documents, **options):
        self.catalog = catalog_of(*documents, **options)
        self.runs = Runs(self.engine, self.catalog)
        await self.engine.publish(self.catalog)

    async def submit(self, to="a", id=None, **fields):
        submission = Submission(id or uuid.uuid4().hex, to, TESTER, fields.pop("input", {}), **fields)
        await self.runs.submit(submission)
        return submission.id

    def worker(self, seat="a", instance="w"):
        return Worker("default", self.catalog.tenant, Seat.parse(seat), instance)

    def work(self, *args):
        return Work(self.engine, self.worker(*args))

    async def perform(self, effect, *worker):
        """Gives the outcome, or None when the effect has to wait."""
        waiting = asyncio.Event()

        async def wait():
            waiting.set()

        tasks = [asyncio.create_task(self.effects.perform(self.worker(*worker), effect, wait))]
        tasks.append(asyncio.create_task(waiting.wait()))
        await asyncio.wait(tasks, return_when=asyncio.FIRST_COMPLETED)
        for task in tasks:
            task.cancel()
        return tasks[0].result() if tasks[0].done() else None

    async def expire(self, lease, *worker):
        await self.engine.tasks.renew(self.worker(*worker), [lease], 0, closed=0)
        await clock.tick(self.engine, self.catalog.tenant)

    async def states(self, id):
        return [task.state for task in (await self.runs.view(id, tasks=True)).tasks]

    async def keys(self):
        keys = await self.engine.database.redis.keys(f"{self.engine.config.key_prefix}:{{*")
        return {key.decode().partition("}:")[2] for key in keys} - {"audit", "used", "served"}

    async def take(self, *worker):
        return (await self.assignment(*worker)).lease

    async def assignment(self, *worker):
        (taken,) = await self.work(*worker).take()
        return taken

    async def finish(self, lease, *worker, value=None):
        await self.work(*worker).finish(m.Finish(lease=lease, outcome=Outcome(value=value)))


def commit(lease, value, key="0"):
    return m.Commit(lease=lease, key=key, header=HEADER, outcome=Outcome(value=value))


def call(lease, target="b", key="0", **fields):
    return m.Call(lease=lease, key=key, header=HEADER, target=target, job=Job(), **fields)


def complete(lease, text="Hi", key="0", profile=None, **fields):
    messages, models = [Message.of("user", text)], [{"profile": profile}] if profile else []
    return m.Complete(lease=lease, key=key, header=HEADER, messages=messages, models=models, **fields)


def permit(lease, tool="read_file", key="0", **args):
    return m.Permit(lease=lease, key=key, header=HEADER, tool=tool, args=args)


def use(lease, tool, key="0", **args):
    return m.UseTool(lease=lease, key=key, header=HEADER, tool=tool, args=args)


def publish(lease, type, key="0", **fields):
    return m.Publish(lease=lease, key=key, header=HEADER, type=type, **fields)


def wait(lease, *topics, key="0", **fields):
    return m.Wait(lease=lease, key=key, header=HEADER, topics=topics, **fields)
