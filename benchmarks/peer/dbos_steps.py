"""Three steps on DBOS. It runs in DBOS's own environment, and takes a port and the URL of a Postgres database."""

import sys
from typing import Any

import uvicorn
from dbos import DBOS
from fastapi import FastAPI

app = FastAPI()
DBOS(config={"name": "steps", "system_database_url": sys.argv[2], "log_level": "ERROR"})


@DBOS.step()
async def parse(text: str) -> dict[str, list[str]]:
    return {"words": text.split()}


@DBOS.step()
async def shout(words: list[str]) -> dict[str, list[str]]:
    return {"words": [word.upper() for word in words]}


@DBOS.step()
async def join(words: list[str]) -> dict[str, str]:
    return {"answer": "-".join(words)}


@DBOS.workflow()
async def steps(text: str) -> Any:
    return await join((await shout((await parse(text))["words"]))["words"])


@app.post("/")
async def send(request: dict[str, Any]) -> dict[str, Any]:
    """A bare route. It only has the shapes of A2A, so that one load generator serves every framework."""
    result = await steps(request["params"]["message"]["parts"][0]["text"])
    task = {"status": {"state": "TASK_STATE_COMPLETED"}, "artifacts": [{"parts": [{"data": result}]}]}
    return {"result": {"task": task}}


DBOS.launch()
uvicorn.run(app, host="127.0.0.1", port=int(sys.argv[1]), log_level="error")
