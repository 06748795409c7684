"""The engine on a real Redis, with the test in the worker's place."""

import asyncio
import uuid
from collections import Counter
from contextlib import asynccontextmanager
from pathlib import Path

from hivelet.gateway.app.gateway import Gateway
from hivelet.gateway.core import timers
from hivelet.gateway.core.engine import Engine
from hivelet.gateway.core.leases import Leases
from hivelet.gateway.core.records.tasks import WorkerInfo
from hivelet.gateway.core.runs import Runs
from hivelet.gateway.core.submissions import Submission
from hivelet.gateway.outbound.egress import Egress
from hivelet.local.project import Project
from hivelet.protocol.journal import EffectSignature, Outcome
from hivelet.protocol.tasks import TaskInput
from hivelet.protocol.transcript import Message
from hivelet.protocol.worker.effects import AuthorizeTool, CallAgent, Commit, Complete, Publish, UseTool, Wait
from hivelet.protocol.worker.requests import Finish
from hivelet.resources.catalog import Catalog
from hivelet.resources.kinds.registry import KINDS
from hivelet.resources.manifests import Manifests
from hivelet.resources.pools import WorkerPool
from tests.support.local_mode import TESTER
from tests.support.waiting import until

HEADER = EffectSignature(kind="step", name="one", digest="")


def catalog_of(*documents, tenant="uid-1"):
    return Catalog.of("default", tenant, [KINDS[each["kind"]].model_validate(each) for each in documents])


class Bench:
    def __init__(self, engine, keyring):
        self.engine, self.secrets, self._keyring = engine, {}, keyring
        self.gateway = self.new_gateway()

    def new_gateway(self):
        """Returns another gateway on the same Redis, which shares no connection or cache with the first."""
        secrets, egress = Project(Manifests(), secrets=self.secrets), Egress(["127.0.0.1"], self._keyring)
        return Gateway(self.engine, secrets, egress, self._keyring)

    async def publish(self, *documents, **options):
        self.catalog = catalog_of(*documents, **options)
        self.runs = Runs(self.engine, self.catalog)
        await self.gateway.publisher.publish(self.catalog)

    async def submit(self, to="a", id=None, **fields):
        submission = Submission(id or uuid.uuid4().hex, to, TESTER, fields.pop("input", {}), **fields)
        await self.runs.submit(submission)
        return submission.id

    def worker(self, pool="a", instance="w"):
        return WorkerInfo(self.catalog.namespace, self.catalog.tenant, WorkerPool.parse(pool), instance)

    def work(self, *args):
        return Leases(self.engine, self.worker(*args))

    async def perform(self, effect, *worker):
        """Returns the outcome, or None when the effect has to wait."""
        waiting = asyncio.Event()

        async def wait():
            waiting.set()

        tasks = [asyncio.create_task(self.gateway.effects.perform(self.worker(*worker), effect, wait))]
        tasks.append(asyncio.create_task(waiting.wait()))
        await asyncio.wait(tasks, return_when=asyncio.FIRST_COMPLETED)
        for task in tasks:
            task.cancel()
        return tasks[0].result() if tasks[0].done() else None

    async def expire(self, lease, *worker):
        await self.engine.leases.renew(self.worker(*worker), [lease], 0, closed=0)
        await timers.tick(self.engine, self.catalog.tenant)

    async def states(self, id):
        return [task.state for task in (await self.runs.view(id, tasks=True)).tasks]

    async def keys(self):
        keys = await self.engine.database.redis.keys(f"{self.engine.config.key_prefix}:{{*")
        return {key.decode().partition("}:")[2] for key in keys} - {"audit", "used", "served", "due", "catalog:version"}

    async def claim(self, worker, seconds, most=1):
        """Returns what is queued now, without waiting."""
        return (await self.engine.leases.claim(worker, seconds, most))[0]

    async def take(self, *worker):
        return (await self.assignment(*worker)).lease

    async def assignment(self, *worker):
        (taken,) = await self.work(*worker).claim()
        return taken

    async def finish(self, lease, *worker, value=None):
        await self.work(*worker).finish(Finish(lease=lease, outcome=Outcome(value=value)))


def commit(lease, value, key="0"):
    return Commit(lease=lease, key=key, header=HEADER, outcome=Outcome(value=value))


def call(lease, target="b", key="0", **fields):
    return CallAgent(lease=lease, key=key, header=HEADER, target=target, task_input=TaskInput(), **fields)


def complete(lease, text="Hi", key="0", profile=None, **fields):
    messages, models = [Message.of("user", text)], [{"profile": profile}] if profile else []
    return Complete(lease=lease, key=key, header=HEADER, messages=messages, models=models, **fields)


def permit(lease, tool="read_file", key="0", **args):
    return AuthorizeTool(lease=lease, key=key, header=HEADER, tool=tool, args=args)


def use(lease, tool, key="0", **args):
    return UseTool(lease=lease, key=key, header=HEADER, tool=tool, args=args)


def publish(lease, type, key="0", **fields):
    return Publish(lease=lease, key=key, header=HEADER, type=type, **fields)


def wait(lease, *topics, key="0", **fields):
    return Wait(lease=lease, key=key, header=HEADER, topics=topics, **fields)


@asynccontextmanager
async def another_engine(engine):
    """The engine of a second gateway, which shares only Redis with the first."""
    other = Engine(engine.config)
    serving = asyncio.create_task(timers.serve(other))
    try:
        await until(lambda: other.subscription.is_open)
        yield other
    finally:
        serving.cancel()
        await asyncio.wait([serving])
        await other.database.close()


def count_scripts(engine, monkeypatch):
    """Returns a list that gets the name and the tenant of each script that the engine runs."""
    ran, run = [], engine.database.run

    async def counted(script, tenant, *contents, **arguments):
        ran.append((Path(script.path).stem, tenant))
        return await run(script, tenant, *contents, **arguments)

    monkeypatch.setattr(engine.database, "run", counted)
    return ran


def for_tasks(ran):
    """Counts the scripts by name, without those of the background loops, heartbeats and registrations."""
    background = {"look", "renew", "presence", "seal", "expire", "roll_out", "list_old", "report_pods", "block", "load"}
    background |= {"write", "note_load_error"}
    return Counter(name for name, _ in ran if name not in background)
