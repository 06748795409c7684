"""Implements `hivelet serve worker`, which connects to the gateway and serves the worker pool that its token names."""

import asyncio
import logging
import os
import sys
from collections.abc import Callable, Coroutine
from contextlib import suppress
from importlib import import_module
from typing import Any

from hivelet.base.process import stop_requested
from hivelet.errors import HiveletError
from hivelet.protocol.worker.link import OutcomeReply, Welcome
from hivelet.protocol.worker.requests import ReportLoadError
from hivelet.protocol.worker.settings import EXIT_BAD_CODE, WorkerSettings
from hivelet.resources.pools import Role, WorkerPool
from hivelet.sdk import default_task
from hivelet.sdk.dispatch import register
from hivelet.sdk.loading import load, loaded_digest
from hivelet.sdk.runtime import branches, log_capture, redaction
from hivelet.sdk.runtime.attempt import Handler
from hivelet.sdk.runtime.connection import Link
from hivelet.sdk.runtime.failures import describe
from hivelet.sdk.runtime.replay_check import with_replay_check
from hivelet.sdk.runtime.worker import WorkerLoop

log = logging.getLogger(__name__)
_REPORT_SECONDS = 2


class WorkerProcess:
    """Connects to the gateway, loads the code of the role that its token names, and runs that role's tasks."""

    def __init__(self, settings: WorkerSettings, *, watchdog: bool = True) -> None:
        """The watchdog uses signals, so a worker outside the main thread must do without it."""
        self._settings, self._has_watchdog = settings, watchdog
        code = {"code": settings.code_version, "old": settings.old_version}
        self._link = Link(settings.gateway_url, settings.token_file, settings.gateway_ca, **code)
        self._watching: asyncio.Task[None] | None = None
        self._worker: WorkerLoop | None = None
        self._close: Callable[[], None] | None = None
        self._loaded = False

    async def _load(self, welcome: Welcome) -> Handler:
        try:
            # The code is loaded in a thread, because it may run an event loop of its own while it is imported.
            agent = await asyncio.to_thread(load, welcome, self._settings.code_dir, old=self._settings.old_version)
            return await register(agent, self._link, welcome)
        except HiveletError as error:
            with suppress(HiveletError, TimeoutError):
                async with asyncio.timeout(_REPORT_SECONDS):
                    await self._link.request(ReportLoadError(error=describe(error)), OutcomeReply)
            raise

    async def _serve_pool(self) -> None:
        welcome = await self._link.welcome
        redaction.hide(welcome.secrets)
        role = WorkerPool.parse(welcome.pool).role
        work: Coroutine[Any, Any, None]
        if role is Role.BUILDER:
            work = import_module("hivelet.swarm.builder.loop").serve(self._link, self._settings)
        else:
            if has_code := role is Role.AGENT and bool(welcome.inline is not None or welcome.module):
                handler = await self._load(welcome)
                handler = with_replay_check(handler) if self._settings.replay_check else handler
            elif role is Role.AGENT:
                handler = default_task.handle
            elif welcome.is_sandbox:
                sandbox = import_module("hivelet.swarm.sandbox.calls").SandboxCalls()
                handler, self._close = sandbox.handle, sandbox.close
            else:
                handler = import_module(f"hivelet.swarm.{role}").handle
            self._worker = WorkerLoop(self._link, handler, self._settings.work_dir, loaded_digest(welcome))
            if has_code and self._has_watchdog:
                watchdog = import_module("hivelet.sdk.runtime.watchdog").Watchdog(self._link, self._worker)
                self._watching = asyncio.create_task(watchdog.serve())
            is_zombie = role is Role.ZOMBIE
            work = self._worker.serve_in_turn(once=not welcome.is_sandbox) if is_zombie else self._worker.serve()
        self._loaded = True
        log.info("Serving as %s", welcome.pool)
        await work

    def _metrics(self) -> bytes:
        from prometheus_client import CollectorRegistry, Gauge, ProcessCollector, generate_latest

        ProcessCollector(registry=(registry := CollectorRegistry()))
        Gauge("hivelet_worker_linked", "Whether it has a gateway.", registry=registry).set(self._link.connected)
        tasks = Gauge("hivelet_worker_tasks", "The tasks that it holds.", ["state"], registry=registry)
        for state in ("running", "waiting"):
            tasks.labels(state).set(self._worker.count(waiting=state == "waiting") if self._worker else 0)
        return generate_latest(registry)

    async def _health(self, reader: asyncio.StreamReader, writer: asyncio.StreamWriter) -> None:
        # The worker is live while its event loop answers, and ready while it can take a task.
        request = await reader.read(4096)
        body = self._metrics() if request.startswith(b"GET /metrics") else b""
        is_ok = body or request.startswith(b"GET /healthz") or (self._loaded and self._link.connected)
        head = b"HTTP/1.1 %s\r\nContent-Type: text/plain; version=0.0.4\r\nContent-Length: %d\r\nConnection: close"
        writer.write(head % (b"200 OK" if is_ok else b"503 Service Unavailable", len(body)) + b"\r\n\r\n" + body)
        writer.close()

    async def run(self, stop: asyncio.Event) -> int:
        """Serves until `stop` is set or the gateway has no more use for this worker, and returns the exit status."""
        try:
            return await self._run(stop)
        finally:
            if self._close:
                self._close()

    async def _run(self, stop: asyncio.Event) -> int:
        branches.prepare_loop()
        if port := self._settings.health_port:
            await asyncio.start_server(self._health, port=port)
        serving = asyncio.create_task(self._serve_pool())
        others = [asyncio.create_task(self._link.maintain()), asyncio.create_task(stop.wait())]
        done, _ = await asyncio.wait([serving, *others], return_when=asyncio.FIRST_COMPLETED)
        try:
            for task in done:
                task.result()
        except HiveletError as error:
            print(f"{self._link.welcome.result().pool} cannot start. {error}", file=sys.stderr)
            return EXIT_BAD_CODE
        serving.cancel()
        if self._worker and others[1].done():
            await self._worker.drain()
        return 0


def serve() -> None:
    async def main() -> None:
        status = await WorkerProcess(settings).run(stop_requested())
        # A normal exit would wait for the threads of abandoned steps.
        sys.stdout.flush()
        os._exit(status)

    try:
        settings = WorkerSettings.from_environment()
    except ValueError:
        sys.exit("A worker needs HIVELET_GATEWAY_URL and HIVELET_TOKEN_FILE. The operator or `hivelet dev` starts it.")
    log_capture.capture(json_logs=settings.json_logs)
    asyncio.run(main())
