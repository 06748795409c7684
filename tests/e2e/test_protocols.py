"""External agents, events and the other protocols, in a cluster."""

import os
import sys

import openai
import pytest
import yaml

from hivelet import Client, HiveletError
from tests.e2e.cluster import SYSTEM, command, gateway
from tests.support.cli import hivelet
from tests.support.manifests import ROOT, agent, resource
from tests.support.mcp import mcp_at
from tests.support.waiting import until

ROLE = """
apiVersion: rbac.authorization.k8s.io/v1
kind: Role
metadata: {name: one}
rules: [{apiGroups: [hivelet.dev], resources: [agents], resourceNames: [convert], verbs: [call]}]
"""


async def test_an_image_on_plain_a2a_sdk_is_a_swarms_member(space):
    text = (ROOT / "examples/13-a2a-and-mcp/outside.yaml").read_text()
    await space.apply(*yaml.safe_load_all(text.replace("shouter:1", os.environ["HIVELET_E2E_OUTSIDE_IMAGE"])))
    assert (await space.ended("shout"))["result"] == "HELLO!"
    (pod,) = await space.list("pods", "hivelet.dev/agent=shouter")
    assert [volume["name"] for volume in pod["spec"]["volumes"]] == ["tmp"]
    (fence,) = await space.list("networkpolicies", "hivelet.dev/agent=shouter")
    assert "gateway" in fence["spec"]["ingress"][0]["from"][0]["podSelector"]["matchLabels"].values()

    await space.apply(
        agent("by-url", a2a={"url": "http://hivelet-agent-shouter:9000"}), resource("Run", "r", agent="by-url")
    )
    await space.reaches("run/r", reason="InputRequired")
    id = (await command("approvals", "-n", space.name)).out.split()[0]
    assert (await command("answer", id, "late", "-n", space.name)).status == 0
    assert (await space.ended("r"))["result"] == "LATE!"
    await space.kubectl("delete", "agents", "--all")
    await space.gone("services,networkpolicies,pods", "hivelet.dev/agent")


async def test_rbac_decides_who_publishes_and_whom_a_client_sees_and_a_ticket_outlives_its_pod(space):
    await space.kubectl("apply", "-f", ROOT / "examples/10-state-machine", "-f", ROOT / "examples/02-tool")
    assert (await space.ended("marathon"))["result"] == 26.219
    await space.reaches("agent/tickets", status="True")
    token = await space.token()
    async with gateway() as url, Client(url, token, namespace=space.name) as client:
        for wrong in (client.publish("ticket.opened"), client.register_schema("ticket.opened", {})):
            with pytest.raises(HiveletError, match="Denied"):
                await wrong
        await space.bind("publisher")
        await space.kubectl("apply", "-f", "-", stdin=ROLE)
        await space.kubectl("create", "rolebinding", "one", "--role=one", f"--serviceaccount={space.name}:default")
        async with (
            openai.AsyncOpenAI(base_url=f"{url}/v1", api_key=token) as chat,
            mcp_at(f"{url}/mcp/{space.name}", token) as tools,
        ):
            assert [model.id async for model in chat.models.list()] == [f"{space.name}/convert"]
            assert [tool.name for tool in (await tools.list_tools()).tools] == [
                "convert",
                "hivelet_discover",
                "hivelet_resume",
            ]
            assert (await tools.call_tool("tickets", {})).is_error

        await space.bind("reader")
        id = (await client.publish("ticket.opened", {"title": "No sound"}, subject="7"))["tickets"]
        await client.publish("ticket.answered", {"by": "ada"}, subject="7")
        await space.kubectl("delete", "pods", "-l", "hivelet.dev/agent=tickets")
        await client.publish("ticket.rated", {"stars": 5}, subject="7")

        async def result():
            return (await client.get("tickets", id)).result

        assert (await until(result, every=0.3))["state"] == "closed"


CALLS_ITS_CARD = """
import asyncio, httpx, sys
from a2a.client import ClientConfig, create_client
from a2a.types import a2a_pb2 as a2a

async def main(url, token):
    async with httpx.AsyncClient(headers={"Authorization": f"Bearer {token}"}) as http:
        card = (await http.get(f"{url}/.well-known/agent-card.json")).json()
        assert {each["url"] for each in card["supportedInterfaces"]} == {url}, card
        client = await create_client(url, ClientConfig(streaming=False, httpx_client=http))
        message = a2a.Message(message_id=url, role=a2a.ROLE_USER, parts=[a2a.Part(text="bo")])
        async for reply in client.send_message(a2a.SendMessageRequest(message=message)):
            print(reply.task.artifacts[0].parts[0].text)

asyncio.run(main(*sys.argv[1:]))
"""


async def test_a_cards_url_works_in_the_cluster_and_through_a_port_forward(space):
    await space.kubectl("apply", "-f", ROOT / "examples/03-step-graph")
    await space.bind("caller")
    await space.reaches("agent/greeter", status="True")
    path, token = f"/a2a/{space.name}/greeter", await space.token()
    inside = ("python", "-c", CALLS_ITS_CARD, f"http://hivelet-gateway.{SYSTEM}:8080{path}", token)
    assert (await space.kubectl("exec", "deployment/hivelet-agent-greeter", "--", *inside)).out == "Hello, Bo!\n"
    async with gateway() as url:
        assert (await hivelet("-c", CALLS_ITS_CARD, url + path, token, program=sys.executable)).out == "Hello, Bo!\n"
