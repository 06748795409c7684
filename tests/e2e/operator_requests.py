"""Counts the operator's requests about some namespaces, with the API server's own metrics."""

import re
import uuid
from contextlib import asynccontextmanager

from tests.e2e.cluster import SYSTEM, Namespace, run
from tests.support.waiting import until

_VERBS = {"lists": ["list"], "gets": ["get"], "writes": ["create", "update", "patch", "delete"]}


def _flow_schema(name, verbs, namespaces):
    """Returns a FlowSchema. Those are what the API server's metrics can tell clients apart by."""
    own = {"verbs": verbs, "apiGroups": ["*"], "resources": ["*"], "namespaces": namespaces}
    shared = {**own, "apiGroups": ["hivelet.dev"], "namespaces": [SYSTEM]}
    operator = {"kind": "ServiceAccount", "serviceAccount": {"namespace": SYSTEM, "name": "hivelet-operator"}}
    rules = [{"subjects": [operator], "resourceRules": [own, shared] if verbs == ["list"] else [own]}]
    spec = {"matchingPrecedence": 500, "priorityLevelConfiguration": {"name": "workload-low"}, "rules": rules}
    return {
        "apiVersion": "flowcontrol.apiserver.k8s.io/v1",
        "kind": "FlowSchema",
        "metadata": {"name": name},
        "spec": spec,
    }


@asynccontextmanager
async def operator_requests(*namespaces):
    """Yields a function that returns the numbers of lists, gets and writes since its last call."""
    names, system = {kind: f"e2e-{kind}-{uuid.uuid4().hex[:8]}" for kind in _VERBS}, Namespace(SYSTEM)
    await system.apply(*(_flow_schema(name, _VERBS[kind], list(namespaces)) for kind, name in names.items()))
    totals = dict.fromkeys(names, 0)

    async def in_force():
        return all([(await system.get(f"flowschema/{name}")).get("status") for name in names.values()])

    async def counted():
        page, found = (await run("kubectl", "get", "--raw", "/metrics")).out, {}
        for kind, name in names.items():
            line = re.search(rf'^apiserver_flowcontrol_dispatched_requests_total\S*"{name}"\S* (\d+)', page, re.M)
            total = int(line[1]) if line else 0
            found[kind], totals[kind] = total - totals[kind], total
        return found

    try:
        await until(in_force, every=0.2)
        yield counted
    finally:
        await system.kubectl("delete", "flowschemas", *names.values())
