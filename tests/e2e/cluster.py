"""kubectl and helm, against the one cluster that the tests were given."""

import asyncio
import json
import os
import re
import uuid
from contextlib import asynccontextmanager
from functools import cache
from pathlib import Path
from urllib.parse import quote

import yaml

from hivelet.client.api_server import api_server
from hivelet.client.options import ConnectionOptions
from hivelet.client.remote import read
from hivelet.errors import HiveletError
from hivelet.k8s.kube import path_to
from hivelet.resources.kinds.registry import KINDS
from tests.support.cli import HIVELET, finished, hivelet, started
from tests.support.manifests import ROOT, agent, native
from tests.support.waiting import until

SYSTEM = "hivelet-system"
COMPONENT = "app.kubernetes.io/component"
INDEX = f"http://package-index.{SYSTEM}.svc:8000"
RESTRICTED = {"pod-security.kubernetes.io/enforce": "restricted"}
POD_SECURITY = {"runAsNonRoot": True, "runAsUser": 65532, "seccompProfile": {"type": "RuntimeDefault"}}
CONTAINER_SECURITY = {"allowPrivilegeEscalation": False, "capabilities": {"drop": ["ALL"]}}
# These are read over one open connection: each kubectl takes a tenth of a second from the pods that a test waits for.
POLLED = {kind.lower(): kind for kind in ("Pod", *KINDS)}


def tool(program, *args, **options):
    return started("--kubeconfig", os.environ["HIVELET_E2E_KUBECONFIG"], *args, program=program, **options)


async def run(program, *args, stdin="", check=True):
    async with tool(program, *args, stdin=asyncio.subprocess.PIPE) as process:
        process.stdin.write(stdin.encode())
        process.stdin.close()
        done = await finished(process)
    assert not check or done.status == 0, done.err
    return done


@cache
def _api():
    return api_server(ConnectionOptions(kubeconfig=Path(os.environ["HIVELET_E2E_KUBECONFIG"])))[0]


async def fetch(path):
    try:
        return read(await asyncio.to_thread(_api(), "GET", path, {}, None))
    except HiveletError as error:
        raise AssertionError(error.message) from None


def chart(*settings):
    """Helm's arguments."""
    repository, tag = os.environ["HIVELET_E2E_IMAGE"].rsplit(":", 1)
    values = [f"image.repository={repository}", f"image.tag={tag}", *settings]
    values += [f"packages.pythonIndex={INDEX}/simple", f"packages.npmRegistry={INDEX}/npm"]
    if redis := os.environ.get("HIVELET_E2E_REDIS_IMAGE"):
        values.append(f"redis.image={redis}")
    return ["hivelet", ROOT / "charts/hivelet", "-n", SYSTEM, "--set", ",".join(values)]


async def install(*settings, values=None):
    flags = ["--wait", "--take-ownership", "--force-conflicts", *(["--values", values] if values else [])]
    await run("helm", "upgrade", "--install", *chart(*settings), *flags)
    tried = await Namespace(SYSTEM).apply(agent("probe"), flags=["--dry-run=server"], check=False)
    assert tried.status == 0, f"A manifest is refused straight after Helm has returned: {tried.err}"
    await settled()


async def serve_packages():
    """Creates the chart's namespace, and starts the index there that `chart` names."""
    await (system := Namespace(SYSTEM)).create()
    serve = ["sh", "-c", "cd /opt/index && exec python package_index.py"]
    await system.kubectl("delete", "pod", "package-index", "--ignore-not-found")
    await system.apply(
        pod("package-index", serve, os.environ["HIVELET_E2E_INDEX_IMAGE"], 8000), service("package-index", 8000)
    )


async def settled():
    """Until the platform's old pods are gone, so that no port-forward picks one, and its webhooks answer."""

    async def only_ready():
        pods = await Namespace(SYSTEM).list("pods", f"{COMPONENT} in (operator,guardian,gateway,redis)")
        return all(is_ready(each) for each in pods)

    async def routed():
        # A Service leads to a pod only a moment after that is ready.
        tried = await Namespace("default").apply(agent("probe"), flags=["--dry-run=server"], check=False)
        return "failed calling webhook" not in tried.err

    await until(only_ready, seconds=150, every=0.5)
    await until(routed, every=0.5)


async def restart_gateways():
    await (system := Namespace(SYSTEM)).kubectl("rollout", "restart", "deployment/hivelet-gateway")
    await system.kubectl("rollout", "status", "deployment/hivelet-gateway", "--timeout=120s")
    await settled()


def is_ready(pod):
    conditions = {(each["type"], each["status"]) for each in pod["status"].get("conditions", [])}
    return ("Ready", "True") in conditions and "deletionTimestamp" not in pod["metadata"]


async def leader():
    """The name of its pod."""
    return (await Namespace(SYSTEM).get("lease/hivelet-operator"))["spec"]["holderIdentity"].partition("_")[0]


async def command(*args, kubeconfig=None):
    return await hivelet(*args, "--kubeconfig", kubeconfig or os.environ["HIVELET_E2E_KUBECONFIG"], program=HIVELET)


def pod(name, command, image=None, port=None, **spec):
    """With `port`, it is ready only once it listens there."""
    container = {"name": name, "image": image or os.environ["HIVELET_E2E_IMAGE"], "command": command}
    container |= {"imagePullPolicy": "IfNotPresent", "securityContext": CONTAINER_SECURITY}
    # With no request, a pod gets a hundredth of a core while the node is busy.
    container["resources"] = {"requests": {"cpu": "100m"}}
    if port:
        container["readinessProbe"] = {"tcpSocket": {"port": port}, "periodSeconds": 1}
    spec |= {"containers": [container], "securityContext": POD_SECURITY, "terminationGracePeriodSeconds": 0}
    return {**native("Pod", name, spec=spec), "metadata": {"name": name, "labels": {"app": name}}}


def program(name, *arguments, port):
    """Returns a pod that runs a file of `programs/`, and its Service."""
    source = (Path(__file__).parent / "programs" / f"{name}.py").read_text()
    return pod(name, ["python", "-c", source, *map(str, arguments)], port=port), service(name, port)


def service(name, port):
    return native("Service", name, spec={"selector": {"app": name}, "ports": [{"port": port}]})


def condition(found):
    return (found.get("status", {}).get("conditions") or [{}])[0]


class Namespace:
    def __init__(self, name):
        self.name = name

    async def create(self, labels=RESTRICTED):
        await self.apply({"apiVersion": "v1", "kind": "Namespace", "metadata": {"name": self.name, "labels": labels}})
        await until(lambda: self.list("serviceaccounts"), every=0.2)

    async def kubectl(self, *args, **options):
        return await run("kubectl", "-n", self.name, *args, **options)

    async def apply(self, *documents, flags=(), check=True):
        return await self.kubectl("apply", *flags, "-f", "-", stdin=yaml.safe_dump_all(documents), check=check)

    async def get(self, what, *flags):
        word, _, name = what.partition("/")
        if name and word in POLLED and not flags:
            return await fetch(path_to(POLLED[word], self.name, name))
        return json.loads((await self.kubectl("get", what, *flags, "-o", "json")).out)

    async def list(self, kinds, selector=""):
        if kind := POLLED.get(kinds.removesuffix("s")):
            return (await fetch(f"{path_to(kind, self.name)}?labelSelector={quote(selector)}"))["items"]
        return (await self.get(kinds, "-l", selector))["items"]

    async def zombies(self):
        return await self.list("pods", "hivelet.dev/role=zombie")

    async def ready(self, selector, count):
        """Waits until just so many pods are there, all ready, and gives them."""

        async def there():
            pods = await self.list("pods", selector)
            return len(pods) == count and all(map(is_ready, pods)) and (pods or True)

        return await until(there, seconds=120, every=0.5)

    async def poke(self, what):
        """A change that brings the operator's or the kubelet's next look forward."""
        await self.kubectl("annotate", *what.split(), f"poke={uuid.uuid4().hex}", "--overwrite")

    async def gone(self, kinds, selector):
        async def none():
            return not await self.list(kinds, selector)

        await until(none, every=0.5)

    async def reaches(self, what, **wanted):
        """Waits until the object's condition has these fields, and gives the object."""

        async def reached():
            found = await self.get(what)
            now = condition(found)
            current = now.get("observedGeneration") == found["metadata"]["generation"]
            return current and wanted.items() <= now.items() and found

        return await until(reached, seconds=150, every=0.5)

    async def ended(self, name):
        async def has_ended():
            found = await self.get(f"run/{name}")
            return condition(found).get("status") in ("True", "False") and found["status"]

        status = await until(has_ended, seconds=150, every=0.5)
        return {**status, **status["conditions"][0]}

    async def bind(self, *roles, to=None):
        """Gives the chart's roles to a subject, or else to the namespace's default ServiceAccount."""
        to = to or f"--serviceaccount={self.name}:default"
        for role in roles:
            await self.kubectl("create", "rolebinding", uuid.uuid4().hex, f"--clusterrole=hivelet-{role}", to)

    async def token(self, account="default", audience="hivelet"):
        return (await self.kubectl("create", "token", account, f"--audience={audience}")).out.strip()


async def kubeconfig_of(folder, name, groups=(), token=None):
    """With a token of its own, or else as the administrator impersonating that person."""
    config = json.loads((await run("kubectl", "config", "view", "--minify", "--flatten", "-o", "json")).out)
    (entry,) = config["users"]
    entry["user"] = {"token": token} if token else entry["user"] | {"as": name, "as-groups": list(groups)}
    (path := folder / f"{name}.json").write_text(json.dumps(config))
    return path


@asynccontextmanager
async def gateway(role="gateway", port=8080):
    async with tool("kubectl", "-n", SYSTEM, "port-forward", f"service/hivelet-{role}", f":{port}") as process:
        yield "http://" + re.search(r"127\.0\.0\.1:\d+", (await process.stdout.readline()).decode())[0]
