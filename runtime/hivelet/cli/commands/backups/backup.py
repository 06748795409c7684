"""Implements `hivelet backup`."""

import json
import uuid
import zipfile
from collections.abc import Iterable
from contextlib import suppress
from datetime import UTC, datetime
from pathlib import Path

import urllib3
from pydantic import ValidationError

from hivelet import __version__, limits
from hivelet.cli.commands.backups import backup_file
from hivelet.cli.commands.backups.backup_file import KEYS_SECRET, KINDS, Index
from hivelet.cli.commands.backups.cluster import Cluster
from hivelet.cli.commands.project.packing import CODE_OF
from hivelet.cli.output.text import note, print_result
from hivelet.client.options import ConnectionOptions
from hivelet.client.remote import read
from hivelet.errors import HiveletError, Reason
from hivelet.guardian.authors import rights_needed
from hivelet.k8s.kube import Manifest
from hivelet.protocol.backups import STATES_PATH, FrameKind, framed, frames
from hivelet.protocol.credentials import signing
from hivelet.resources.kinds import registry

_NATIVE = {"secrets": "Secret", "configmaps": "ConfigMap"}


def references(resources: Iterable[Manifest]) -> set[tuple[str, str]]:
    """Returns the kind and name of each Secret and ConfigMap that the resources refer to."""
    found = set[tuple[str, str]]()
    for each in resources:
        try:
            rights = rights_needed(registry.KINDS[each["kind"]].model_validate(each))
        except ValidationError:
            name = f"{each['kind']} {each['metadata']['namespace']}/{each['metadata']['name']}"
            note(f"This version cannot read {name}. It is saved, but not the Secrets and ConfigMaps that it names.")
        else:
            found |= {(_NATIVE[right.resource], right.name) for right in rights if right.resource in _NATIVE}
    return found


def _pull_secrets(cluster: Cluster, platform: str) -> set[tuple[str, str]]:
    """Returns the chart's image pull Secrets, of which each namespace has its own copy."""
    gateway = cluster.get("Deployment", platform, "hivelet-gateway")
    named = gateway["spec"]["template"]["spec"].get("imagePullSecrets", []) if gateway else []
    return {("Secret", each["name"]) for each in named}


def _objects(cluster: Cluster, namespace: Manifest, also: set[tuple[str, str]]) -> list[Manifest]:
    name = namespace["metadata"]["name"]
    resources = [each for kind in KINDS for each in cluster.find(kind, name)]
    native = {("ConfigMap", each["metadata"]["name"]): each for each in cluster.find("ConfigMap", name, CODE_OF)}
    for kind, own in sorted((references(resources) | also) - native.keys()):
        if found := cluster.get(kind, name, own):
            native[kind, own] = found
    every = [namespace, *native.values(), *resources]
    return [each for each in every if "deletionTimestamp" not in each["metadata"]]


def _download(cluster: Cluster, namespace: str, into: zipfile.ZipFile) -> None:
    reply = cluster.gateway.call("GET", f"{STATES_PATH}/{namespace}/backup", stream=True)
    if reply.status >= 300:
        read(reply)
    try:
        with into.open(backup_file.state_of(namespace), "w", force_zip64=True) as stream:
            for kind, content in frames(reply.read):
                stream.write(framed(kind, content))
            stream.write(framed(FrameKind.END))
    except urllib3.exceptions.HTTPError as error:
        raise HiveletError(Reason.UNAVAILABLE, f"The download broke off: {error}. Try again.") from None
    finally:
        reply.close()


def _save(
    cluster: Cluster, name: str, has_state: bool, also: set[tuple[str, str]], into: zipfile.ZipFile
) -> list[Manifest] | None:
    namespace = cluster.get("Namespace", "", name)
    if namespace is None or "deletionTimestamp" in namespace["metadata"]:
        return None
    # The code is listed before the download, because a saved task may need code that a deploy removes meanwhile.
    code = cluster.find("ConfigMap", name, CODE_OF)
    if has_state:
        _download(cluster, name, into)
    # The objects are read after the state. A Run that has started by then must be saved with its task's id, or a
    # restore would start it again.
    objects = _objects(cluster, namespace, also)
    saved = {each["metadata"]["name"] for each in objects if each["kind"] == "ConfigMap"}
    objects[1:1] = [each for each in code if each["metadata"]["name"] not in saved]
    into.writestr(backup_file.objects_of(name), json.dumps(objects))
    return objects


def _with_resources(cluster: Cluster) -> set[str]:
    return {each["metadata"]["namespace"] for kind in KINDS for each in cluster.find(kind, "")}


def back_up(connection: ConnectionOptions, file: Path, as_json: bool) -> None:
    cluster, platform = Cluster.of(connection), connection.platform_namespace
    with_state = set(cluster.call_gateway("GET")["namespaces"])
    wanted = [connection.namespace] if connection.namespace else sorted(with_state | _with_resources(cluster))
    if (keys := cluster.get("Secret", platform, KEYS_SECRET)) is None:
        raise HiveletError(Reason.NOT_FOUND, f"There is no Secret `{KEYS_SECRET}`. Check that the operator runs.")
    also, saved = _pull_secrets(cluster, platform), []
    with backup_file.writing(file) as opened:
        for name in wanted:
            try:
                objects = _save(cluster, name, name in with_state, also, opened)
            except HiveletError as error:
                raise HiveletError(error.reason, f"{name}: {error.message} {file} was not written.") from None
            if objects is None and connection.namespace:
                raise HiveletError(Reason.NOT_FOUND, f"There is no namespace `{name}`, or it is being deleted.")
            if objects is not None:
                saved.append(name)
                size = 0
                with suppress(KeyError):
                    size = opened.getinfo(backup_file.state_of(name)).file_size
                facts = {"namespace": name, "objects": len(objects) - 1, "state_bytes": size}
                print_result(as_json, facts, f"{name}: {len(objects) - 1} objects, and {limits.mib(size)} of state")
        now, id = datetime.now(UTC), uuid.uuid4().hex
        index = Index(id=id, version=__version__, time=now, platform_namespace=platform, namespaces=saved)
        # A backup of one namespace omits the private keys. It may be given to that namespace's team, and the keys sign
        # for all namespaces.
        files = [signing.PUBLIC] if connection.namespace else [signing.PUBLIC, signing.PRIVATE]
        opened.writestr(backup_file.KEYS, json.dumps({name: keys["data"][name] for name in files}))
        opened.writestr(backup_file.INDEX, index.model_dump_json())
    note(f"Wrote {file}. It holds Secrets and users' data, so keep it as a secret.")
