"""Implements `hivelet restore`."""

import copy
import time
from base64 import b64decode, b64encode
from contextlib import suppress
from dataclasses import dataclass, field
from pathlib import Path

from hivelet.cli.commands.backups import backup_file
from hivelet.cli.commands.backups.archives import replaced_note
from hivelet.cli.commands.backups.backup_file import KEYS_SECRET, Backup
from hivelet.cli.commands.backups.cluster import Cluster
from hivelet.cli.commands.project.deploy import readiness
from hivelet.cli.commands.project.packing import CODE_OF
from hivelet.cli.exit_codes import Exit
from hivelet.cli.output.text import note, print_result
from hivelet.client.options import ConnectionOptions
from hivelet.client.remote import read
from hivelet.errors import HiveletError, Reason, suggest
from hivelet.k8s.kube import Manifest, path_to
from hivelet.protocol.backups import FrameKind, Restore, RestoreResult
from hivelet.protocol.credentials import signing
from hivelet.resources.base import GROUP

_SCHEDULE = f"{GROUP}/schedule"
_MERGE = {"Content-Type": "application/merge-patch+json"}
_CONTENT = ("spec", "data", "binaryData")
_GATEWAYS = "app.kubernetes.io/name=hivelet,app.kubernetes.io/component=gateway"


def fresh(saved: Manifest, namespace: str) -> Manifest:
    """Returns a saved object without the metadata of its earlier life, ready to be created again.

    Owner references are dropped too, because Kubernetes would delete an object whose owner's UID is gone.
    """
    new = copy.deepcopy(saved)
    new["metadata"] = {key: new["metadata"][key] for key in new["metadata"].keys() & {"name", "labels", "annotations"}}
    if new["kind"] != "Namespace":
        new["metadata"]["namespace"] = namespace
    # A Run keeps its status. The guardian reads it, so that the Run follows its old task and starts no new one.
    if new["kind"] != "Run":
        new.pop("status", None)
    if new["kind"] == "Namespace":
        new.pop("spec", None)
    return new


def _path(found: Manifest) -> str:
    return path_to(found["kind"], found["metadata"].get("namespace", ""), found["metadata"]["name"])


def _owner(found: Manifest) -> Manifest:
    return {key: found[key] for key in ("apiVersion", "kind")} | {
        key: found["metadata"][key] for key in ("name", "uid")
    }


def _has_ended(run: Manifest) -> bool:
    conditions = run.get("status", {}).get("conditions", [])
    return any(each["type"] == "Succeeded" and each["status"] != "Unknown" for each in conditions)


@dataclass
class _NamespaceRestore:
    """Restores one namespace."""

    cluster: Cluster
    backup: Backup
    name: str
    replace: bool
    problems: list[str] = field(default_factory=list)
    written: int = 0
    live: dict[str, Manifest] = field(default_factory=dict)
    """Each restored object as the cluster has it, by the UID that it had in the backup."""

    def _write(self, method: str, path: str, body: Manifest, **headers: str) -> Manifest:
        return dict(read(self.cluster.api(method, path, headers, body)))

    def create_namespace(self, saved: Manifest) -> None:
        if self.cluster.get("Namespace", "", self.name) is None:
            self._write("POST", path_to("Namespace", ""), fresh(saved, ""))

    def state(self, saved_as: str) -> RestoreResult | None:
        """Uploads the saved state, or returns None if the namespace already has this backup's state.

        The namespace sees none of the state until all of it has arrived.
        """
        to = self.cluster.destination(self.name, self.replace)
        asked = Restore(**to.model_dump(), backup=self.backup.index.id).model_dump()
        if (id := self.cluster.call_gateway("POST", f"/{self.name}/restores", asked)["id"]) is None:
            return None
        path = f"/{self.name}/restores/{id}"
        for number, (kind, content) in enumerate(self.backup.state(saved_as), 1):
            self.cluster.call_gateway(
                "POST", f"{path}/keys/{number}" if kind is FrameKind.KEYS else f"{path}/parts", content
            )
        return RestoreResult.model_validate(self.cluster.call_gateway("POST", f"{path}/end", asked))

    def objects(self, saved: list[Manifest]) -> None:
        # A scheduled run is restored after the Run that has its schedule, because it needs that Run's new UID.
        for each in sorted(saved, key=lambda each: _SCHEDULE in each["metadata"].get("labels", {})):
            try:
                self._object(each)
            except HiveletError as error:
                self.problems.append(f"{each['kind']} {each['metadata']['name']}: {error.message}")
        agents = {each["metadata"]["name"]: each for each in self.live.values() if each["kind"] == "Agent"}
        for each in self.live.values():
            agent = agents.get(each["metadata"].get("labels", {}).get(CODE_OF))
            if agent and each["kind"] == "ConfigMap" and not each["metadata"].get("ownerReferences"):
                self._write("PATCH", _path(each), {"metadata": {"ownerReferences": [_owner(agent)]}}, **_MERGE)

    def _object(self, saved: Manifest) -> None:
        new, kind, name = fresh(saved, self.name), saved["kind"], saved["metadata"]["name"]
        if parent := kind == "Run" and new["metadata"].get("labels", {}).get(_SCHEDULE):
            # A scheduled run that has ended is skipped, because a failed one would be reported again.
            if _has_ended(saved) or parent not in self.live:
                return
            owner = _owner(self.live[parent]) | {"controller": True}
            new["metadata"]["labels"][_SCHEDULE], new["metadata"]["ownerReferences"] = owner["uid"], [owner]
        if (live := self.cluster.get(kind, self.name, name)) is None:
            live = self._write("POST", path_to(kind, self.name), new)
            measurement = saved.get("status", {}).get("measurement", {})
            if measurement.get("result"):
                # A finished measurement cost money, so it is restored instead of repeated.
                self._write("PATCH", f"{_path(live)}/status", {"status": {"measurement": measurement}}, **_MERGE)
            self._restore_field_managers(live, saved)
        elif any(live.get(part) != new.get(part) for part in _CONTENT):
            # A newer Secret may be the only one that still works, and a Run's spec cannot change.
            if self.replace and kind not in ("Secret", "Run"):
                rest = {key: value for key, value in live.items() if key not in _CONTENT}
                live = self._write("PUT", _path(live), rest | {part: new[part] for part in _CONTENT if part in new})
                self._restore_field_managers(live, saved)
            else:
                note(f"{kind} {self.name}/{name} differs from the backup's, and stays as it is.")
        self.live[saved["metadata"]["uid"]] = live

    def _restore_field_managers(self, live: Manifest, saved: Manifest) -> None:
        """Gives the object's fields back to the field managers that had applied them.

        Their next apply could not remove a field that this command owned.
        """
        managers = [each for each in saved["metadata"].get("managedFields", []) if not each.get("subresource")]
        if any(each["operation"] == "Apply" for each in managers):
            self._write("PATCH", _path(live), {"metadata": {"managedFields": managers}}, **_MERGE)
        self.written += 1

    def run(self, saved_as: str) -> str:
        """Restores the state and then the objects, and returns a summary.

        The state comes first, because a Run that found no task would end as `Expired`.
        """
        namespace, *objects = self.backup.objects(saved_as)
        self.create_namespace(namespace)
        summary = "The backup has no state of it."
        if self.backup.has_state(saved_as):
            result = self.state(saved_as)
            summary = f"Its state is back.{replaced_note(result)}" if result else "It had this backup's state already."
        self.objects(objects)
        return f"{summary} Objects written: {self.written} of {len(objects)}."

    def unready(self) -> list[str]:
        found = []
        for kind in ("Agent", "Swarm"):
            names = {each["metadata"]["name"] for each in self.live.values() if each["kind"] == kind}
            for each in self.cluster.find(kind, self.name) if names else ():
                ready, reason, message = readiness(each)
                if not ready and each["metadata"]["name"] in names:
                    found.append(f"{kind} {each['metadata']['name']} is not ready. {reason}: {message}")
        return found


def _restore_keys(cluster: Cluster, platform: str, saved: dict[str, str], *, private: bool) -> None:
    """Merges the saved signing keys with the cluster's own. The public keys verify the restored audit logs."""
    if (live := cluster.get("Secret", platform, KEYS_SECRET)) is None:
        raise HiveletError(Reason.NOT_FOUND, f"There is no Secret `{KEYS_SECRET}`. Check that the operator runs.")
    own, other = ({name: b64decode(each) for name, each in data.items()} for data in (live["data"], saved))
    if (files := signing.merged(own, other, time.time(), private=private)) == own:
        return
    data = {name: b64encode(content).decode() for name, content in files.items()}
    read(cluster.api("PUT", _path(live), {}, {**live, "data": data}))
    # Changing a pod makes the kubelet refresh its Secrets at once, instead of within 90 seconds.
    with suppress(HiveletError):
        for pod in cluster.find("Pod", platform, _GATEWAYS):
            stamp = {"metadata": {"annotations": {f"{GROUP}/keys-restored": str(time.time())}}}
            read(cluster.api("PATCH", _path(pod), _MERGE, stamp))


def restore_file(connection: ConnectionOptions, file: Path, replace: bool, seconds: int, as_json: bool) -> Exit:
    with backup_file.reading(file) as backup:
        index = backup.index
        if connection.namespace and connection.namespace not in index.namespaces:
            hint = suggest(connection.namespace, index.namespaces)
            message = f"The backup has no namespace `{connection.namespace}`. {hint}"
            raise HiveletError(Reason.NOT_FOUND, message)
        cluster, done = Cluster.of(connection), list[tuple[_NamespaceRestore, str]]()
        # This request fails for anyone but an administrator, before anything has been changed.
        cluster.call_gateway("GET")
        _restore_keys(cluster, connection.platform_namespace, backup.keys(), private=not connection.namespace)
        # The platform's namespace is restored first, because its policies apply to all the others.
        names = [connection.namespace] if connection.namespace else index.namespaces
        for name in sorted(names, key=lambda each: each != index.platform_namespace):
            own = connection.platform_namespace if name == index.platform_namespace else name
            restore, summary = _NamespaceRestore(cluster, backup, own, replace), "Not restored."
            try:
                summary = restore.run(name)
            except HiveletError as error:
                restore.problems.append(error.message)
            done.append((restore, summary))
            if restore.problems and own == connection.platform_namespace and len(names) > 1:
                restore.problems.append("No other namespace was restored, since the platform's policies apply to them.")
                break
    deadline = time.monotonic() + seconds
    for restore, summary in done:
        while (unready := restore.unready() if seconds else []) and time.monotonic() < deadline:
            time.sleep(0.5)
        restore.problems += unready
        facts = {"namespace": restore.name, "message": summary, "problems": restore.problems}
        print_result(as_json, facts, "\n  ".join([f"{restore.name}: {summary}", *restore.problems]))
    return Exit.FAILED if any(restore.problems for restore, _ in done) else Exit.DONE
