"""Runs the `command` of each ToolServer in local mode, behind the same bridge as in a cluster."""

import asyncio
import os
import sys
import tempfile
from collections.abc import Callable
from dataclasses import dataclass, field
from functools import partial
from pathlib import Path

from hivelet.base import children
from hivelet.base.values import digest
from hivelet.errors import HiveletError, Reason
from hivelet.local.output import echoed, wait_for
from hivelet.local.packages import environment_for, index_variables
from hivelet.local.project import Project
from hivelet.protocol.services import SERVICE_VARIABLE, BridgeSettings
from hivelet.resources.kinds.tool_server import ToolServerResource
from hivelet.resources.project.files import content_marks

_RETRY_SECONDS, _POLL_SECONDS = 30, 0.02
_CODE_SUFFIXES = (".py", ".js", ".mjs", ".cjs", ".ts", ".sh")
# uvx and npx need these to find their registries and their caches.
_INHERITED = ("uv_", "npm_config_", "xdg_", "http_proxy", "https_proxy", "no_proxy", "node_extra_ca_certs")


@dataclass
class _RunningCommand:
    loaded: str
    """A digest of all that the process reads at its start."""
    stop: asyncio.Event = field(default_factory=asyncio.Event)
    started: asyncio.Event = field(default_factory=asyncio.Event)
    address: str | HiveletError = ""


class LocalToolServers:
    def __init__(self, url: str, scratch: Path, echo: Callable[[str], None], *, keeps_trying: bool) -> None:
        """Without `keeps_trying`, a command that does not start raises its error in the task group."""
        self._url, self._scratch, self._echo, self._keeps_trying = url, scratch, echo, keeps_trying
        self._commands: dict[tuple[str, str], _RunningCommand] = {}
        self._is_current = asyncio.Event()

    def outdate(self) -> None:
        """Makes calls wait for the next `switch`."""
        self._is_current.clear()

    async def address(self, namespace: str, name: str) -> str:
        """Waits until a ToolServer's command has started, and returns its bridge's URL."""
        while True:
            await self._is_current.wait()
            if (command := self._commands.get((namespace, name))) is None:
                raise HiveletError(Reason.TOOL_ERROR, f"There is no ToolServer `{name}` any more.")
            await command.started.wait()
            if not command.stop.is_set():
                break
        if isinstance(command.address, HiveletError):
            raise command.address
        return command.address

    async def switch(self, project: Project, group: asyncio.TaskGroup) -> None:
        """Starts the project's commands, and replaces those whose spec, variables or files have changed."""
        wanted = {(each.namespace, each.name): each for each in project.tool_servers() if each.spec.command}
        loaded = {key: await asyncio.to_thread(_loaded, project, server) for key, server in wanted.items()}
        for key in [key for key, each in self._commands.items() if loaded.get(key) != each.loaded]:
            (command := self._commands.pop(key)).stop.set()
            command.started.set()
        for key in wanted.keys() - self._commands.keys():
            self._commands[key] = _RunningCommand(loaded[key])
            group.create_task(self._keep_running(project, wanted[key], self._commands[key]))
        self._is_current.set()

    async def _variables(self, project: Project, server: ToolServerResource, folder: Path) -> dict[str, str]:
        paths = {
            "files": project.code_folder(server, folder),
            "port_file": folder / "port",
            "failure_file": folder / "failure",
        }
        if packages := server.spec.packages:
            logins = partial(project.index_logins, server.namespace, packages)
            installed = await environment_for(packages, logins, partial(self._say, server))
            paths |= {"environment": installed} if installed else {}
        settings = BridgeSettings.of(server, self._url).model_copy(update=paths)
        inherited = {name: value for name, value in os.environ.items() if name.lower().startswith(_INHERITED)}
        own = {each.name: project.variable(server.namespace, each) for each in server.spec.env}
        return {**index_variables(), **inherited, **own, SERVICE_VARIABLE: settings.model_dump_json()}

    def _say(self, server: ToolServerResource, line: str) -> None:
        self._echo(f"[{server.name}] {line}")

    async def _run(self, project: Project, server: ToolServerResource, command: _RunningCommand) -> None:
        """Runs the bridge until it exits, and raises a `HiveletError` if it never got as far as serving."""
        folder = Path(tempfile.mkdtemp(prefix="tools-", dir=self._scratch))
        program, port, failure = (
            [sys.executable, "-u", "-P", "-m", "hivelet", "serve", "bridge"],
            folder / "port",
            folder / "failure",
        )
        start = partial(children.start, program, folder, await self._variables(project, server, folder))
        async with echoed(start, self._echo, f"[{server.name}] ", command.stop) as child:
            while not (child.exited.done() or port.exists()):
                await asyncio.wait([child.exited], timeout=_POLL_SECONDS)
            if port.exists():
                command.address = f"http://127.0.0.1:{port.read_text()}"
                command.started.set()
            status = await asyncio.shield(child.exited)
        if not (port.exists() or command.stop.is_set()):
            why = failure.read_text("utf-8") if failure.exists() else f"Its bridge exited with status {status}."
            raise HiveletError(Reason.SERVER_FAILED, why)

    async def _keep_running(self, project: Project, server: ToolServerResource, command: _RunningCommand) -> None:
        while not command.stop.is_set():
            command.started.clear()
            try:
                await self._run(project, server, command)
            except HiveletError as error:
                message = f"The ToolServer `{server.name}` does not start. {error.message}"
                if not self._keeps_trying:
                    problem = project.manifests.document(server).problem(("spec", "command"), message)
                    raise HiveletError(error.reason, str(problem)) from None
                command.address = HiveletError(Reason.SERVER_FAILED, message)
                command.started.set()
                await wait_for(command.stop, _RETRY_SECONDS)


def _loaded(project: Project, server: ToolServerResource) -> str:
    spec = server.spec
    stored = project.manifests.config_maps.get((server.namespace, spec.config_map or ""))
    shipped = project.manifests.shipped_with(server)
    # A restart ends every session, so the data that a server may write itself does not count.
    code = {name: file for name, file in (shipped.found if shipped else {}).items() if name.endswith(_CODE_SUFFIXES)}
    values = [project.variable(server.namespace, each) for each in spec.env]
    return digest(spec.plain(), values, repr(stored and stored.content()), content_marks(code))
