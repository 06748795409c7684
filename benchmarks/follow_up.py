"""A real model holds a conversation whose third turn needs an id that only a tool gave, in the first.

python -m benchmarks.follow_up openai/NAME http://127.0.0.1:8081/v1 [TIMES]
"""

import asyncio
import json
import sys
import time

from benchmarks.dev import dev
from benchmarks.figures import row, spread
from hivelet import Client
from tests.support.manifests import agent, profile

CODE = '''
import re, secrets
bookings = set()

@agent.tool
def book_table(day: str, people: int) -> dict:
    """Books a table."""
    bookings.add(id := f"B-{secrets.randbelow(9_000) + 1_000}")
    return {"booking_id": id}

@agent.tool
def cancel_booking(booking_id: str) -> str:
    """Cancels a booking."""
    bookings.remove(booking_id)
    return "Canceled."

@agent.task
async def main(ctx, text: str):
    reply = await ctx.invoke(text, history=True)
    # Only the tool's result may hold the id, or the conversation's text alone would do.
    return "Done." if re.search(r"B-\\d+", reply) else reply

@agent.task
def count():
    return len(bookings)

@agent.task
def reset():
    bookings.clear()
'''
INSTRUCTIONS = "You book and cancel tables for a restaurant. Nothing happens unless you call a tool. Be brief."
TURNS = ("Book a table for 2 people on Friday.", "Thanks. What is 2 + 3?", "Please cancel my booking.")


async def main(name: str, url: str, times: int) -> None:
    for thinking in (True, False):
        real = profile(url, model={"name": name, "parameters": {"enable_thinking": thinking, "temperature": 0.3}})
        right, seconds = 0, []
        async with (
            dev(agent("desk", CODE, instructions=INSTRUCTIONS), real) as hive,
            Client(hive.url, hive.token) as client,
        ):
            for _ in range(times):
                await client.call("desk", task="reset")
                session, begun, counts = await client.start_session("desk", user="ada"), time.monotonic(), []
                for text in TURNS:
                    run = await client.send("desk", text, session=session)
                    counts.append(run.state == "completed" and [await client.call("desk", task="count")])
                    print(run.error or run.result, file=sys.stderr)
                right += counts == [[1], [1], [0]]
                seconds.append(time.monotonic() - begun)
            thoughts = json.dumps(await client.export_user("ada")).count("reasoning_content")
        row(f"Thinking {'on' if thinking else 'off'}", f"{right} of {times}", str(thoughts), spread(seconds, "s"))


if __name__ == "__main__":
    if len(sys.argv) not in (3, 4):
        sys.exit(__doc__)
    asyncio.run(main(sys.argv[1], sys.argv[2], int(sys.argv[3]) if sys.argv[3:] else 3))
