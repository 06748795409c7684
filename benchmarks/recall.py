"""How fast and how completely memory finds: `recall.py CLINC_JSON`. See routing.py for the data.

Each memory is two of its training requests, and each query one of its test requests.
"""

import asyncio
import json
import math
import random
import statistics
import sys
import tempfile
import uuid
from collections import defaultdict
from pathlib import Path
from typing import Any

import numpy
import yaml

from hivelet.base import chunking
from hivelet.gateway.core.runs import Runs
from hivelet.gateway.core.submissions import Submission
from hivelet.gateway.features.embeddings import minilm
from hivelet.gateway.features.memory.ranking import TERMS_WEIGHT
from hivelet.gateway.features.memory.stores.collections import RARE
from hivelet.local import platform
from hivelet.local.project import USER, Project
from hivelet.resources.manifests import load

SIZES, FEW, QUERIES, BEST, BATCH = (10_000, 100_000), 20, 200, 10, 1_000
CODE = """
import time
from hivelet import Agent

agent = Agent()

@agent.task
async def store(ctx, texts: list[str]):
    for text in texts:
        assert await ctx.memory.remember(text)

@agent.task
async def ask(ctx, query: str):
    begun = time.perf_counter()
    assert await ctx.memory.recall(query)
    took = time.perf_counter() - begun
    return took * 1000, [each.text for each in await ctx.memory.search(query)]
"""


class Exact:
    """Scores every memory, as the docs define it."""

    def __init__(self) -> None:
        self.texts: list[str] = []
        self._vectors: list[Any] = []
        self._having: dict[str, list[int]] = defaultdict(list)

    def add(self, batch: list[str]) -> None:
        for index, text in enumerate(batch, len(self.texts)):
            for term in chunking.terms(text):
                self._having[term].append(index)
        self.texts += batch
        self._vectors += minilm.embed(batch)

    def best(self, queries: list[str]) -> list[set[str]]:
        found, size = [], len(self.texts)
        for query, scores in zip(
            queries, numpy.array(minilm.embed(queries)) @ numpy.array(self._vectors).T, strict=True
        ):
            weights = {
                term: weight * math.log((size + 1) / (max(len(self._having[term]), 1) + 0.5))
                for term, weight in chunking.weighted_terms(query).items()
            }
            for term, weight in weights.items():
                if len(self._having[term]) <= RARE:
                    scores[self._having[term]] += TERMS_WEIGHT * weight / sum(weights.values())
            found.append({self.texts[index] for index in numpy.argsort(-scores)[:BEST]})
        return found


async def run(runs: Runs, user: str, task: str, **input: object) -> Any:
    caller = USER.model_copy(update={"user": user})
    await runs.submit(Submission(id := uuid.uuid4().hex, "a", caller, input, entry=task))
    outcome = (await runs.until_halted(id)).outcome
    assert outcome
    assert not outcome.error, outcome.error
    return outcome.value


async def store(runs: Runs, user: str, exact: Exact, batch: list[str]) -> None:
    await asyncio.gather(run(runs, user, "store", texts=batch), asyncio.to_thread(exact.add, batch))


async def measure(runs: Runs, user: str, exact: Exact, queries: list[str]) -> str:
    answers = [await run(runs, user, "ask", query=query) for query in queries]
    assert all(set(found) <= set(exact.texts) for _, found in answers)
    shares = [len(best & set(found)) / BEST for best, (_, found) in zip(exact.best(queries), answers, strict=True)]
    times = [took for took, _ in answers]
    tail = statistics.quantiles(times, n=100)[98]
    return f"median {statistics.median(times):.1f} ms, p99 {tail:.1f}, {statistics.mean(shares):.2%} of the exact best"


async def main(path: Path) -> None:
    data, draw = json.loads(path.read_bytes()), random.Random(0)
    requests, queries = [text for text, _ in data["train"]], [text for text, _ in draw.sample(data["test"], QUERIES)]
    pool = list(dict.fromkeys(". ".join(draw.sample(requests, 2)) for _ in range(2 * SIZES[-1])))
    spec = {"code": {"inline": CODE}}
    with tempfile.TemporaryDirectory() as folder:
        manifest = {"apiVersion": "hivelet.dev/v1alpha1", "kind": "Agent", "metadata": {"name": "a"}, "spec": spec}
        (file := Path(folder, "agent.yaml")).write_text(yaml.safe_dump(manifest))
        async with platform.start(Project(load([file])), print) as started:
            runs, many, few = await started.runs("default"), Exact(), Exact()
            await store(runs, "few", few, pool[-FEW:])
            for size in SIZES:
                for start in range(len(many.texts), size, BATCH):
                    await store(runs, "many", many, pool[start : start + BATCH])
                used = (await started.gateway.engine.database.redis.info("memory"))["used_memory"] / size / 1024
                print(f"{size} memories: {await measure(runs, 'many', many, queries)}. {used:.1f} KiB each.")
                print(f"{FEW} beside them: {await measure(runs, 'few', few, queries)}.", flush=True)


if __name__ == "__main__":
    asyncio.run(main(Path(sys.argv[1])))
