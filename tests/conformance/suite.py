"""Runs the official MCP conformance suite on Node.js from conda-forge, and reads its results."""

import asyncio
import json
import re
from dataclasses import dataclass
from pathlib import Path

import yaml

from tests.support.manifests import ROOT
from tests.support.servers.node import installed_node

FOLDER = ROOT / ".venv/conformance"
PACKAGE = FOLDER / "node_modules/@modelcontextprotocol/conformance"
REVISIONS = ["2025-11-25", "2026-07-28"]


@dataclass(frozen=True)
class Results:
    required: list[str]
    """The scenarios that the revision requires. The suite also runs others, which it does not score."""
    checks: dict[str, list[dict]]
    """The checks of each scenario that ran."""

    def failures(self):
        """Maps each required scenario that failed to the sorted ids of its failed checks."""
        assert [name for name in self.required if not self.checks.get(name)] == [], "These scenarios did not run."
        failed = {
            name: sorted({check["id"] for check in self.checks[name] if check["status"] == "FAILURE"})
            for name in self.required
        }
        return {name: ids for name, ids in failed.items() if ids}

    def summary(self):
        """Returns the figures, and then the message of each failure and warning."""
        checks = [(name, check) for name in self.required for check in self.checks[name]]
        statuses = [check["status"] for _, check in checks]
        counts = ", ".join(f"{statuses.count(each)} {each}" for each in ("SUCCESS", "FAILURE", "WARNING", "SKIPPED"))
        passed = len(self.required) - len(self.failures())
        problems = [
            f"  {check['status']} {name}:{check['id']}: {str(check.get('errorMessage'))[:200]}"
            for name, check in checks
            if check["status"] in ("FAILURE", "WARNING")
        ]
        return "\n".join([f"{passed} of {len(self.required)} required scenarios pass. Checks: {counts}.", *problems])


async def run_suite(side, revision, folder, *arguments):
    """Runs the scenarios that a revision of MCP requires of a `server` or a `client`."""
    node = await installed_node(Path(__file__).parent, FOLDER)
    command = [node, PACKAGE / "dist/index.js", side, "--requirements", revision, "--output-dir", folder, *arguments]
    with open(folder / "suite.log", "w") as log:
        process = await asyncio.create_subprocess_exec(*command, stdout=log, stderr=log)
        try:
            await process.wait()
        finally:
            if process.returncode is None:
                process.kill()
    checks = {}
    for path in folder.rglob("checks.json"):
        scenario = re.sub(rf"^{side}-|-\d{{4}}-\d\d-\d\dT.*", "", path.parent.relative_to(folder).as_posix())
        checks[scenario] = json.loads(path.read_text())
    assert checks, (folder / "suite.log").read_text()
    return Results(yaml.safe_load((PACKAGE / f"requirements/{revision}.yaml").read_text())[side], checks)


def expected_failures(side, revision):
    """Returns the committed list, in the form of `Results.failures`."""
    listed = yaml.safe_load(Path(__file__).with_name(f"{side}-failures.yaml").read_text())[revision]
    return {scenario: sorted(ids) for scenario, ids in listed.items()}
