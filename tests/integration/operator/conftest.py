import socket
import ssl
import uuid
from functools import partial

import aiohttp
import pytest

from hivelet.gateway.app.server import serving
from hivelet.gateway.auth.cluster_access import ClusterAccess
from hivelet.gateway.core.runs import Runs
from hivelet.k8s.kube import manifest, path_to
from hivelet.protocol.worker.link import AUDIENCE
from hivelet.resources.kinds.registry import KINDS
from hivelet_operator.cluster import gateway as gateway_client
from hivelet_operator.cluster.cache import CachedKube
from hivelet_operator.cluster.run_metadata import CALLER
from hivelet_operator.cluster.status import condition
from hivelet_operator.controllers.namespaces import Namespaces
from hivelet_operator.controllers.runs import RunController
from hivelet_operator.controllers.scaling import Scaler
from hivelet_operator.controllers.schedules import Schedules
from hivelet_operator.render.children import CHILD_KINDS, MANAGED_SELECTOR
from hivelet_operator.settings import PlatformSettings
from tests.support.local_mode import TESTER
from tests.support.manifests import resource, within
from tests.support.servers.api_proxy import api_proxy
from tests.support.servers.api_server import api_server
from tests.support.waiting import until

PLATFORM = PlatformSettings(namespace="default", image="hivelet:1", cluster="test")


def run(name, **spec):
    """Returns a Run as the admission webhook leaves it."""
    document = resource("Run", name, agent="a", goal="Hi", **spec)
    document["metadata"]["annotations"] = {CALLER: TESTER.model_dump_json()}
    return document


class Operator:
    """The operator's reconcilers for one namespace. A test calls them, and takes the place of the pods."""

    def __init__(self, kube, proxy, cache, connect, bench, namespace):
        self.kube, self.proxy, self.cache, self.bench, self.namespace = kube, proxy, cache, bench, namespace
        self.connect = connect
        """Points a client at the gateway."""
        connect(client := gateway_client.GatewayClient(PLATFORM.cluster))
        self.scaler = Scaler(cache, client)
        self.namespaces = Namespaces(cache, client, self.scaler, PLATFORM)
        self.runs, self.schedules = RunController(cache, client), Schedules(cache, client)

    async def caught_up(self, *kinds):
        """Waits until the cache has what the API server has."""

        async def versions(kube, kind):
            if kind == "Namespace":
                return (await kube.get(kind, "", self.namespace) or {}).get("metadata", {}).get("resourceVersion")
            found = await kube.find(kind, self.namespace, MANAGED_SELECTOR if kind in CHILD_KINDS else "")
            return {each["metadata"]["resourceVersion"] for each in found}

        async def agrees(kind):
            return await versions(self.kube, kind) == await versions(self.cache, kind)

        for kind in kinds or ("Namespace", *KINDS, *CHILD_KINDS):
            await until(partial(agrees, kind))

    async def create(self, *documents):
        for document in documents:
            await self.kube.create(within(self.namespace, document))

    async def get(self, kind, name):
        return await self.kube.get(kind, self.namespace, name)

    async def condition(self, kind, name, type="Ready"):
        found = condition(await self.get(kind, name), type)
        return found["status"], found["reason"]

    async def reconcile(self):
        await self.caught_up()
        self.namespaces.note_change(self.namespace)
        await self.namespaces.reconcile(self.namespace)
        self.bench.catalog = await self.bench.engine.catalogs.get(self.namespace)
        self.bench.runs = Runs(self.bench.engine, self.bench.catalog)

    async def roll_out(self):
        """Reconciles, reports every Deployment as available, and reconciles again."""
        await self.reconcile()
        for found in await self.kube.find("Deployment", self.namespace):
            counts = dict.fromkeys(
                ("replicas", "updatedReplicas", "readyReplicas", "availableReplicas"), found["spec"]["replicas"]
            )
            await self.kube.write_status(found, {"observedGeneration": found["metadata"]["generation"], **counts})
        await self.reconcile()


@pytest.fixture(scope="package")
async def api(tmp_path_factory):
    async with api_server(tmp_path_factory.mktemp("api")) as found:
        yield found


@pytest.fixture(scope="package")
async def operator_token(api, tmp_path_factory):
    await api.kube.create(manifest("ServiceAccount", {"name": "hivelet-operator", "namespace": "default"}))
    path = f"{path_to('ServiceAccount', 'default', 'hivelet-operator')}/token"
    issued = await api.post(path, {"spec": {"audiences": [AUDIENCE]}})
    (file := tmp_path_factory.mktemp("operator") / "token").write_text(issued["status"]["token"])
    return file


@pytest.fixture
async def operator(api, operator_token, bench, keys, monkeypatch):
    monkeypatch.setattr(gateway_client, "TOKEN_FILE", operator_token)
    await api.kube.create(manifest("Namespace", {"name": (namespace := f"test-{uuid.uuid4().hex[:8]}")}))
    access = ClusterAccess(api.kube, "default:hivelet-operator", keys, None)
    with socket.create_server(("127.0.0.1", 0)) as listener:
        async with (
            serving(bench.new_gateway(), access, {listener: None}),
            aiohttp.ClientSession() as session,
            api_proxy(api) as proxy,
            (cache := CachedKube(proxy.kube, PLATFORM, lambda old, new: None)).watching(),
        ):

            def connect(client):
                url = f"http://127.0.0.1:{listener.getsockname()[1]}"
                client.configure(session, url, ssl.SSLContext(ssl.PROTOCOL_TLS_CLIENT))

            yield Operator(api.kube, proxy, cache, connect, bench, namespace)
