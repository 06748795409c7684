"""The webhook's decisions that need no API server. tests/e2e covers it on a cluster."""

import pytest
from typer.testing import CliRunner

from hivelet.cli.app import app
from hivelet.guardian.authors import rights_needed
from hivelet.resources.kinds.registry import KINDS
from tests.support.manifests import agent, resource, swarm, write

KEY = {"name": "keys", "key": "a"}
OAUTH = {"issuer": "http://x", "clientId": "a", "clientSecret": KEY}
CLAIM = {"name": "data", "persistentVolumeClaim": {"claimName": "data"}}
CSI = {"name": "vault", "csi": {"driver": "vault", "nodePublishSecretRef": {"name": "login"}}}
SECRET = {"name": "keys", "secret": {"secretName": "keys"}}


@pytest.mark.parametrize(
    ("template", "message"),
    [
        ({"spec": {"serviceAccountName": "admin"}}, "serviceAccountName: A zombie holds no credential."),
        ({"spec": {"volumes": [CLAIM]}}, "A zombie mounts no claim or CSI volume."),
        ({"spec": {"hostPID": True}}, "hostPID: A podTemplate may not set this."),
        ({"spec": {"initContainers": []}}, "initContainers: A podTemplate may not set this."),
        ({"spec": {"volumes": [{"name": "a", "hostPath": {"path": "/"}}]}}, "volumes[0]"),
        ({"spec": {"containers": [{"name": "worker", "securityContext": {}}]}}, "securityContext: A podTemplate may"),
        ({"spec": {"volumes": [SECRET]}}, "A zombie holds no Secret."),
        ({"spec": {"volumes": [{"name": "token", "emptyDir": {}}]}}, "The pod has a volume `token` already."),
        ({"spec": {"topologySpreadConstraints": [{"matchLabelKeys": ["a"]}]}}, "A zombie takes no `matchLabelKeys`"),
        ({"spec": {"priorityClassName": "system-node-critical"}}, "for the cluster's own pods"),
        ({"metadata": {"labels": {"hivelet.dev/role": "agent"}}}, "Only the platform may set this."),
    ],
)
def test_validate_refuses_a_pod_template_that_takes_a_right(tmp_path, template, message):
    result = CliRunner().invoke(app, ["validate", str(write(tmp_path, swarm(zombies={"podTemplate": template})))])
    assert (result.exit_code, message in result.stderr) == (2, True), result.stderr


@pytest.mark.parametrize(
    ("document", "rights"),
    [
        (agent("a", podTemplate={"spec": {"nodeSelector": {"pool": "a"}}}), []),
        (agent("a", podTemplate={"spec": {"volumes": [SECRET]}}), ["get secrets keys"]),
        (agent("a", podTemplate={"metadata": {"annotations": {"inject": "true"}}}), ["create pods "]),
        (swarm(zombies={"podTemplate": {"spec": {"imagePullSecrets": [{"name": "pull"}]}}}), ["get secrets pull"]),
        (agent("a", podTemplate={"spec": {"serviceAccountName": "reader"}}), ["create pods "]),
        (agent("a", podTemplate={"spec": {"volumes": [CLAIM]}}), ["create pods "]),
        (
            resource("ToolServer", "t", command=["x"], podTemplate={"spec": {"volumes": [CSI]}}),
            ["create pods ", "get secrets login"],
        ),
        (resource("Agent", "a", code={"module": "a:b", "configMap": "code"}), ["get configmaps code"]),
        (resource("Run", "r", agent="a", files=[{"configMap": "data"}]), ["get configmaps data"]),
        (agent("a", mcpServers=[{"name": "time"}, {"name": "own", "url": "http://x"}]), ["get toolservers time"]),
        (swarm(zombies={"packageIndexes": [{"url": "http://x", "password": KEY}]}), ["get secrets keys"]),
        (agent("a", sandbox={"packageIndexes": [{"url": "http://x", "password": KEY}]}), ["get secrets keys"]),
        (resource("ToolServer", "t", url="http://x", oauth=OAUTH), ["get secrets keys"]),
        (resource("ToolServer", "t", openapi={"configMap": KEY}), ["get configmaps keys"]),
        (
            resource(
                "ToolServer",
                "t",
                command=["x"],
                configMap="code",
                env=[{"name": "A", "valueFrom": {"secretKeyRef": KEY}}],
            ),
            ["get configmaps code", "get secrets keys"],
        ),
    ],
)
def test_what_an_author_must_hold(document, rights):
    needed = rights_needed(KINDS[document["kind"]].model_validate(document))
    assert [f"{each.verb} {each.resource} {each.name}" for each in needed] == rights
