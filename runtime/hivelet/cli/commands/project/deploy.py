"""Implements `hivelet deploy`."""

import time
from contextlib import suppress
from functools import cache
from pathlib import Path

import typer

from hivelet.base.yaml.documents import BadManifests
from hivelet.base.yaml.text import yaml_text
from hivelet.cli.commands.project.packing import OWNER_LABELS, packed
from hivelet.cli.exit_codes import Exit
from hivelet.cli.output.text import note, print_result
from hivelet.client.api_server import api_server
from hivelet.client.options import ConnectionOptions
from hivelet.client.query import query_of
from hivelet.client.remote import Send, read
from hivelet.errors import HiveletError, Reason
from hivelet.guardian.authors import rights_needed, secret_keys
from hivelet.k8s.kube import Manifest, path_to
from hivelet.local.project import Project
from hivelet.resources.kinds.registry import KINDS
from hivelet.resources.manifests import load

_AWAITED = ("GuardianPolicy", "CapabilityProfile", "ToolServer", "Agent", "Swarm")
_STUCK_REASONS = (
    *("InvalidCode", "Crashed", "OOMKilled", "ImagePullBackOff", "SecretMissing", "NoModel"),
    *("InstallFailed", "ServerFailed", "InvalidDocument", "ZombieRefused", "Denied", "PriceUnknown"),
)
_SLOW_REASONS = ("FailedCreate", "QuotaExceeded", "Unschedulable")
"""The problems that a cluster may solve by itself. They are printed at once, and the wait goes on."""
_GRACE_SECONDS = 10


def _named(found: Manifest) -> str:
    return f"{found['kind']} {found['metadata']['namespace']}/{found['metadata']['name']}"


def _path(found: Manifest) -> str:
    return path_to(found["kind"], found["metadata"]["namespace"], found["metadata"]["name"])


def _apply(api: Send, given: Manifest, *, dry: bool = False) -> Manifest:
    query = query_of(
        fieldManager="hivelet-deploy", force="true", fieldValidation="Strict", dryRun="All" if dry else None
    )
    reply = api("PATCH", _path(given) + query, {"Content-Type": "application/apply-patch+yaml"}, given)
    try:
        return dict(read(reply))
    except HiveletError as error:
        message = error.message
        if reply.status == 404:
            absent = "namespaces" in message
            message = (
                f"{message}. Create it, or pass `--namespace`."
                if absent
                else "Hivelet is not installed in this cluster. Install the chart."
            )
        elif given["kind"] == "Run" and "immutable" in message:
            message = "A Run of this name exists with another spec. Delete it, or rename this one."
        raise HiveletError(error.reason, f"{_named(given)}: {message}") from None


def readiness(found: Manifest) -> tuple[bool, str, str]:
    """Returns whether a resource is ready, with the reason and the message. A suspended resource counts as ready."""
    for each in found.get("status", {}).get("conditions", []):
        if each["type"] == "Ready" and each.get("observedGeneration") == found["metadata"]["generation"]:
            return each["status"] == "True" or each["reason"] == "Suspended", each["reason"], each.get("message", "")
    return False, "Progressing", "The operator has not seen it yet."


def _old_tasks(api: Send, agent: Manifest) -> int:
    return int(read(api("GET", _path(agent), {}, None)).get("status", {}).get("oldTasks", 0))


def _await(api: Send, applied: list[Manifest], seconds: int) -> dict[str, tuple[bool, str, str]]:
    """Waits until all resources are ready, the time is up, or one has stayed in a state that a person must fix."""
    states, waiting = dict[str, tuple[bool, str, str]](), [each for each in applied if each["kind"] in _AWAITED]
    deadline, stuck_since, said = time.monotonic() + seconds, None, set[tuple[str, str]]()
    while waiting:
        states |= {_named(each): readiness(read(api("GET", _path(each), {}, None))) for each in waiting}
        waiting = [each for each in waiting if not states[_named(each)][0]]
        for name, (_, reason, message) in states.items():
            if reason in _SLOW_REASONS and (name, reason) not in said:
                said.add((name, reason))
                note(f"{name}: {reason}. {message}")
        stuck = any(states[_named(each)][1] in _STUCK_REASONS for each in waiting)
        # The status may still show an old pod's fault for a moment.
        stuck_since = (stuck_since or time.monotonic()) if stuck else None
        if time.monotonic() > min(deadline, (stuck_since or deadline) + _GRACE_SECONDS):
            break
        time.sleep(0.5 if waiting else 0)
    return states


def _prune_code(api: Send, found: Manifest, ready: bool) -> None:
    """Makes a resource own the ConfigMaps of its code and skills, and deletes the old ones once it is ready.

    The gateway keeps the files that unfinished tasks need.
    """
    metadata, spec, kind = found["metadata"], found["spec"], found["kind"]
    used = {each.get("configMap") for each in (spec, spec.get("code", {}), *spec.get("skills", []))}
    owner = {"apiVersion": found["apiVersion"], "kind": kind, "name": metadata["name"], "uid": metadata["uid"]}
    query = query_of(labelSelector=f"{OWNER_LABELS[kind]}={metadata['name']}")
    for each in read(api("GET", path_to("ConfigMap", metadata["namespace"]) + query, {}, None))["items"]:
        path = _path({"kind": "ConfigMap", **each})
        if ready and each["metadata"]["name"] not in used:
            read(api("DELETE", path, {}, None))
        elif each["metadata"].get("ownerReferences") != [owner]:
            merge = {"Content-Type": "application/merge-patch+json"}
            read(api("PATCH", path, merge, {"metadata": {"ownerReferences": [owner]}}))


def _name_secrets(documents: list[Manifest], api: Send | None) -> None:
    """Names each Secret that the manifests need and do not bring, unless the cluster shows that it is complete."""
    needed: dict[tuple[str, str], set[str]] = {}
    for each in (each for each in documents if each["kind"] in KINDS):
        resource, namespace = KINDS[each["kind"]].model_validate(each), each["metadata"].get("namespace", "")
        for right in (right for right in rights_needed(resource) if right.resource == "secrets"):
            keys = needed.setdefault((namespace, right.name), set())
            keys.update(ref.key for ref in secret_keys(resource) if ref.name == right.name)
    # A dry run prints no Secret, so even those among the manifests must be created.
    for own in (each["metadata"] for each in documents if each["kind"] == "Secret" and api):
        needed.pop((own.get("namespace", ""), own["name"]), None)
    for (namespace, name), keys in sorted(needed.items()):
        reply = api("GET", path_to("Secret", namespace, name), {}, None) if api else None
        if reply and reply.status == 200:
            if lacking := sorted(keys - read(reply).get("data", {}).keys()):
                note(f"The Secret `{name}` must have the key {' and the key '.join(map('`{}`'.format, lacking))}.")
            continue
        flags = [
            *([f"--namespace {namespace}"] if namespace else []),
            *(f"--from-literal={key}=..." for key in sorted(keys)),
        ]
        state = "does not exist yet" if reply and reply.status == 404 else "must exist"
        command = f": kubectl create secret generic {name} {' '.join(flags)}" if keys else "."
        note(f"The Secret `{name}` {state}{command}")


def _print(documents: list[Manifest], as_json: bool) -> None:
    if secrets := [each["metadata"]["name"] for each in documents if each["kind"] == "Secret"]:
        note(f"The Secrets {', '.join(secrets)} are left out, so that their values are not printed.")
    for each in (each for each in documents if each["kind"] != "Secret"):
        if as_json:
            print_result(as_json, each, "")
        else:
            typer.echo(f"---\n{yaml_text(each)}".encode(), nl=False)


def deploy_project(
    paths: list[Path], connection: ConnectionOptions, include: list[str], dry_run: bool, seconds: int, as_json: bool
) -> Exit:
    manifests = load(paths)
    if wrong := Project(manifests).problems()[0]:
        raise BadManifests(*wrong)
    documents = packed(manifests, include, cache(note))
    api, namespace = (None, connection.namespace) if dry_run else api_server(connection)
    for metadata in (each["metadata"] for each in documents if namespace):
        if metadata.setdefault("namespace", namespace) != namespace and connection.namespace:
            message = f"`{metadata['name']}` names the namespace `{metadata['namespace']}`. Leave out `--namespace`."
            raise HiveletError(Reason.INVALID_INPUT, message)
    _name_secrets(documents, api)
    if api is None:
        _print(documents, as_json)
        return Exit.DONE
    # The dry run comes first, so that a refused manifest leaves nothing half applied.
    for each in documents:
        _apply(api, each, dry=True)
    applied = [_apply(api, each) for each in documents]
    if seconds and not as_json:
        note("Applied. Waiting until all is ready.")
    states = _await(api, applied, seconds) if seconds else {}
    for each in applied:
        ready, reason, message = states.get(_named(each), (None, "Applied", ""))
        if each["kind"] in OWNER_LABELS:
            # A user who may deploy does not necessarily have the rights for this.
            with suppress(HiveletError):
                _prune_code(api, each, bool(ready))
        facts = {"kind": each["kind"], **{key: each["metadata"][key] for key in ("namespace", "name")}}
        line = f"{reason}. {message}" if ready is False else reason
        if each["kind"] == "Agent" and ready is not None:
            facts["old_tasks"] = count = _old_tasks(api, each)
            tasks = "1 task" if count == 1 else f"{count} tasks"
            if count and ready:
                line += f". {tasks} began on older code. A task switches to the new code if that can replay it."
        print_result(
            as_json, {**facts, "ready": ready, "reason": reason, "message": message}, f"{_named(each)}: {line}"
        )
    return Exit.DONE if all(state[0] for state in states.values()) else Exit.FAILED
