"""`hivelet dev` on a small disk of its own, which fills up."""

import shutil
import subprocess

import pytest

from tests.support.cli import HIVELET, finished, started
from tests.support.manifests import agent, write

# In namespaces of its own, so that it takes no rights and leaves no mount behind.
PRIVATE = ["--user", "--map-root-user", "--mount", "sh", "-c"]
FILL = "cat /dev/zero >filler 2>/dev/null"


@pytest.fixture
def on_a_small_disk(tmp_path):
    (disk := tmp_path / "disk").mkdir()
    mount = f"mount -t tmpfs -o size=2m tmpfs {disk} && cd {disk}"
    if not shutil.which("unshare") or subprocess.run(["unshare", *PRIVATE, mount], check=False).returncode:
        pytest.skip("This system cannot mount a small disk for one process.")
    manifests = write(tmp_path, agent("a", "@agent.task\nasync def main(ctx, text: str): return text"))
    return lambda script: started(
        *PRIVATE, f"{mount}; dev='{HIVELET} dev --port 0 {manifests}'; {script}", program="unshare"
    )


async def test_dev_names_a_disk_that_is_full_at_its_start(on_a_small_disk, tmp_path):
    async with on_a_small_disk(f"{FILL}; exec $dev") as process:
        done = await finished(process)
    assert (done.status, f"The disk at {tmp_path / 'disk'}, " in done.err) == (1, True), done.err
    assert "Traceback" not in done.err


@pytest.mark.own_redis
async def test_dev_names_a_disk_that_fills_up_and_goes_on_once_there_is_room(on_a_small_disk, tmp_path):
    script = f"""
    $dev >/dev/null 2>../log & trap "kill $!" EXIT
    said() {{ until grep -q "$1" ../log; do sleep 0.1; done; }}
    said Ready; {FILL}
    {HIVELET} send a {"x" * 20_000} >/dev/null 2>&1 &
    said "is full"; rm filler; said "Redis is back"; wait $!
    {HIVELET} send a again
    """
    async with on_a_small_disk(script) as process:
        assert (await finished(process)).out == "again\n"
    assert f"The disk at {tmp_path / 'disk'}, " in (log := (tmp_path / "log").read_text())
    assert "Traceback" not in log
