"""A real model holds a conversation whose third turn needs an id that only a tool gave, in the first.

python -m benchmarks.follow_up openai/NAME http://127.0.0.1:8081/v1 [TIMES]
"""

import asyncio
import sys
import time

from benchmarks.dev import dev
from benchmarks.figures import row, spread
from hivelet import Client
from tests.support.manifests import agent, profile

CODE = '''
import secrets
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
    # The conversation's text must not hold the id, or the test would pass without the tool's result.
    return {"open": len(bookings)} if any(id in reply for id in bookings) else {"open": len(bookings), "reply": reply}

@agent.task
def reset():
    bookings.clear()
'''
INSTRUCTIONS = "You book and cancel tables for a restaurant, with your tools. Be brief."
TURNS = ("Book a table for 2 people on Friday.", "Thanks. What is 2 + 3?", "Please cancel my booking.")


async def main(name: str, url: str, times: int) -> None:
    for thinking in (True, False):
        real = profile(url, model={"name": name, "parameters": {"enable_thinking": thinking, "timeout": 900}})
        right, seconds = 0, []
        async with (
            dev(agent("desk", CODE, instructions=INSTRUCTIONS), real) as hive,
            Client(hive.url, hive.token) as client,
        ):
            for _ in range(times):
                await client.call("desk", task="reset")
                session, begun = await client.start_session("desk"), time.monotonic()
                runs = [await client.send("desk", text, session=session) for text in TURNS]
                right += [run.result and run.result["open"] for run in runs] == [1, 1, 0]
                seconds.append(time.monotonic() - begun)
                print([run.error or run.result for run in runs], file=sys.stderr)
        row(f"Thinking {'on' if thinking else 'off'}", f"{right} of {times}", spread(seconds, "s"))


if __name__ == "__main__":
    if len(sys.argv) not in (3, 4):
        sys.exit(__doc__)
    asyncio.run(main(sys.argv[1], sys.argv[2], int(sys.argv[3]) if sys.argv[3:] else 3))
