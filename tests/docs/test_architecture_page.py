"""What docs/architecture.md says about the source is true."""

import os
import re
import shutil
import subprocess
import sys
import textwrap

from tests.support.docs import blocks
from tests.support.manifests import ROOT, agent, write

PAGE = "docs/architecture.md"
PROGRAM = """
import sys
import hivelet
from hivelet.testing import Hive

assert hivelet.__file__.startswith(sys.argv[1])
agent = hivelet.Agent()
agent.schema("order.placed", {"type": "object"})

@agent.task
async def main(ctx):
    return await ctx.event_types()

with Hive() as hive:
    print(hive.start(sys.argv[2], agents={"a": agent}).run("a").result)
"""


def test_every_file_that_it_names_exists():
    named = re.findall(r"`([\w/]+(?:\.py|\.lua|/))`", (ROOT / PAGE).read_text())
    paths = [f"/{each.relative_to(ROOT)}" for top in ("runtime", "operator") for each in (ROOT / top).rglob("*")]
    assert named
    for name in named:
        assert (ROOT / name).exists() or any(path.endswith(f"/{name.rstrip('/')}") for path in paths), name


def test_a_new_effect_touches_its_message_its_feature_and_the_context(tmp_path):
    package = shutil.copytree(ROOT / "runtime/hivelet", tmp_path / "hivelet")
    message, handler, registration, method = blocks("python", PAGE)
    imported = "\nfrom hivelet.protocol.worker.effects import ListEventTypes\nfrom hivelet."

    def change(path, after="", before="", insert=""):
        text = (package / path).read_text()
        assert before in text
        text = text.replace(before, insert + before, 1) + after
        (package / path).write_text(
            text if path.startswith("protocol") else text.replace("\nfrom hivelet.", imported, 1)
        )

    change("protocol/worker/effects.py", after=message)
    change(
        "gateway/features/events/effects.py",
        after=textwrap.indent(handler, " " * 4),
        before="        table.add(",
        insert=textwrap.indent(registration, " " * 8),
    )
    change("sdk/context.py", before="    async def publish(", insert=textwrap.indent(method, " " * 4))
    manifest = write(tmp_path, agent("a", events={"publish": ["order.*"]}))
    command = [sys.executable, "-c", PROGRAM, str(package), str(manifest)]
    ran = subprocess.run(command, env={**os.environ, "PYTHONPATH": str(tmp_path)}, capture_output=True, text=True)
    assert ran.stdout == "['order.placed']\n", ran.stderr
