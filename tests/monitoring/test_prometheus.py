"""Metrics, alerts and the dashboard's queries, on a real Prometheus."""

import json
import re

import httpx
import yaml
from prometheus_client import generate_latest

from hivelet.base.metrics import SummedMetrics
from tests.support.manifests import ODD, agent, rated
from tests.support.servers.prometheus import MONITORING, prometheus, promtool
from tests.support.waiting import until


async def test_prometheus_reads_the_gateway_and_answers_the_dashboards_queries(start, model, tmp_path):
    model.script = lambda request: "Hi."
    panels = json.loads((MONITORING / "dashboard.json").read_text())["panels"]
    queries = [each["expr"].replace("$__rate_interval", "1m") for chain in panels for each in chain["targets"]]
    async with (
        start(agent("clerk"), agent("odd", ODD), rated(model.url, "small", 1, 2)) as hive,
        prometheus(tmp_path, {"hivelet-gateway": hive.started.url}) as query,
        httpx.AsyncClient() as http,
    ):
        for name in ("clerk", "odd"):
            await hive.run(name, {"text": "Hi"})
        page = (await http.get(f"{hive.started.url}/metrics")).text
        promtool("check", "metrics", stdin=page)
        assert 'hivelet_runs_total{reason="Other",state="failed"}' in page
        assert 'hivelet_model_tokens_total{model="small",namespace="default"}' in page
        assert not re.search("clerk|MyOwnWord", page)
        promtool("check", "metrics", stdin=(totals := generate_latest(SummedMetrics()).decode()))
        assert ("hivelet_model_tokens_total " in totals, re.search("small|namespace=", totals)) == (True, None)
        for text in (text for text in queries if "reconciles" not in text):
            await until(lambda text=text: query(text))
        assert {each["metric"]["alertname"] for each in await query("ALERTS")} >= {"HiveletGuardianDown"}
        assert not await query('ALERTS{alertname="HiveletGatewayDown"}')


def test_each_alert_fires_on_its_fault_and_none_on_a_sound_platform(tmp_path):
    rules = yaml.safe_load((MONITORING / "rules.yaml").read_text())["groups"][0]["rules"]
    sound = {
        'up{job="hivelet-gateway"}': "1+0x40",
        'up{job="hivelet-guardian"}': "1+0x40",
        "hivelet_operator_leader": "1+0x40",
        'hivelet_store_bytes{kind="used"}': "90+0x40",
        'hivelet_store_bytes{kind="max"}': "0+0x40",
        'hivelet_backlog{of="tasks"}': "5+0x40",
        "hivelet_tasks_total": "0+9x40",
        'hivelet_runs_total{state="completed"}': "0+9x40",
        'hivelet_runs_total{state="failed"}': "0+1x40",
        'hivelet_model_calls_total{outcome="answered"}': "0+9x40",
    }
    faults = {
        "": {},
        "GatewayDown": {'up{job="hivelet-gateway"}': "0+0x40"},
        "GuardianDown": {'up{job="hivelet-guardian"}': "0+0x40"},
        "NoOperator": {"hivelet_operator_leader": "0+0x40"},
        "StoreDown": {"hivelet_store_failures_total": "0+9x40"},
        "StoreNearlyFull": {'hivelet_store_bytes{kind="max"}': "100+0x40"},
        "TasksStuck": {"hivelet_tasks_total": "7+0x40"},
        "RunsFailing": {'hivelet_runs_total{state="failed"}': "0+9x40"},
        "ModelsFailing": {'hivelet_model_calls_total{outcome="failed"}': "0+9x40"},
        "ReconcilesFailing": {'hivelet_reconciles_total{outcome="failed"}': "0+1x40"},
    }
    assert [each["alert"] for each in rules] == [f"Hivelet{name}" for name in faults if name]
    tests = [
        {
            "input_series": [{"series": series, "values": values} for series, values in (sound | fault).items()],
            "promql_expr_test": [
                {
                    "expr": "count by (alertname) (ALERTS{alertstate='firing'})",
                    "eval_time": "35m",
                    "exp_samples": [{"labels": f'{{alertname="Hivelet{name}"}}', "value": 1}] if name else [],
                }
            ],
            "interval": "1m",
        }
        for name, fault in faults.items()
    ]
    (file := tmp_path / "cases.json").write_text(
        json.dumps({"rule_files": [str(MONITORING / "rules.yaml")], "tests": tests})
    )
    assert "SUCCESS" in promtool("test", "rules", file)
