"""Implements `hivelet keys`. A key is a ServiceAccount that holds the key's hash, and owns its Role and bindings.

They are created with the user's own credentials, so Kubernetes lets nobody give a key more rights than they have.
"""

import re
from contextlib import suppress
from datetime import UTC, datetime, timedelta

from hivelet.cli.output.text import note, print_json, print_result, table
from hivelet.client.api_server import api_server
from hivelet.client.options import ConnectionOptions
from hivelet.client.query import query_of
from hivelet.client.remote import read
from hivelet.errors import HiveletError, Reason
from hivelet.k8s.kube import Manifest, manifest, path_to
from hivelet.protocol.credentials.api_keys import (
    EXPIRY_ANNOTATION,
    HASH_ANNOTATION,
    KEY_LABEL,
    account_of,
    hash_of,
    is_unexpired,
    new_key,
)
from hivelet.resources.base import GROUP, LABEL

_ROLES, _TARGETS = f"{GROUP}/key-roles", f"{GROUP}/key-targets"
_VERBS_ON_AGENTS = {
    "caller": "call",
    "reader": "read",
    "canceler": "cancel",
    "evaluator": "evaluate",
    "approver": "approve",
}


def _check_name(name: str, what: str) -> None:
    if not (re.fullmatch(LABEL, name) and len(name) < 64):
        message = f"{what} has up to 63 lower-case letters, digits and `-`, with a letter or digit at each end."
        raise HiveletError(Reason.INVALID_INPUT, message)


def _rights(account: Manifest, roles: list[str], targets: list[str]) -> list[Manifest]:
    """Returns the objects that give the key's ServiceAccount its rights."""
    own = account["metadata"]
    owner = {"apiVersion": "v1", "kind": "ServiceAccount", "name": own["name"], "uid": own["uid"]}
    metadata = {"labels": own["labels"], "ownerReferences": [owner]}
    # The UID keeps the names apart from those of a revoked key, whose objects may not have been collected yet.
    name, subject = f"{own['name']}-{own['uid'][:8]}", {"kind": "ServiceAccount", "name": own["name"]}

    def binding(name: str, kind: str, role: str) -> Manifest:
        reference = {"apiGroup": "rbac.authorization.k8s.io", "kind": kind, "name": role}
        subjects = [{**subject, "namespace": own["namespace"]}]
        return manifest("RoleBinding", {"name": name, **metadata}, roleRef=reference, subjects=subjects)

    if not targets:
        return [binding(f"{name}-{role}", "ClusterRole", f"hivelet-{role}") for role in roles]
    verbs = [_VERBS_ON_AGENTS[role] for role in roles]
    rule = {"apiGroups": [GROUP], "resources": ["agents", "swarms"], "resourceNames": targets, "verbs": verbs}
    return [manifest("Role", {"name": name, **metadata}, rules=[rule]), binding(name, "Role", name)]


def _facts(account: Manifest) -> Manifest:
    own, noted = account["metadata"], account["metadata"].get("annotations", {})
    return {
        "name": own["labels"][KEY_LABEL],
        "roles": noted.get(_ROLES, "").split(),
        "to": noted.get(_TARGETS, "").split(),
        "created": own["creationTimestamp"],
        "expires": noted.get(EXPIRY_ANNOTATION),
    }


def _expiry(moment: str | None) -> str:
    return (moment or "never") if is_unexpired(moment) else f"{moment} (expired)"


class ApiKeys:
    def __init__(self, connection: ConnectionOptions) -> None:
        self._api, self._namespace = api_server(connection)
        self._flags = connection.flags

    def _path(self, kind: str, name: str = "") -> str:
        return path_to(kind, self._namespace, name)

    def _labelled(self, kind: str, selector: str) -> list[Manifest]:
        return list(read(self._api("GET", self._path(kind) + query_of(labelSelector=selector), {}, None))["items"])

    def _check_target(self, name: str) -> None:
        _check_name(name, "The name of an Agent or Swarm")
        if all(self._api("GET", self._path(kind, name), {}, None).status == 404 for kind in ("Agent", "Swarm")):
            note(f"There is no Agent or Swarm `{name}` in `{self._namespace}` yet.")

    def create(self, name: str, roles: list[str], targets: list[str], days: int | None, as_json: bool) -> None:
        _check_name(name, "A key's name")
        for role in (role for role in roles if targets and role not in _VERBS_ON_AGENTS):
            raise HiveletError(Reason.INVALID_INPUT, f"The role `{role}` is not about agents, so it takes no `--to`.")
        for target in targets:
            self._check_target(target)
        key = new_key(self._namespace, name)
        noted = {HASH_ANNOTATION: hash_of(key), _ROLES: " ".join(roles), _TARGETS: " ".join(targets)}
        if days:
            noted[EXPIRY_ANNOTATION] = f"{datetime.now(UTC) + timedelta(days):%Y-%m-%dT%H:%M:%SZ}"
        metadata = {"name": account_of(name), "labels": {KEY_LABEL: name}, "annotations": noted}
        wanted = manifest("ServiceAccount", metadata, automountServiceAccountToken=False)
        if (reply := self._api("POST", self._path("ServiceAccount"), {}, wanted)).status == 409:
            message = f"There is a key `{name}` already. Choose another name, or revoke that key first."
            raise HiveletError(Reason.INVALID_INPUT, message)
        account = read(reply)
        try:
            for each in _rights(account, roles, targets):
                read(self._api("POST", self._path(each["kind"]), {}, each))
        except BaseException:
            with suppress(HiveletError):
                self._delete(name)
            raise
        print_result(as_json, {**_facts(account), "key": key}, key)
        note(f"Store the key now. `hivelet keys revoke {name}{self._flags}` revokes it.")

    def show(self, as_json: bool) -> None:
        found = [_facts(each) for each in self._labelled("ServiceAccount", KEY_LABEL)]
        if as_json:
            for each in found:
                print_json(each)
        elif found:
            rows = [
                [
                    key["name"],
                    ",".join(key["roles"]),
                    ",".join(key["to"]) or "all",
                    key["created"],
                    _expiry(key["expires"]),
                ]
                for key in found
            ]
            table(["NAME", "ROLES", "TO", "CREATED", "EXPIRES"], rows)
        else:
            note(f"`{self._namespace}` has no keys. `hivelet keys create NAME` makes one.")

    def _delete(self, name: str) -> None:
        if (reply := self._api("DELETE", self._path("ServiceAccount", account_of(name)), {}, None)).status == 404:
            raise HiveletError(Reason.NOT_FOUND, f"There is no key `{name}` in `{self._namespace}`.")
        read(reply)
        # Garbage collection deletes these too, but a new key of the same name would have their rights until then.
        with suppress(HiveletError):
            for kind in ("RoleBinding", "Role"):
                for each in self._labelled(kind, f"{KEY_LABEL}={name}"):
                    self._api("DELETE", self._path(kind, each["metadata"]["name"]), {}, None)

    def revoke(self, name: str, as_json: bool) -> None:
        _check_name(name, "A key's name")
        self._delete(name)
        print_result(
            as_json, {"name": name, "revoked": True}, f"Revoked the key `{name}`. It stops working within 10 seconds."
        )
