"""Local mode, for tests: a real Redis, the gateway in this process, and real worker processes."""

import json
import uuid
from contextlib import asynccontextmanager, suppress
from pathlib import Path

import psutil

from hivelet import Client, Event
from hivelet.errors import first_of
from hivelet.gateway.core.reports import report
from hivelet.gateway.core.stores.versions import VersionStore
from hivelet.gateway.core.submissions import Submission
from hivelet.gateway.features.audit.store import AuditStore
from hivelet.gateway.features.history.store import HistoryStore
from hivelet.guardian.grants import CallerInfo
from hivelet.local import platform as local
from hivelet.local.project import Project
from hivelet.protocol.journal import key_order
from hivelet.resources.manifests import load
from hivelet.resources.pools import WorkerPool
from hivelet.resources.spec.plan import PlanTask
from tests.support.manifests import write
from tests.support.waiting import until

TESTER, BOSS = CallerInfo(name="tester"), CallerInfo(name="boss", groups=["finance"])


class LocalMode:
    def __init__(self, started, runs, folder, said):
        self.started = started
        self.runs = runs
        self.folder = folder
        self.said = said

    async def submit(self, to, input=None, plan=None, files=None, by=TESTER, **more):
        tasks = plan and [PlanTask.model_validate(task) for task in plan]
        submission = Submission(uuid.uuid4().hex, to, by, input or {}, plan=tasks, files=files or {}, **more)
        await self.runs.submit(submission)
        return submission.id

    async def view(self, id):
        return await self.runs.view(id, tasks=True)

    async def result(self, id):
        await self.runs.until_halted(id)
        return report(await self.view(id))

    async def run(self, *args, **kwargs):
        return await self.result(await self.submit(*args, **kwargs))

    async def attempts(self, run):
        """Returns how often a run's root task has started, so that a test can tell that it was replayed."""
        return (await self.view(run.id)).tasks[0].attempts

    async def question(self, id):
        return (await self.runs.until_halted(id)).questions[0]

    async def answer(self, question, by=BOSS, yes=True):
        return await (await self.approvals()).answer(question.id, by, yes=yes)

    async def reply(self, id, text):
        await (await self.approvals()).reply(await self.question(id), {"text": text}, {})
        return await self.result(id)

    async def settled(self, id):
        """Once the handlers of its events have ended too."""
        async for _ in self.runs.follow(id):
            pass
        return await self.result(id)

    async def events(self):
        return self.started.gateway.events_in(await self.started.gateway.engine.catalogs.get("default"))

    def client(self, token=None, **options):
        return Client(self.started.url, token or self.started.tokens.user_token, **options)

    async def approvals(self):
        return self.started.gateway.approvals_in(await self.started.gateway.engine.catalogs.get("default"))

    async def publish(self, *documents):
        """Changes the catalog, as the operator would."""
        await self.started.gateway.publisher.publish(Project(load([write(self.folder, *documents)])).catalog("default"))
        self.runs = await self.started.runs("default")

    async def reload(self, *documents, modules=False):
        """Saves other manifests, as a user of `hivelet dev` would."""
        await self.started.reload(Project(load([write(self.folder, *documents)])), modules=modules)
        self.runs = await self.started.runs("default")

    async def deploy(self, *documents, pool="a"):
        """Saves other manifests and code, and waits until that pool has a new worker."""
        before = self.worker(pool).pid
        await self.reload(*documents, modules=True)
        await until(lambda: self.started.supervisor.children["default", WorkerPool.parse(pool)].pid != before)

    async def old_versions(self):
        """How many tasks are on each."""
        return [each.tasks for each in await VersionStore(self.started.gateway.engine.database).old("default")]

    async def output(self, id):
        return "".join(
            each.text for each in await HistoryStore(self.started.gateway.engine.database).printed("default", [id])
        )

    async def journal(self, task):
        """Returns the kind of each entry in a task's journal."""
        database = self.started.gateway.engine.database
        stored = await database.redis.hgetall(database.key("default", f"headers:{task}"))
        return [json.loads(stored[key])["kind"] for key in sorted(stored, key=lambda key: key_order(key.decode()))]

    async def post(self, type, subject=None, data=None):
        event = Event(id=uuid.uuid4().hex, source="test", type=type, subject=subject, data=data)
        return await (await self.events()).post(event, TESTER)

    async def live_profiles(self):
        catalog = await self.started.gateway.engine.catalogs.get("default")
        return await self.started.gateway.profiles.get(catalog, catalog.profiles, priced=False)

    async def audit(self, tenant="default", **wanted):
        records = map(
            json.loads, (await AuditStore(self.started.gateway.engine.database).records(tenant, 0, 10_000)).values()
        )
        return [record for record in records if wanted.items() <= record.items()]

    async def files(self, id):
        return await self.runs.files(await self.view(id))

    async def reaches(self, id, name, state):
        async def reached():
            return any((task.name, task.state) == (name, state) for task in (await self.view(id)).tasks)

        await until(reached)

    def notes(self):
        notes = self.folder / "notes"
        return notes.read_text().splitlines() if notes.exists() else []

    async def noted(self, text, times=1):
        await until(lambda: self.notes().count(text) >= times)

    async def says(self, text):
        await until(lambda: any(text in line for line in self.said))

    def open(self, gate):
        (self.folder / gate).touch()

    def worker(self, pool):
        return psutil.Process(self.started.supervisor.children["default", WorkerPool.parse(pool)].pid)

    def zombies(self, swarm="team"):
        return zombies_of(self.worker(f"{swarm}/builder"))


def zombies_of(builder):
    """Returns a builder's zombies. Each of them has a folder inside the builder's."""
    folder, found = Path(builder.cwd()), []
    for process in psutil.process_iter():
        with suppress(psutil.Error):
            found += [process] if Path(process.cwd()).parent == folder and process.name() != "sh" else []
    return found


def states(run):
    return {task.name: task.state for task in run.tasks}


@asynccontextmanager
async def running(folder, *documents, dev=False):
    """With `dev`, it keeps its state and old versions of the code, as `hivelet dev` does."""
    project = Project(load([write(folder, *documents)]))
    project.check()
    said, state = [], folder / ".hivelet" if dev else None
    try:
        async with local.start(project, lambda line: said.append(line) or print(line), state=state) as started:
            pools = [
                pool
                for catalog in project.catalogs().values()
                for pool in catalog.pools()
                if pool.role != "zombie" and catalog.needs_worker(pool) and not catalog.suspended(pool.owner)
            ]
            await until(lambda: len(started.supervisor.children) == len(pools))
            yield LocalMode(started, await started.runs("default"), folder, said)
    except BaseExceptionGroup as group:
        raise first_of(group) from None


async def retried(hive, run, by=TESTER, confirmed=()):
    again = await hive.started.gateway.retries.submission(
        "default", await hive.view(run.id), uuid.uuid4().hex, by, confirmed
    )
    await hive.runs.submit(again)
    return await hive.result(again.id)
