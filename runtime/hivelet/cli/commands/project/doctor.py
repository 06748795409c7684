"""Implements `hivelet doctor`, which finds problems in a set-up and says how to fix them."""

import asyncio
import os
import socket
from collections.abc import Iterator
from contextlib import suppress
from datetime import date, timedelta
from pathlib import Path
from typing import Literal
from urllib.parse import urlsplit

from pydantic import ValidationError
from redis import RedisError

from hivelet import __version__
from hivelet.base.yaml.documents import BadManifests
from hivelet.cli.commands.project.deploy import readiness
from hivelet.cli.connection import connect
from hivelet.cli.exit_codes import Exit
from hivelet.cli.output.text import print_result
from hivelet.client.api_server import api_server
from hivelet.client.dev import running_dev
from hivelet.client.options import ConnectionOptions
from hivelet.client.query import query_of
from hivelet.client.remote import Remote, Send, read
from hivelet.errors import HiveletError
from hivelet.gateway.core.engine import Engine, EngineConfig
from hivelet.gateway.features.models.litellm_client import has_provider, missing_variables
from hivelet.gateway.features.models.prices import Price, bundled_table, retirement
from hivelet.gateway.storage.checks import StoreProblem
from hivelet.gateway.storage.database import OUTAGES
from hivelet.k8s.kube import Manifest, path_to
from hivelet.local.project import Project
from hivelet.local.redis import accepted_losses, installed_server
from hivelet.protocol.api import AgentReport, Overview
from hivelet.resources.kinds.profile import ModelSpec, ProfileResource
from hivelet.resources.manifests import NO_MANIFESTS, load

Finding = tuple[Literal["ok", "note", "FAIL"], str, str]
_SECONDS = 3
_LISTED_PROVIDERS = ("openai/", "anthropic/", "gemini/")
_RETIREMENT_WARNING = timedelta(days=90)


def _store(problems: list[StoreProblem]) -> list[Finding]:
    found: list[Finding] = [("FAIL" if each.fatal else "note", "redis", each.message) for each in problems]
    return found or [("ok", "redis", "It can hold the state, and is set to keep it.")]


async def _external_redis(url: str) -> list[StoreProblem]:
    engine = Engine(EngineConfig(url, accepted_losses=accepted_losses(keeps_state=True)))
    try:
        return await engine.health.problems()
    finally:
        await engine.database.close()


def _redis() -> list[Finding]:
    if not (url := os.environ.get("HIVELET_REDIS_URL")):
        program = installed_server()
        return [
            ("ok", "redis", program) if program else ("note", "redis", "The first run fetches one, from conda-forge.")
        ]
    try:
        return _store(asyncio.run(_external_redis(url)))
    except HiveletError as error:
        return [("FAIL", "redis", error.message)]
    except (RedisError, ValueError, *OUTAGES) as error:
        return [("FAIL", "redis", f"HIVELET_REDIS_URL does not answer ({type(error).__name__}). Fix it, or unset it.")]


def _model(project: Project, profile: ProfileResource) -> Finding:
    model, title = profile.spec.model, f"model {profile.name}"
    if not has_provider(model.name):
        fix = "Start it with one that LiteLLM knows, such as `openai/` for any server of OpenAI's protocol."
        return "FAIL", title, f"The name `{model.name}` has no provider. {fix}"
    if model.base_url:
        url = urlsplit(model.base_url)
        try:
            socket.create_connection(
                (url.hostname, url.port or (443 if url.scheme == "https" else 80)), _SECONDS
            ).close()
        except (OSError, ValueError):
            return "FAIL", title, f"{model.base_url} does not answer from here. Start its server, or fix `baseUrl`."
    variables = missing_variables(model.name)
    try:
        if [project.secret(profile.namespace, ref) for ref in model.secrets().values()] or model.base_url:
            variables = []
    except HiveletError as error:
        if variables:
            return "FAIL", title, error.message
    if variables:
        return "FAIL", title, f"It has no key. Set {' and '.join(variables)}, or give it an `apiKeySecret`."
    return "ok", title, "Its server answers." if model.base_url else "It has a key. No call was made."


def retiring(profile: str, model: ModelSpec, today: date) -> Iterator[Finding]:
    """Yields a note if the model is retired, will be retired soon, or is missing from LiteLLM's list."""
    name = model.listed_name
    if not model.base_url and name.startswith(_LISTED_PROVIDERS) and not Price.listed(bundled_table(), name):
        # LiteLLM's list drops a model some time after its retirement.
        yield "note", f"model {profile}", f"LiteLLM does not list `{name}`. It is retired, misspelt or very new."
    if (found := retirement(bundled_table(), name)) and found[0] - today <= _RETIREMENT_WARNING:
        ends, successor = found
        fix = f"Its provider names `{successor}` as its successor." if successor else "Move to a newer model."
        yield "note", f"model {profile}", f"`{name}` {'was' if ends <= today else 'will be'} retired on {ends}. {fix}"


def _manifests(paths: list[Path], local: bool) -> Iterator[Finding]:
    try:
        project = Project(load(paths))
        wrong, absent = project.problems()
    except BadManifests as error:
        yield from (
            ("note" if each.message == NO_MANIFESTS else "FAIL", "manifests", str(each)) for each in error.problems
        )
        return
    yield from (("FAIL", "manifests", str(each)) for each in wrong)
    yield from (("note", "manifests", f"{each} (The cluster may have it.)") for each in absent)
    if not wrong:
        yield "ok", "manifests", f"{len(project.manifests.resources)} are valid."
    for profile in (each for each in project.manifests.resources if isinstance(each, ProfileResource)):
        yield from retiring(profile.name, profile.spec.model, date.today())
        if local:
            yield _model(project, profile)


def _gateway(title: str, remote: Remote) -> Iterator[Finding]:
    found = Overview.model_validate(remote.request("GET", ""))
    callable = sum(each.callable for each in found.members)
    yield "ok", title, f"You are {found.user}, and may call {callable} in `{remote.namespace}`."
    if found.version != __version__:
        yield "note", title, f"Its version is {found.version}, and this one's is {__version__}."
    for each in map(AgentReport.model_validate, remote.request("GET", "/agents") if remote.dev else ()):
        problems = " ".join(problem.message for problem in each.problems)
        if each.state in ("failing", "no worker"):
            yield "FAIL", each.name, f"{problems or 'It has no worker.'} See `hivelet dev --logs`."


def _in_cluster(manifest: Manifest) -> Iterator[Finding]:
    with suppress(ValidationError):
        yield from retiring(
            manifest["metadata"]["name"], ModelSpec.model_validate(manifest["spec"]["model"]), date.today()
        )


def _stopped_gateways(api: Send, platform: str) -> Iterator[Finding]:
    """Yields the last log line of each gateway that fails to start, if the user may see the gateways' pods."""
    query, last_lines = (
        query_of(labelSelector="app.kubernetes.io/name=hivelet,app.kubernetes.io/component=gateway"),
        set(),
    )
    with suppress(HiveletError):
        for pod in read(api("GET", path_to("Pod", platform) + query, {}, None))["items"]:
            for each in (each for each in pod["status"].get("containerStatuses", []) if not each["ready"]):
                ended = each["state"].get("terminated") or each["lastState"].get("terminated") or {}
                last_lines.update(ended.get("message", "").strip().splitlines()[-1:])
    yield from (("FAIL", "gateway", each) for each in sorted(last_lines))


def _cluster(connection: ConnectionOptions, asked_for: bool) -> Iterator[Finding]:
    try:
        api, namespace = api_server(connection)
        yield from _stopped_gateways(api, connection.platform_namespace)
        yield from _gateway("cluster", remote := connect(connection, cluster=True))
        yield from _store([StoreProblem(**each) for each in remote.request("GET", "/store")])
        for kind in ("Agent", "Swarm", "ToolServer", "CapabilityProfile", "GuardianPolicy"):
            for each in read(api("GET", path_to(kind, namespace), {}, None))["items"]:
                ready, reason, message = readiness(each)
                if not ready:
                    yield "FAIL", f"{kind} {each['metadata']['name']}", f"{reason}: {message}"
                if kind == "CapabilityProfile":
                    yield from _in_cluster(each)
    except HiveletError as error:
        yield "FAIL" if asked_for else "note", "cluster", error.message


def _findings(paths: list[Path], connection: ConnectionOptions) -> Iterator[Finding]:
    cluster = bool(connection.context or connection.kubeconfig)
    yield from _manifests(paths, not cluster and connection.url is None)
    if connection.url is not None:
        yield from _gateway("gateway", remote := connect(connection))
        yield from _store([StoreProblem(**each) for each in remote.request("GET", "/store")])
        return
    if not cluster:
        yield from _redis()
        if running_dev():
            yield from _gateway("dev", connect(connection))
            return
        yield "note", "dev", "None runs here. `hivelet dev --detach` starts one."
    yield from _cluster(connection, cluster)


def examine(paths: list[Path], connection: ConnectionOptions, as_json: bool) -> Exit:
    status = Exit.DONE
    for level, check, message in _findings(paths, connection):
        print_result(
            as_json, {"level": level.lower(), "check": check, "message": message}, f"{level:4}  {check}: {message}"
        )
        status = Exit.FAILED if level == "FAIL" else status
    return status
