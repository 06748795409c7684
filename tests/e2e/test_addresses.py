"""Which of a real cluster's addresses a namespace's manifests reach. Every server here is the test's own."""

from tests.e2e.cluster import SYSTEM, Namespace, pod, service
from tests.support.manifests import agent, native, resource

SERVER = ["python", "-m", "http.server", "8000", "--directory", "/var/empty"]


async def test_a_namespace_reaches_its_own_services_and_no_other_private_address(space):
    other = Namespace(f"{space.name}-other")
    await other.create()
    try:
        for each in (space, other):
            await each.apply(pod("web", SERVER, port=8000), service("web", 8000))
        theirs = (await other.ready("app=web", 1))[0]["status"]["podIP"]
        cluster_ip = (await other.get("service/web"))["spec"]["clusterIP"]
        await space.ready("app=web", 1)
        ports = [{"port": 8000}]
        endpoints = {"apiVersion": "discovery.k8s.io/v1", "kind": "EndpointSlice", "addressType": "IPv4"}
        endpoints |= {"metadata": {"name": "manual", "labels": {"kubernetes.io/service-name": "manual"}}}
        alias = {"type": "ExternalName", "externalName": f"web.{other.name}.svc.cluster.local"}
        await space.apply(
            native("Service", "headless", spec={"clusterIP": "None", "selector": {"app": "web"}, "ports": ports}),
            native("Service", "alias", spec=alias),
            native("Service", "manual", spec={"ports": ports}),
            {**endpoints, "endpoints": [{"addresses": [theirs]}], "ports": ports},
        )
        own = ["web", "headless", f"web.{space.name}", f"web.{space.name}.svc.cluster.local"]
        names = [f"web.{other.name}{suffix}" for suffix in ("", ".svc", ".svc.cluster.local.")]
        denied = [*names, "alias", "manual", theirs, cluster_ip, f"[::ffff:{cluster_ip}]"]
        places = [*(f"{host}:8000" for host in own + denied), f"hivelet-redis.{SYSTEM}.svc:6379"]
        await space.apply(
            *(agent(f"a{number}", a2a={"url": f"http://{place}"}) for number, place in enumerate(places)),
            *(resource("Run", f"r{number}", agent=f"a{number}") for number in range(len(places))),
        )
        for number, place in enumerate(places):
            ended = await space.ended(f"r{number}")
            # The server has no card, and says so.
            assert "404" in ended["message"] if number < len(own) else ended["reason"] == "Denied", (place, ended)
        assert "GET" not in (await other.kubectl("logs", "web")).out
    finally:
        await other.kubectl("delete", "namespace", other.name, "--wait=false")
