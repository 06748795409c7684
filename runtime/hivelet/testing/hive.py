"""Runs local mode for a test. It runs in a thread of its own, so that a test need not be `async`."""

import asyncio
import sys
import tempfile
import threading
import uuid
from collections.abc import Callable, Coroutine, Mapping
from concurrent.futures import FIRST_COMPLETED, Future, wait
from dataclasses import dataclass
from os import PathLike
from pathlib import Path
from typing import Any, Self, TypeVar

import yaml

from hivelet.base.values import as_input, as_json
from hivelet.errors import HiveletError, Reason, first_of
from hivelet.gateway.app.gateway import Gateway
from hivelet.gateway.core.catalogs import PerNamespace
from hivelet.gateway.core.reports import report
from hivelet.gateway.core.runs import Runs
from hivelet.gateway.core.submissions import Submission
from hivelet.local import platform as local
from hivelet.local.project import USER, Project
from hivelet.protocol.events import Event
from hivelet.resources.base import GROUP, VERSION
from hivelet.resources.catalog import Catalog
from hivelet.resources.kinds.agent import AgentResource, Code
from hivelet.resources.kinds.profile import Cost, ModelSpec
from hivelet.resources.manifests import Manifests, load
from hivelet.resources.spec.common import KeyRef
from hivelet.sdk.agent import Agent
from hivelet.sdk.dispatch import check, register
from hivelet.sdk.runtime import branches
from hivelet.sdk.runtime.connection import Link
from hivelet.sdk.runtime.replay_check import with_replay_check
from hivelet.sdk.runtime.worker import WorkerLoop
from hivelet.testing.model import ScriptedModel

T = TypeVar("T")


@dataclass(frozen=True)
class Result:
    """Describes a run at the moment when a `Hive` method returned."""

    id: str
    state: str
    """The run's state, such as `completed`, `failed` or `input-required`."""
    result: Any
    error: HiveletError | None
    """The run's failure, or None."""
    question: str | None
    """The text of the question or approval request that the run is waiting on, or None."""
    progress: list[str]
    """The run's progress messages, the oldest first."""
    files: dict[str, bytes]
    """The content of each file that the run returned, by name."""
    tasks: list[tuple[str, str]]
    """The agent and the state of each of the run's tasks."""


class Hive:
    """Runs a real local Hivelet for a test, with a scripted model. The pytest fixture `hive` provides one.

        hive.start("agent.yaml")
        hive.model.script = ["Hello!"]
        assert hive.run("greeter", "Hi").result == "Hello!"

    Each task of an agent with code is replayed once before it completes, so code that is not deterministic fails the
    test. After `start`, `url` and `token` let a `Client`, or any other client, connect. Waiting for a run raises
    `TimeoutError` after `timeout` seconds.
    """

    def __init__(self, *, timeout: float = 60) -> None:
        self.model = ScriptedModel()
        self.timeout = timeout
        self.url = self.token = ""
        self._ready: Future[tuple[asyncio.AbstractEventLoop, asyncio.Event, local.LocalPlatform, Catalog]] = Future()
        self._ended: Future[None] = Future()
        self._thread: threading.Thread | None = None

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *error: object) -> None:
        if self._thread and not self._ended.done() and not self._ready.exception():
            loop, stop, *_ = self._ready.result()
            loop.call_soon_threadsafe(stop.set)
            self._thread.join(self.timeout)

    def start(self, *paths: str | PathLike[str], agents: Mapping[str, Agent] | None = None) -> Self:
        """Starts the manifests in these files and folders, with the scripted `model` in place of every profile.

        `agents` maps names to `Agent` objects. Each runs in the test's own process, where the test can patch it, in
        place of the code in its manifest. An agent that has no manifest gets an empty one.
        """
        if self._thread:
            raise HiveletError(Reason.INVALID_INPUT, "This Hive has been started already. Call `start` only once.")
        for agent in (agents or {}).values():
            check(agent)
        serving = self._serve([Path(path) for path in paths], agents or {})
        self._thread = threading.Thread(target=asyncio.run, args=(self._guarded(serving),), daemon=True)
        self._thread.start()
        self._ready.result()
        return self

    async def _guarded(self, serving: Coroutine[Any, Any, None]) -> None:
        try:
            await serving
        except Exception as group:
            error = first_of(group)
            self._ended.set_exception(error)
            if not self._ready.done():
                self._ready.set_exception(error)

    async def _serve(self, paths: list[Path], agents: Mapping[str, Agent]) -> None:
        branches.prepare_loop()
        with tempfile.TemporaryDirectory(prefix="hivelet-test-") as scratch:
            async with self.model._serving():
                project = _project(paths, agents, Path(scratch), self.model.url)
                async with (
                    local.start(project, lambda line: print(line, file=sys.stderr)) as hive,
                    asyncio.TaskGroup() as group,
                ):
                    served = (each for each in project.catalogs().values() if each.names())
                    catalog, stop = await hive.catalog(next(served).namespace), asyncio.Event()
                    tasks = []
                    for name, agent in agents.items():
                        (token := Path(scratch, name)).write_text(
                            hive.tokens.for_worker(catalog.namespace, catalog.entry_pool(name))
                        )
                        link = Link(hive.url, token)
                        tasks.append(group.create_task(link.maintain()))
                        handler = await register(agent, link, await link.welcome)
                        tasks.append(group.create_task(WorkerLoop(link, with_replay_check(handler)).serve()))
                    self.url, self.token = hive.url, hive.tokens.user_token
                    self._ready.set_result((asyncio.get_running_loop(), stop, hive, catalog))
                    await stop.wait()
                    for task in tasks:
                        task.cancel()

    def _run_in_loop(self, work: Coroutine[Any, Any, T]) -> T:
        running = asyncio.run_coroutine_threadsafe(work, self._ready.result()[0])
        waited: list[Future[Any]] = [running, self._ended]
        if not wait(waited, self.timeout, FIRST_COMPLETED).done:
            running.cancel()
            raise TimeoutError(
                f"The call did not finish in {self.timeout:g} s. For a run that waits, pass `wait=False`."
            )
        if self._ended.done():
            self._ended.result()
        return running.result()

    def _service(self, pick: Callable[[Gateway], PerNamespace[T]]) -> T:
        if not self._thread:
            raise HiveletError(Reason.INVALID_INPUT, "Call `start` first.")
        _, _, hive, catalog = self._ready.result()
        return pick(hive.gateway)(catalog)

    def run(
        self,
        agent: str,
        input: Any = None,
        *,
        task: str | None = None,
        files: Mapping[str, bytes] | None = None,
        user: str = "",
        context: str = "",
        wait: bool = True,
    ) -> Result:
        """Starts a run, and returns it once it has a question, or once it and the handlers of its events have ended.

        `task` names one of the agent's tasks, and `files` maps file names to their contents. `user` is the person on
        whose behalf the run is started. Runs with the same `context` are the turns of one conversation. With
        `wait=False`, the run is returned at once.

        A run that fails raises nothing. Its failure is in the result's `error`.
        """
        runs, caller = self._service(lambda gateway: gateway.runs_in), USER.model_copy(update={"user": user})
        self._run_in_loop(
            runs.submit(
                Submission(
                    id := uuid.uuid4().hex,
                    agent,
                    caller,
                    as_input(input),
                    context,
                    files=files or {},
                    entry=task,
                    chat=bool(context),
                )
            )
        )
        return self._run_in_loop(_result(runs, id, wait))

    def wait(self, run: Result | str) -> Result:
        """Waits for a run as `run` does, and returns it. The run is given as a `Result` or as an id."""
        runs = self._service(lambda gateway: gateway.runs_in)
        return self._run_in_loop(_result(runs, run if isinstance(run, str) else run.id, True))

    def answer(self, run: Result, answer: Any) -> Result:
        """Answers a run's question, and then waits as `run` does. For an approval request, answer `yes` or `no`."""
        runs, approvals = (
            self._service(lambda gateway: gateway.runs_in),
            self._service(lambda gateway: gateway.approvals_in),
        )
        if not (questions := self._run_in_loop(runs.view(run.id)).questions):
            raise HiveletError(Reason.INVALID_INPUT, "The run has no open question to answer.")
        if not questions[0].needs:
            self._run_in_loop(approvals.reply(questions[0], as_input(answer), {}))
        elif answer in ("yes", "no"):
            self._run_in_loop(approvals.answer(questions[0].id, USER, yes=answer == "yes", owner=True))
        else:
            raise HiveletError(Reason.INVALID_INPUT, "This is an approval. Answer `yes` or `no`.")
        return self.wait(run)

    def publish(self, type: str, data: Any = None, *, subject: str | None = None) -> dict[str, str]:
        """Publishes an event, and returns the id of each handler's run by agent name. Pass an id to `wait`."""
        events, data = self._service(lambda gateway: gateway.events_in), as_json(data, "The data", Reason.INVALID_INPUT)
        return self._run_in_loop(
            events.post(Event(id=uuid.uuid4().hex, source="test", type=type, subject=subject, data=data), USER)
        )


async def _result(runs: Runs, id: str, wait: bool) -> Result:
    progress: list[str] = []
    async for updates, view in runs.follow(id, tasks=True):
        progress += [update.text for update in updates if update.kind == "progress"]
        if view.questions or not wait:
            break
    run_report = report(view)
    error = HiveletError(run_report.error.reason, run_report.error.message) if run_report.error else None
    question = view.questions[0].text if view.questions else None
    tasks = [(task.agent, task.state) for task in run_report.tasks]
    return Result(id, run_report.state, run_report.result, error, question, progress, await runs.files(view), tasks)


def _project(paths: list[Path], agents: Mapping[str, Agent], scratch: Path, model_url: str) -> Project:
    given = [each for each in (load(paths).resources if paths else []) if isinstance(each, AgentResource)]
    where = {"namespace": given[0].namespace} if given else {}
    bare = [
        {"apiVersion": f"{GROUP}/{VERSION}", "kind": "Agent", "metadata": {"name": name, **where}}
        for name in agents.keys() - {each.name for each in given}
    ]
    (added := scratch / "agents.yaml").write_text(yaml.safe_dump_all(bare))
    manifests: Manifests = load([*paths, added])
    for index, each in enumerate(manifests.resources):
        if isinstance(each, AgentResource) and each.name in agents:
            spec = each.spec.model_copy(update={"code": Code(module="test:agent"), "a2a": None})
            manifests.resources[index] = each.model_copy(update={"spec": spec})
    key = KeyRef(name="hivelet-testing", key="model")
    model = ModelSpec(name="openai/scripted", baseUrl=model_url, apiKeySecret=key)
    free = Cost(inputPerMillion=0, outputPerMillion=0)
    project = Project(
        manifests,
        model,
        {(key.name, key.key): "scripted"},
        frozenset(agents),
        free,
        replay_check=True,
        built_in_embedder=True,
    )
    project.check()
    return project
