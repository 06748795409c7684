"""A schedule's scheduled runs. The tests make a time due by editing the status, as a clock that jumps would."""

import json
from datetime import UTC, datetime, timedelta

from tests.e2e.cluster import condition, pod, service
from tests.support.manifests import agent, resource
from tests.support.waiting import until

CODE = """
@agent.task
async def main(ctx, text: str):
    if text == "wait":
        await ctx.sleep(600)
    return 1 / len(text)
"""
HOOK = """
from http.server import BaseHTTPRequestHandler, HTTPServer

class Handler(BaseHTTPRequestHandler):
    refusals = [503]

    def do_POST(self):
        body, status = self.rfile.read(int(self.headers["Content-Length"])), (self.refusals or [200]).pop()
        if status == 200 and self.headers["Hivelet-Signature"]:
            print(body.decode(), flush=True)
        self.send_response_only(status)
        self.end_headers()

HTTPServer(("", 8000), Handler).serve_forever()
"""


async def scheduled_runs(space, name):
    runs = await space.list("runs", "hivelet.dev/schedule")
    return [each["metadata"]["name"] for each in runs if each["metadata"]["ownerReferences"][0]["name"] == name]


async def fire(space, name, hours_ago):
    """Returns the scheduled run's name."""
    await space.reaches(f"run/{name}", type="Ready", status="True")
    due = datetime.now(UTC) - timedelta(hours=hours_ago)
    stamp = f"{due:%Y-%m-%dT%H}:00:00Z"
    await space.kubectl(
        "patch",
        f"run/{name}",
        "--subresource=status",
        "--type=merge",
        "-p",
        json.dumps({"status": {"nextScheduleTime": stamp}}),
    )

    async def passed():
        return (await space.get(f"run/{name}"))["status"]["nextScheduleTime"] > stamp

    await until(passed, every=0.3)
    return f"{name}-{due:%Y%m%d-%H}00"


def scheduled(name, goal, **schedule):
    """Its own times are far from now."""
    cron = f"0 {(datetime.now(UTC).hour + 3) % 24} 29 2 *"
    return resource("Run", name, agent="a", goal=goal, schedule={"cron": cron, **schedule})


async def test_a_schedule_fires_by_the_clock_as_its_author(space):
    await space.bind("viewer", "author", to="--user=ann")
    await space.apply(agent("a", CODE))
    minutely = resource(
        "Run", "minutely", agent="a", goal="ab", schedule={"cron": "* * * * *", "timeZone": "Asia/Kolkata"}
    )
    await space.apply(minutely, flags=["--as=ann"])
    wrong = await space.apply(scheduled("wrong", "", timeZone="Europe/Pariss"), check=False)
    assert "Did you mean `Europe/Paris`" in wrong.err

    await space.apply(scheduled("kept", "a", history=2))
    made = [await fire(space, "kept", 3)]
    assert (await space.ended(made[0]))["result"] == 1
    uid = (await space.get(f"run/{made[0]}"))["metadata"]["uid"]
    # As after a crash between the scheduled run and its record.
    await fire(space, "kept", 3)
    assert [(await space.get(f"run/{name}"))["metadata"]["uid"] for name in await scheduled_runs(space, "kept")] == [
        uid
    ]
    await space.apply(scheduled("kept", "abcd", history=2))
    for hours in (2, 1):
        made.append(await fire(space, "kept", hours))
        assert (await space.ended(made[-1]))["result"] == 0.25

    async def pruned():
        return await scheduled_runs(space, "kept") == made[1:]

    await until(pruned, every=0.3)
    first = (await until(lambda: scheduled_runs(space, "minutely"), seconds=70, every=0.5))[0]
    assert (await space.ended(first))["result"] == 0.5
    assert (
        json.loads((await space.get(f"run/{first}"))["metadata"]["annotations"]["hivelet.dev/caller"])["name"] == "ann"
    )
    await space.kubectl("delete", "run/minutely", "run/kept")
    await space.gone("runs", "hivelet.dev/schedule")


async def test_overlaps_follow_their_policy_and_a_failure_is_told_once(space):
    await space.apply(agent("a", CODE), pod("hook", ["python", "-c", HOOK]), service("hook", 8000))
    await space.apply(*(scheduled(policy, "wait", overlap=policy) for policy in ("skip", "allow", "replace")))
    await space.apply(scheduled("failing", "", notify={"url": "http://hook:8000/failed"}))
    failed = await fire(space, "failing", 1)
    for policy, kept in (("skip", slice(1)), ("allow", slice(2)), ("replace", slice(1, 2))):
        made = [await fire(space, policy, hours) for hours in (2, 1)]
        assert await scheduled_runs(space, policy) == made[kept]
    assert "Skipped" in [event["reason"] for event in await space.list("events")]

    async def told():
        return (await space.get("run/failing"))["status"].get("notified") == [failed]

    await until(told, every=0.5)
    await space.poke("run/failing")
    await space.kubectl("delete", "agent/a")
    assert "no Agent `a`" in condition(await space.reaches("run/failing", status="False"))["message"]
    notice = json.loads((await space.kubectl("logs", "hook")).out)
    assert (notice["schedule"], notice["run"], notice["reason"]) == ("failing", failed, "AgentError")
