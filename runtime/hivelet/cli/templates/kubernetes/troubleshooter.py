"""Tools that look into Kubernetes. access.yaml says what they may do, and a change needs an approval."""

import json
import os
from collections.abc import Callable
from contextlib import suppress
from functools import cache
from pathlib import Path
from typing import Any

from kubernetes import client, config
from kubernetes.client.exceptions import ApiException

from hivelet import Agent

agent = Agent()
# Anyone who runs a pod can write its logs and events, so those tools are marked `untrusted`.
reading = agent.tool(read_only=True, untrusted=True)
MOST_ROWS, MOST_CRASHES, MOST_LOG_CHARACTERS = 100, 5, 20_000


@cache
def connection() -> tuple[Any, str]:
    """Returns a client and the default namespace: the pod's own, or on a laptop those of the Agent's KUBECONFIG."""
    if file := os.environ.get("KUBECONFIG"):
        namespace = config.list_kube_config_contexts(file)[1]["context"].get("namespace", "default")
        return config.new_client_from_config(file), namespace
    own = Path("/var/run/secrets/kubernetes.io/serviceaccount/namespace")
    if not own.exists():
        raise RuntimeError("This agent is not in a cluster. Deploy it, or set KUBECONFIG in its `env`.")
    config.load_incluster_config()
    return client.ApiClient(), own.read_text()


def core() -> Any:
    return client.CoreV1Api(connection()[0])


def apps() -> Any:
    return client.AppsV1Api(connection()[0])


def send(method: Callable[..., Any], namespace: str, **arguments: object) -> bytes:
    """Calls the API server. An error is reduced to its message, which is what the model needs."""
    try:
        place = namespace or connection()[1]
        return bytes(method(namespace=place, _preload_content=False, _request_timeout=30, **arguments).data)
    except ApiException as error:
        raise RuntimeError(json.loads(error.body)["message"] if error.body else error.reason) from None


def lines_of(rows: list[str], nothing: str) -> str:
    more = [f"{len(rows) - MOST_ROWS} more are not shown."] if len(rows) > MOST_ROWS else []
    return "\n".join([*rows[:MOST_ROWS], *more]) or nothing


def containers_of(pod: dict[str, Any]) -> list[dict[str, Any]]:
    return [*pod["status"].get("initContainerStatuses", []), *pod["status"].get("containerStatuses", [])]


def state_of(pod: dict[str, Any]) -> str:
    """Returns a word like the one under STATUS in `kubectl get pods`."""
    for container in (each for each in containers_of(pod) if not each["ready"]):
        state = container["state"].get("waiting") or container["state"].get("terminated") or {}
        if state.get("exitCode") != 0:
            return str(state.get("reason", "NotReady"))
    return str(pod["status"].get("reason") or pod["status"]["phase"])


def last_crash(pod: dict[str, Any], namespace: str) -> str:
    """Returns the exit code and the last log line of a container that has failed, if there is one."""
    for container in (each for each in containers_of(pod) if not each["ready"]):
        ended = container["state"].get("terminated") or container["lastState"].get("terminated") or {}
        if ended.get("exitCode"):
            with suppress(RuntimeError):
                line = read_logs(pod["metadata"]["name"], container["name"], lines=1, namespace=namespace).strip()
                return f". It exited with code {ended['exitCode']} ({ended.get('reason')}). Last log line: {line[:300]}"
    return ""


@reading
def list_pods(namespace: str = "") -> str:
    """Lists the pods with their state, those with problems first. Leave `namespace` empty for the usual one."""
    pods = json.loads(send(core().list_namespaced_pod, namespace))["items"]
    rows: list[str] = []
    for pod in sorted(pods, key=lambda pod: state_of(pod) in ("Running", "Succeeded")):
        restarts = sum(each["restartCount"] for each in containers_of(pod))
        why = last_crash(pod, namespace) if len(rows) < MOST_CRASHES else ""
        rows.append(f"{pod['metadata']['name']}: {state_of(pod)}, {restarts} restarts{why}")
    return lines_of(rows, "There are no pods.")


def events_of(selector: str, namespace: str) -> list[str]:
    events = json.loads(send(core().list_namespaced_event, namespace, field_selector=selector))["items"]
    events.sort(key=lambda each: each.get("lastTimestamp") or each["metadata"]["creationTimestamp"], reverse=True)
    return [
        f"{each['involvedObject'].get('kind')} {each['involvedObject'].get('name')}: {each.get('reason')}: "
        f"{each.get('message')}"
        for each in events
    ]


@reading
def list_events(name: str = "", namespace: str = "") -> str:
    """Lists the latest events of the object with this name, or without a name the warnings of all objects."""
    rows = events_of(f"involvedObject.name={name}" if name else "type=Warning", namespace)
    if name and not rows:
        return f"Nothing named {name} has events. These are the pods:\n{list_pods(namespace)}"
    return lines_of(rows, "There are no warnings.")


@reading
def read_logs(pod: str, container: str = "", previous: bool = False, lines: int = 100, namespace: str = "") -> str:
    """Returns the end of a container's log. With `previous`, it is the log from before the last restart."""
    options = {"name": pod, "container": container or None, "previous": previous, "tail_lines": min(lines, 2000)}
    text = send(core().read_namespaced_pod_log, namespace, **options).decode(errors="replace")
    return text[-MOST_LOG_CHARACTERS:] or "The log is empty."


@reading
def inspect_pod(pod: str, namespace: str = "") -> dict[str, Any]:
    """Shows why a pod is not working: its containers' state, their last log lines, and its events."""
    try:
        found = json.loads(send(core().read_namespaced_pod, namespace, name=pod))
    except RuntimeError as error:
        # People rarely give a pod's whole name, and a model tends to try what they said.
        return {"error": str(error), "pods": list_pods(namespace)}
    specs = {each["name"]: each for each in [*found["spec"].get("initContainers", []), *found["spec"]["containers"]]}
    containers = {}
    for status in containers_of(found):
        name, spec = status["name"], specs[status["name"]]
        # A variable's value may be a secret, so only its name is shown.
        shown = {"image": spec["image"], "variables": [each["name"] for each in spec.get("env", [])]}
        shown |= {"limits": spec["resources"].get("limits"), "restarts": status["restartCount"]}
        for key in ("state", "lastState"):
            for state, facts in status[key].items():
                shown[key] = {state: {each: facts[each] for each in facts.keys() & {"reason", "message", "exitCode"}}}
        if status.get("containerID"):
            # For a container that waits to restart, Kubernetes returns the log of its last run.
            shown["log"] = read_logs(pod, name, lines=20, namespace=namespace)
        containers[name] = shown
    unmet = [each["message"] for each in found["status"].get("conditions", []) if each.get("message")]
    return {
        "state": state_of(found),
        "conditions": unmet,
        "containers": containers,
        "events": lines_of(events_of(f"involvedObject.name={pod}", namespace), "There are no events."),
    }


@reading
def list_deployments(namespace: str = "") -> str:
    """Lists the Deployments, with how many replicas are ready, and why more are not."""
    rows = []
    for each in json.loads(send(apps().list_namespaced_deployment, namespace))["items"]:
        ready, conditions = each["status"].get("readyReplicas", 0), each["status"].get("conditions", [])
        why = " ".join(it.get("message", "") for it in conditions if ready < each["spec"]["replicas"])
        rows.append(f"{each['metadata']['name']}: {ready} of {each['spec']['replicas']} ready. {why}".strip())
    return lines_of(rows, "There are no Deployments.")


@agent.tool()
def delete_pod(pod: str, namespace: str = "") -> str:
    """Deletes a pod. Its Deployment, if it has one, starts another."""
    send(core().delete_namespaced_pod, namespace, name=pod)
    return f"Deleted {pod}."


@agent.tool(idempotent=True)
def scale_deployment(deployment: str, replicas: int, namespace: str = "") -> str:
    """Sets how many replicas a Deployment has."""
    send(apps().patch_namespaced_deployment_scale, namespace, name=deployment, body={"spec": {"replicas": replicas}})
    return f"Scaled {deployment} to {replicas}."
