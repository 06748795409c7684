"""A company's mutating webhook for pods. The path of a request names what it does. `mutator.py USER_ID`."""

import base64
import json
import ssl
import sys

from aiohttp import web

UPSTREAM = "registry.example.com/"


def company(pod):
    """Adds what GKE Autopilot, OpenShift and a company's own policies add."""
    pod["metadata"].setdefault("labels", {})["cost-center"] = "42"
    pod["metadata"].setdefault("annotations", {})["example.com/scanned"] = "true"
    spec, user = pod["spec"], int(sys.argv[1])
    spec.setdefault("tolerations", []).append({"key": "spot", "operator": "Exists"})
    spec["securityContext"] = {"runAsUser": user, "fsGroup": user, **spec.get("securityContext", {})}
    for container in spec["containers"]:
        container.setdefault("env", []).append({"name": "REGION", "value": "north"})
        container["image"] = container["image"].removeprefix(UPSTREAM)
        container["resources"]["requests"]["ephemeral-storage"] = "20Mi"


def _sidecar(pod, **fields):
    own = pod["spec"]["containers"][0]
    kept = {key: own[key] for key in ("image", "imagePullPolicy", "securityContext")}
    return {**kept, "name": "proxy", "command": ["sleep", "600"], **fields}


def sidecar(pod):
    pod["spec"]["containers"].insert(0, _sidecar(pod))


def mesh(pod):
    """Gives the pod an identity in the mesh, and ignores its request to be left out."""
    token = {"serviceAccountToken": {"audience": "mesh", "path": "token"}}
    pod["spec"]["volumes"].append({"name": "mesh-token", "projected": {"sources": [token]}})
    pod["spec"]["containers"].append(_sidecar(pod))


def secret(pod):
    reference = {"secretKeyRef": {"name": "apm", "key": "license"}}
    pod["spec"]["containers"][0]["env"].append({"name": "APM_LICENSE", "valueFrom": reference})


async def mutate(request):
    review = await request.json()
    {each.__name__: each for each in (company, sidecar, mesh, secret)}[request.path[1:]](
        pod := review["request"]["object"]
    )
    patch = [{"op": "replace", "path": f"/{part}", "value": pod[part]} for part in ("metadata", "spec")]
    response = {"uid": review.pop("request")["uid"], "allowed": True, "patchType": "JSONPatch"}
    return web.json_response(
        review | {"response": response | {"patch": base64.b64encode(json.dumps(patch).encode()).decode()}}
    )


if __name__ == "__main__":
    (context := ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)).load_cert_chain("/tls/tls.crt", "/tls/tls.key")
    (app := web.Application()).router.add_post("/{what}", mutate)
    web.run_app(app, port=8443, ssl_context=context)
