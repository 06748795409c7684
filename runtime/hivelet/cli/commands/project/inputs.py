"""Turns flags into a project and its requests. Everything is checked before the platform starts."""

import os
import re
import uuid
from dataclasses import dataclass
from pathlib import Path

from pydantic import ValidationError

from hivelet.cli.input_files import input_files, unreadable
from hivelet.errors import HiveletError, Reason, error_summary, suggest
from hivelet.gateway.core.submissions import Submission, check_inputs
from hivelet.local.project import USER, Project
from hivelet.resources.kinds.profile import ModelSpec
from hivelet.resources.manifests import load


@dataclass(frozen=True)
class RunInput:
    namespace: str
    name: str
    submission: Submission


def _bad(message: str) -> HiveletError:
    return HiveletError(Reason.INVALID_INPUT, message)


def model_spec(name: str, base_url: str | None, **parameters: float | None) -> ModelSpec:
    try:
        return ModelSpec.model_validate({"name": name, "baseUrl": base_url, "parameters": parameters})
    except ValidationError as error:
        if error.errors()[0]["loc"] != ("baseUrl",):
            raise _bad(f"The model is wrong: {error_summary(error)}.") from None
        raise _bad("`--base-url` must be like http://HOST:PORT/v1, with no user or password in it.") from None


def project(
    paths: list[Path], model: str | None, base_url: str | None, secrets: list[str], *, serves_webhooks: bool = False
) -> Project:
    if base_url and not model:
        raise _bad("`--base-url` is the server of `--model`. Give that too.")
    stand_in = model_spec(model, base_url) if model else None
    found = Project(load(paths), stand_in, dict(map(_secret, secrets)), serves_webhooks=serves_webhooks)
    found.check()
    return found


def _secret(flag: str) -> tuple[tuple[str, str], str]:
    # Neither error quotes what follows the `=`, because the user may have put the key itself there by mistake.
    match = re.fullmatch(r"([^/=]+)/([^/=]+)=(.+)", flag)
    if not match:
        raise _bad("Write `--secret NAME/KEY=VARIABLE`, such as `--secret keys/openai=OPENAI_API_KEY`.")
    if match[3] not in os.environ:
        raise _bad(f"`--secret {match[1]}/{match[2]}=...` must end in the name of a variable that is set.")
    return (match[1], match[2]), os.environ[match[3]]


def requests(found: Project, goal: str | None, to: str | None, paths: list[Path]) -> list[RunInput]:
    files = _read_files(paths)
    if goal is not None:
        if not goal.strip():
            raise _bad("`--goal` is empty. Say what to do.")
        namespace, name = target_of(found, to)
        return [RunInput(namespace, name, Submission(uuid.uuid4().hex, name, USER, {"text": goal}, files=files))]
    runs = found.runs()
    if to:
        target = target_of(found, to)
        runs = [run for run in runs if (run.namespace, run.spec.target) == target]
    if not runs:
        raise _bad(f"There is no Run{f' for `{to}`' if to else ''} here. Pass `--goal TEXT`, or add one.")
    return [
        RunInput(run.namespace, run.name, Submission.of(uuid.uuid4().hex, USER, run.spec, found.files(run) | files))
        for run in runs
    ]


def target_of(found: Project, to: str | None) -> tuple[str, str]:
    catalogs = found.catalogs().values()
    everyone = [(catalog.namespace, name) for catalog in catalogs for name in catalog.names()]
    if to:
        fitting = [each for each in everyone if to in (each[1], "/".join(each))]
        if not fitting:
            raise _bad(f"There is no Agent or Swarm `{to}`. {suggest(to, {name for _, name in everyone})}")
    else:
        fitting = [(catalog.namespace, name) for catalog in catalogs for name in catalog.swarms] or everyone
    if len(fitting) != 1:
        names = ["/".join(each) if len(catalogs) > 1 else each[1] for each in fitting]
        raise _bad(
            f"Say whom to ask, with `--to`: {', '.join(names)}." if names else "There is no Agent or Swarm here."
        )
    return fitting[0]


def _read_files(paths: list[Path]) -> dict[str, bytes]:
    try:
        found = input_files(paths)
        check_inputs({name: file.stat().st_size for name, file in found.items()})
        return {name: file.read_bytes() for name, file in found.items()}
    except OSError as error:
        raise unreadable(error) from None
