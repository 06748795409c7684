"""Draws the tasks on which matching is reported from four public sets, whose files are not in this repository.

The folder must hold:

- `test.jsonl` of GSM8K: github.com/openai/grade-school-math (Cobbe et al., MIT).
- `HumanEval.jsonl.gz`: github.com/openai/human-eval (Chen et al., MIT).
- `BFCL_v4_simple_python.json`, and the same name in `possible_answer/`: github.com/ShishirPatil/gorilla (Patil et al.,
  Apache 2.0).
- The seven `validate_*.json` of Snips: github.com/sonos/nlu-benchmark (Coucke et al., CC0).
"""

import doctest
import gzip
import json
import subprocess
import sys
import tempfile
from collections.abc import Iterator
from contextlib import suppress
from functools import partial
from itertools import islice
from pathlib import Path
from random import Random
from typing import Any

from mcp import types
from mcp.server import MCPServer

from benchmarks.matching import shop
from benchmarks.matching.tasks import Task, ends_in, extraction
from hivelet.base.values import Json, as_text
from hivelet.capabilities.replies import python_in

_WRITE = "Write this Python function. Reply with its code alone, without the docstring."
_JSON_TYPES = {"dict": "object", "float": "number", "tuple": "array", "any": "string"}


class Functions(MCPServer):
    """Offers the functions of the drawn BFCL tasks, and notes each call."""

    def __init__(self) -> None:
        super().__init__("api", log_level="WARNING")
        self.offered: dict[str, types.Tool] = {}

    async def list_tools(self) -> list[types.Tool]:
        return list(self.offered.values())

    async def call_tool(self, name: str, arguments: dict[str, Any], context: Any = None) -> types.CallToolResult:
        shop.CALLS.append([name, arguments])
        return types.CallToolResult(content=[types.TextContent(type="text", text="Done.")])


def _shuffled(content: bytes, random: Random) -> list[Json]:
    rows = [json.loads(line) for line in content.splitlines() if line.strip()]
    return random.sample(rows, len(rows))


def _gsm8k(folder: Path, random: Random) -> Iterator[Task]:
    for row in _shuffled((folder / "test.jsonl").read_bytes(), random):
        number = float(row["answer"].rpartition("####")[2].replace(",", ""))
        yield Task(
            "math",
            f"{row['question']} Work it out briefly, and end with the number.",
            partial(ends_in, number, row["question"]),
        )


def _snips(folder: Path, random: Random) -> Iterator[Task]:
    files = sorted(folder.glob("validate_*.json"))
    rows = [row["data"] for file in files for each in json.loads(file.read_bytes()).values() for row in each]
    for parts in random.sample(rows, len(rows)):
        slots = {part["entity"]: part["text"].strip() for part in parts if "entity" in part}
        text = "".join(part["text"] for part in parts)
        prompt = (
            f"Copy the words for each field out of this request. Fields: {', '.join(sorted(slots))}. Request: {text}"
        )
        yield extraction(prompt, dict(sorted(slots.items())))


def _as_json_schema(node: Json) -> Json:
    if not isinstance(node, dict):
        return node
    found = {key: _as_json_schema(child) for key, child in node.items()}
    return found | ({"type": _JSON_TYPES.get(node["type"], node["type"])} if isinstance(node.get("type"), str) else {})


def _is_allowed(value: Json, allowed: Json) -> bool:
    """Compares a value as BFCL does: each field has a list of right values, in which "" means that it may be absent."""
    if isinstance(allowed, dict):
        return (
            isinstance(value, dict)
            and value.keys() <= allowed.keys()
            and all(any(_is_allowed(value.get(key, ""), each) for each in right) for key, right in allowed.items())
        )
    if isinstance(allowed, list):
        return isinstance(value, list) and len(value) == len(allowed) and all(map(_is_allowed, value, allowed))
    if isinstance(allowed, str) and isinstance(value, str):
        dropped = str.maketrans("", "", " ,./-_*^")
        return value.lower().translate(dropped) == allowed.lower().translate(dropped)
    return bool(value == allowed)


def _made_the_call(allowed: Json, result: Json) -> bool:
    return len(shop.CALLS) == 1 and _is_allowed(shop.CALLS[0][1], allowed)


def _bfcl(folder: Path, random: Random, server: Functions) -> Iterator[Task]:
    name = "BFCL_v4_simple_python.json"
    answers = {
        row["id"]: row["ground_truth"][0] for row in _shuffled((folder / "possible_answer" / name).read_bytes(), random)
    }
    for row in _shuffled((folder / name).read_bytes(), random):
        (function,), (allowed,) = row["function"], answers[row["id"]].values()
        if (tool := function["name"].replace(".", "_")) not in server.offered:
            schema = _as_json_schema(function["parameters"])
            server.offered[tool] = types.Tool(name=tool, description=function["description"], input_schema=schema)
            text = row["question"][0][0]["content"]
            yield Task("tools", text, partial(_made_the_call, allowed), {"tools": [f"api/{tool}"]})


def _runs(code: str, test: str) -> bool:
    """Runs a model's code on this machine, as a zombie does in local mode."""
    with tempfile.TemporaryDirectory() as folder, suppress(subprocess.TimeoutExpired):
        Path(folder, "answer.py").write_text(code)
        done = subprocess.run([sys.executable, "-c", test], cwd=folder, input=b"", capture_output=True, timeout=10)
        return not done.returncode
    return False


def _passes(test: str, result: Json) -> bool:
    return _runs(python_in(as_text(result)) or "", test)


def _human_eval(folder: Path, random: Random) -> Iterator[Task]:
    """Takes the tasks whose prompts have examples. Those are the task's own check, and the set's tests grade it."""
    for row in _shuffled(gzip.decompress((folder / "HumanEval.jsonl.gz").read_bytes()), random):
        try:
            examples = doctest.DocTestParser().get_examples(row["prompt"].replace('"""', "").replace("'''", ""))
        except ValueError:
            continue
        lines = [f"assert ({each.source.strip()}) == ({each.want.strip() or None})" for each in examples]
        check = "\n".join(["from answer import *", *lines])
        if lines and _runs(row["prompt"] + row["canonical_solution"], check):
            text = f"{_WRITE}\n\n{row['prompt'].strip()}"
            test = f"from answer import *\n{row['test']}\ncheck({row['entry_point']})"
            yield Task("code", text, partial(_passes, test), {"check": check})


def public_tasks(folder: Path, seed: int, each: int, server: Functions) -> list[Task]:
    """Returns `each` tasks from every set, and adds the functions that they need to `server`."""
    sets = (_snips, partial(_bfcl, server=server), _gsm8k, _human_eval)
    return [task for tasks in sets for task in islice(tasks(folder, Random(seed)), each)]
