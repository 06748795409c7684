"""Signals a pod's processes. Deleting the pod, even by force, would let them say goodbye."""

from contextlib import asynccontextmanager
from signal import SIGKILL

from tests.e2e.cluster import Namespace, pod

# It sees only its own node's processes, and so takes a cluster of one node.
KILL = """
import glob, os, sys
for folder in glob.glob("/proc/[0-9]*"):
    try:
        name, group = (open(f"{folder}/{file}").read().strip().replace("_", "-") for file in ("comm", "cgroup"))
        if name == sys.argv[1] or (f"pod{sys.argv[1]}" in group and name != "pause"):
            os.kill(int(folder[6:]), int(sys.argv[2]))
            print(name)
    except OSError:
        pass
"""


@asynccontextmanager
async def reaper():
    """Yields a function that takes a pod's UID or `kube-apiserver`, and perhaps a signal, and gives how it went."""
    space, own = Namespace("hivelet-reaper"), pod("reaper", ["sleep", "86400"], hostPID=True)
    own["spec"]["securityContext"] = {"runAsUser": 0}
    del own["spec"]["containers"][0]["securityContext"]
    await space.create({})
    await space.apply(own)
    await space.ready("app=reaper", 1)
    try:
        yield lambda victim, number=SIGKILL: space.kubectl(
            "exec", "reaper", "--", "python", "-Sc", KILL, victim, str(int(number)), check=False
        )
    finally:
        await space.kubectl("delete", "pod/reaper", check=False)
