"""The README's way to a cluster, and what one then sees of it."""

import json

import httpx
from playwright.async_api import expect

from tests.e2e.cluster import command, kubeconfig_of, leader
from tests.support.browser import chromium, page_at
from tests.support.cli import hivelet, started
from tests.support.manifests import python, resource, swarm, write
from tests.support.servers.prometheus import promtool


async def test_deploy_chat_approve_in_the_console_and_find_why_a_run_failed(space, tmp_path):
    await space.bind("viewer", "author", "policy-author", "caller", "approver", to="--user=ann")
    await space.kubectl("create", "role", "maps", "--verb=*", "--resource=configmaps")
    await space.kubectl("create", "rolebinding", "maps", "--role=maps", "--user=ann")
    flags, folder = ("-n", space.name, "--kubeconfig", await kubeconfig_of(tmp_path, "ann")), tmp_path / "desk"

    async def ann(*args, status=0):
        done = await hivelet(*args, *flags, cwd=folder)
        assert done.status == status, done.out + done.err
        return done

    await hivelet("init", folder, "--template", "desk")
    assert f"Swarm {space.name}/desk: Ready" in (await ann("deploy")).out
    assert "KeyError" in (await ann("send", "billing", "Refund A-9", status=1)).err
    assert "the verb `read`" in (await ann("runs", "logs", status=1)).err
    await space.bind("reader", to="--user=ann")
    assert "amount = INVOICES[invoice]" in (await ann("runs", "show")).out
    failure = json.loads((await space.kubectl("logs", "deployment/hivelet-agent-billing")).out.splitlines()[-1])
    assert failure["run"] == failure["task"] == (await ann("runs", "list", "--json")).run["id"]

    (folder / "billing/ledger/__init__.py").write_text("INVOICES = {'A-9': 900}")
    await ann("deploy")
    (code,) = await space.list("configmaps", "hivelet.dev/code-of")
    assert code["metadata"]["ownerReferences"][0]["name"] == "billing"
    await space.ready("hivelet.dev/agent=billing", 1)
    await ann("runs", "retry", "last", "--no-wait")
    async with started("console", "--no-open", *flags) as relay, chromium() as browser, httpx.AsyncClient() as http:
        url = (await relay.stdout.readline()).decode().strip()
        assert (await http.get(url.split("console")[0] + f"api/{space.name}/runs")).status_code == 401
        async with page_at(browser, url, beside_pods=True) as page:
            await page.get_by_role("link", name="Approvals").click()
            await page.get_by_role("button", name="Approve").click()
            await page.locator(".question a").click()
            await expect(page.get_by_text("Refunded 900 for A-9.").first).to_be_visible()
    assert "FAIL" not in (await ann("doctor")).out
    await space.bind("caller", to="--user=bob")
    others = await command("runs", "list", "-n", space.name, kubeconfig=await kubeconfig_of(tmp_path, "bob"))
    assert (others.status, others.out) == (0, "")


async def test_output_outlives_a_zombie_and_each_role_has_metrics(space, system, tmp_path):
    plan = [python("talk", "print('last words'); raise SystemExit(3)")]
    write(tmp_path, swarm(), resource("Run", "once", swarm="team", plan=plan))
    assert (await command("deploy", tmp_path, "-n", space.name)).status == 0
    await space.ended("once")
    await space.gone("pods", "hivelet.dev/role=zombie")
    assert (await command("runs", "logs", "-n", space.name)).out == "[talk] last words\n"

    async def scraped(place, pod, port):
        page = (
            await place.kubectl("get", "--raw", f"/api/v1/namespaces/{place.name}/pods/{pod}:{port}/proxy/metrics")
        ).out
        promtool("check", "metrics", stdin=page)
        return page

    slices = await system.list("endpointslices", "kubernetes.io/service-name=hivelet-metrics")
    pods = [each["targetRef"]["name"] for found in slices if found["ports"] for each in found["endpoints"]]
    pages = {pod: await scraped(system, pod, 9090) for pod in pods}
    assert "hivelet_operator_leader 1.0" in pages[await leader()]
    for role, line in (
        ("guardian", 'hivelet_decisions_total{action="admit"'),
        ("gateway", 'hivelet_tasks_total{role="zombie"'),
    ):
        assert any(line in page for pod, page in pages.items() if role in pod)
    (builder,) = await space.list("pods", "hivelet.dev/role=builder")
    assert "hivelet_worker_linked 1.0" in await scraped(space, builder["metadata"]["name"], 8081)
