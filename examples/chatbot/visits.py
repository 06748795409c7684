"""Two sessions of one user: `python visits.py URL TOKEN`. The second knows what was said in the first."""

import asyncio
import sys

from hivelet import Client


async def main(url: str, token: str) -> None:
    async with Client(url, token) as hive:
        for text in ("I am vegetarian.", "What should I cook tonight?"):
            session = await hive.start_session("concierge", user="ada")
            run = await hive.send("concierge", text, session=session)
            print(f"> {text}\n{run.error or run.result}\n({run.route and run.route['why']})\n")
            await hive.end_session(session)


if __name__ == "__main__":
    asyncio.run(main(*sys.argv[1:]))
