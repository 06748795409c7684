"""The `prometheus` and `promtool` on PATH."""

import json
import subprocess
from contextlib import asynccontextmanager

import httpx

from tests.support.manifests import ROOT
from tests.support.servers.programs import free_port, server

MONITORING = ROOT / "charts/hivelet/monitoring"


def promtool(*args, stdin=None):
    done = subprocess.run(["promtool", *args], input=stdin, capture_output=True, text=True)
    assert done.returncode == 0, done.stdout + done.stderr
    return done.stdout


@asynccontextmanager
async def prometheus(folder, jobs):
    """Scrapes each job's URL, under the chart's rules. It gives a function from a query to its series."""
    scrapes = [
        {"job_name": job, "static_configs": [{"targets": [url.partition("//")[2]]}]} for job, url in jobs.items()
    ]
    config = {"global": {"scrape_interval": "250ms", "evaluation_interval": "250ms"}, "scrape_configs": scrapes}
    (file := folder / "prometheus.json").write_text(
        json.dumps({**config, "rule_files": [str(MONITORING / "rules.yaml")]})
    )
    port = free_port()
    flags = (f"--config.file={file}", f"--web.listen-address=127.0.0.1:{port}", "--storage.tsdb.path=data")
    async with server(folder / "prometheus", port, "prometheus", *flags), httpx.AsyncClient() as http:

        async def query(text):
            reply = await http.get(f"http://127.0.0.1:{port}/api/v1/query", params={"query": text})
            assert reply.status_code in (200, 503), reply.text
            return reply.json()["data"]["result"] if reply.is_success else []

        yield query
