"""Runs a mutating webhook, and checks that a builder gains nothing beside it."""

import json
from base64 import b64encode
from contextlib import asynccontextmanager

from hivelet_operator.pki.certificates import for_service
from tests.e2e.cluster import SYSTEM, program
from tests.support.manifests import native
from tests.support.waiting import until

ASKS = """
import json, os, ssl, sys, urllib.error, urllib.request

own = json.loads(os.environ["HIVELET_BUILDER"])
body = json.dumps({"digest": own["digest"], **json.loads(sys.argv[1])}).encode()
headers = {"Authorization": "Bearer " + open("/var/run/secrets/hivelet/token").read()}
request = urllib.request.Request(own["guardian_url"] + "/zombies", body, headers)
try:
    print(urllib.request.urlopen(request, context=ssl.create_default_context(cadata=own["guardian_ca"])).status)
except urllib.error.HTTPError as error:
    print(error.code)
"""


@asynccontextmanager
async def mutator(home, user=0):
    """Starts the webhook in `home`. Yields a function that says what it does to which pods of which namespaces."""
    files = for_service("mutator", home.name)
    pod, service = program("mutator", user, port=8443)
    pod["spec"]["volumes"] = [{"name": "tls", "secret": {"secretName": "mutator"}}]
    pod["spec"]["containers"][0]["volumeMounts"] = [{"name": "tls", "mountPath": "/tls"}]
    await home.apply(native("Secret", "mutator", stringData={k: v.decode() for k, v in files.items()}), pod, service)
    await home.ready("app=mutator", 1)

    async def does(what, *namespaces, pods=None):
        chosen = {"key": "kubernetes.io/metadata.name", "operator": "In", "values": [each.name for each in namespaces]}
        target = {"name": "mutator", "namespace": home.name, "port": 8443, "path": f"/{what}"}
        webhook = {"name": "pods.example.com", "admissionReviewVersions": ["v1"], "sideEffects": "None"}
        webhook["clientConfig"] = {"service": target, "caBundle": b64encode(files["ca.crt"]).decode()}
        webhook["rules"] = [{"apiGroups": [""], "apiVersions": ["v1"], "operations": ["CREATE"], "resources": ["pods"]}]
        webhook |= {"namespaceSelector": {"matchExpressions": [chosen]}, "objectSelector": {"matchLabels": pods or {}}}
        kind = "MutatingWebhookConfiguration"
        await home.apply(native(kind, home.name, webhooks=[webhook], apiVersion="admissionregistration.k8s.io/v1"))

    try:
        yield does
    finally:
        await home.kubectl("delete", "mutatingwebhookconfiguration", home.name, "--ignore-not-found")


async def builder_gains_nothing(space, zombie):
    """The builder of `team` can create no pod itself, even with a Role for it, and the guardian takes no wishes."""
    builder = f"system:serviceaccount:{space.name}:hivelet-builder-team"
    own = {key: zombie["metadata"][key] for key in ("labels", "generateName", "ownerReferences")}
    copy = {"apiVersion": "v1", "kind": "Pod", "metadata": own, "spec": {**zombie["spec"], "nodeName": None}}

    async def create(user):
        flags = [f"--as={user}", "--dry-run=server", "-f", "-"]
        return (await space.kubectl("create", *flags, stdin=json.dumps(copy), check=False)).err

    async def refused_by_the_guardian():
        return "A builder may only ask the guardian" in await create(builder)

    assert "cannot create resource" in await create(builder)
    await space.kubectl("create", "rolebinding", "mistake", "--clusterrole=edit", f"--user={builder}")
    await until(refused_by_the_guardian, every=0.3)
    await space.kubectl("delete", "rolebinding", "mistake")

    for wish in ({"spec": {"serviceAccountName": "default"}}, {"digest": "other"}):
        asking = ["deployment/hivelet-builder-team", "--", "python", "-c", ASKS, json.dumps(wish)]
        assert (await space.kubectl("exec", *asking)).out == "403\n"
    copy["spec"]["serviceAccountName"] = "default"
    assert "a ServiceAccount's token" in await create(f"system:serviceaccount:{SYSTEM}:hivelet-guardian")
