"""Traces, and the names of the metrics."""

import json
import re

import pytest

from hivelet.base import metrics
from tests.support.manifests import ODD, ROOT, agent, python, rated, swarm
from tests.support.servers.model import calls
from tests.support.servers.prometheus import MONITORING
from tests.support.servers.spans import spans_in


@pytest.mark.parametrize("prompts", [False, True])
async def test_a_run_is_one_trace_and_has_prompts_only_if_asked(start, model, crm, listener, monkeypatch, prompts):
    monkeypatch.setenv("OTEL_EXPORTER_OTLP_ENDPOINT", listener.url)
    monkeypatch.setenv("OTEL_INSTRUMENTATION_GENAI_CAPTURE_MESSAGE_CONTENT", str(prompts))
    model.script = [calls("crm__find_invoice", id="private"), "It is private."]
    plan = [
        python("count", "print('private')"),
        {"id": "ask", "agent": "clerk", "input": {"text": "$count.result.stdout"}},
        {"id": "end", "agent": "odd", "dependsOn": ["ask"]},
    ]
    members = agent("clerk", tools=["crm/*"], mcpServers=[crm.spec()]), agent("odd", ODD)
    async with start(swarm(agents=["clerk", "odd"]), *members, rated(model.url, "small", 1, 2)) as hive:
        run = await hive.run("team", plan=plan)
    bodies = [body for path, _, body in listener.requests if path == "/v1/traces"]
    spans = spans_in(bodies)
    names = {span.id: span.name.removeprefix("invoke_agent ") for span in spans}
    assert {span.trace for span in spans} == {run.id}
    assert sorted((names.get(span.parent, ""), span.name) for span in spans) == [
        ("", "invoke_agent team/orchestrator"),
        *[("clerk", "chat small")] * 2,
        ("clerk", "execute_tool crm/find_invoice"),
        ("odd", "step len"),
        *(("team/orchestrator", f"invoke_agent {name}") for name in ("clerk", "odd", "team/zombie")),
        ("team/zombie", "execute_tool run_python"),
    ]
    by_name = {span.name: span for span in spans}
    chat = by_name["chat small"].has
    assert [chat[f"gen_ai.{key}"] for key in ("provider.name", "usage.input_tokens", "usage.output_tokens")] == [
        "openai",
        "10",
        "5",
    ]
    assert by_name["invoke_agent odd"].has["error.type"] == "MyOwnWord"
    assert 0 < by_name["execute_tool run_python"].nanos < by_name["invoke_agent team/zombie"].nanos
    assert (b"private" in b"".join(bodies)) == prompts
    if prompts:
        assert json.loads(chat["gen_ai.output.messages"])[0]["parts"] == [{"type": "text", "content": "It is private."}]


def test_the_rules_the_dashboard_and_the_manual_name_real_metrics():
    real = {family.name for family in metrics.REGISTRY.collect() if family.name.startswith("hivelet_")}
    named = [
        {re.sub("_(total|bucket)$", "", name) for name in re.findall(r"hivelet_(?!worker_)\w+", file.read_text())}
        for file in (*MONITORING.iterdir(), ROOT / "docs/reference/telemetry.md")
    ]
    assert named[0] | named[1] <= named[2] == real
