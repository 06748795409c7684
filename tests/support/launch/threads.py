"""Runs workers as threads of the test's process, which saves each of them the start of an interpreter.

Such a worker is the real one, with its own event loop and its own link to the gateway. It lacks only what belongs to a
whole process: signals, the watchdog, captured output and its own environment. A test that needs one of those, or that
kills a worker, has the marker `processes`.
"""

import asyncio
import threading
from concurrent.futures import Future
from contextlib import suppress
from importlib import import_module

from hivelet.protocol.worker.settings import WorkerSettings
from hivelet.swarm.main import WorkerProcess
from tests.support.launch import forks

# Pytest parses Hivelet's modules as they are imported, and Python 3.11 cannot parse in two threads at once.
for role in ("sandbox.calls", "builder.loop", "builder.processes", "orchestrator", "planner", "zombie"):
    import_module(f"hivelet.swarm.{role}")
for module in ("sdk.llm.invocation", "sdk.llm.completion", "documents.child"):
    import_module(f"hivelet.{module}")


class ThreadedWorker:
    """Has the interface of `children.Child`."""

    def __init__(self, settings):
        self._loop, self._stop, ended = asyncio.new_event_loop(), asyncio.Event(), Future()
        self._task = self._loop.create_task(self._serve(settings))
        self.exited = asyncio.wrap_future(ended)
        threading.Thread(target=self._run, args=(ended,), daemon=True).start()

    async def _serve(self, settings):
        return await WorkerProcess(settings, watchdog=False).run(self._stop)

    def _run(self, ended):
        try:
            ended.set_result(self._loop.run_until_complete(self._task))
        except asyncio.CancelledError:
            ended.set_result(-9)
        except Exception as error:
            ended.set_exception(error)
        finally:
            for task in (left := asyncio.all_tasks(self._loop)):
                task.cancel()
            if left:
                self._loop.run_until_complete(asyncio.wait(left, timeout=1))
            self._loop.close()

    def _call(self, function):
        # The loop is closed once the worker has ended.
        with suppress(RuntimeError):
            self._loop.call_soon_threadsafe(function)

    @property
    def pid(self):
        raise AssertionError("This worker is a thread. Mark the test with `@pytest.mark.processes`.")

    @property
    def status(self):
        return self.exited.result() if self.exited.done() else None

    def terminate(self):
        self._call(self._stop.set)

    async def kill(self):
        self._call(self._task.cancel)
        await asyncio.shield(self.exited)


async def start_worker(folder, variables, output=None):
    """Replaces `children.start_worker`. An agent with variables or modules of its own still gets a process."""
    settings = WorkerSettings.from_environment(variables)
    if settings.code_dir or variables.keys() - {*settings.environment(), "HOME", "MARKS"}:
        return await forks.start_worker(folder, variables, output)
    return ThreadedWorker(settings.model_copy(update={"work_dir": settings.work_dir or folder}))
