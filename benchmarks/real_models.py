"""Runs requests through local mode, for the benchmarks that use real models."""

import socket
import sys
import tempfile
import uuid
from collections.abc import AsyncIterator, Mapping, Sequence
from contextlib import asynccontextmanager
from pathlib import Path

import yaml
from mcp.server import MCPServer

from hivelet.base import web
from hivelet.base.values import Json
from hivelet.cli.commands.project.run import follow
from hivelet.cli.output.task_tree import Display
from hivelet.gateway.core.records.runs import RunView
from hivelet.gateway.core.submissions import Submission
from hivelet.local import platform
from hivelet.local.project import USER, Project
from hivelet.resources.manifests import load
from hivelet.resources.spec.plan import PlanTask

CACHE = Path(".replies_cache")


def manifest(kind: str, name: str, **spec: Json) -> Json:
    return {"apiVersion": "hivelet.dev/v1alpha1", "kind": kind, "metadata": {"name": name}, "spec": spec}


@asynccontextmanager
async def serving_tools(server: MCPServer) -> AsyncIterator[str]:
    with socket.create_server(("127.0.0.1", 0)) as listener:
        async with web.serving(server.streamable_http_app(), listener, 0, None), server.session_manager.run():
            yield f"http://127.0.0.1:{listener.getsockname()[1]}/mcp"


@asynccontextmanager
async def started(documents: Sequence[Json]) -> AsyncIterator[platform.LocalPlatform]:
    """Starts local mode with nothing learnt."""
    with tempfile.TemporaryDirectory() as folder:
        (path := Path(folder, "all.yaml")).write_text(yaml.safe_dump_all(documents))
        async with platform.start(Project(load([path])), print) as running:
            yield running


async def finished(
    hive: platform.LocalPlatform,
    to: str,
    input: Json,
    plan: list[PlanTask] | None = None,
    files: Mapping[str, bytes] | None = None,
) -> RunView:
    """Runs a request with every approval given. If a model's server is down, the benchmark stops."""
    submission = Submission(uuid.uuid4().hex, to, USER, input, plan=plan, files=files or {})
    await (await hive.runs("default")).submit(submission)
    view = await follow(hive, "default", submission.id, Display(quiet=True), yes=True)
    for task in view.tasks:
        if task.reason == "ModelError":
            sys.exit(f"{task.why} Run the same command again to resume.")
    return view


def table_row(*cells: object) -> str:
    return f"| {' | '.join(map(str, cells))} |"
