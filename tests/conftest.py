import asyncio
import gc
import os
import re
import tempfile
import uuid
from contextlib import ExitStack, nullcontext
from functools import partial, partialmethod
from pathlib import Path

import pytest
from redis.asyncio import Redis

from hivelet.gateway.core import timers
from hivelet.gateway.core.engine import Engine, EngineConfig
from hivelet.gateway.features.embeddings import minilm
from hivelet.gateway.storage.batching import Sharded
from hivelet.local import platform, redis, supervisor
from hivelet.local.identity import keyring
from hivelet.swarm.builder import processes as zombie_processes
from tests.support.engine import Bench
from tests.support.launch import forks, threads
from tests.support.local_mode import running
from tests.support.manifests import agent, swarm
from tests.support.model_calls import ModelCaller
from tests.support.servers.crm import serving_crm
from tests.support.servers.listener import listening
from tests.support.servers.model import serving_model
from tests.support.servers.programs import VALKEY, from_conda_forge, valkey_as_redis
from tests.support.servers.redis_cluster import redis_cluster

# No test may find the developer's own keys, Redis or cluster.
for name in [
    name for name in os.environ if re.search(r"_API_KEY$|^AWS_(ACCESS|SECRET|SESSION)|^OTEL_|^HIVELET_(?!E2E)", name)
]:
    del os.environ[name]
os.environ["KUBECONFIG"] = os.devnull
os.environ["OTEL_INSTRUMENTATION_A2A_SDK_ENABLED"] = "false"


def pytest_configure(config):
    config.add_cleanup((stack := ExitStack()).close)
    if config.getoption("valkey"):
        stack.enter_context(valkey_as_redis())
    stack.enter_context(forks.fork_server())


def pytest_collection_finish():
    """Keeps the garbage collector from walking the libraries and the collected tests again and again."""
    gc.freeze()
    gc.set_threshold(20_000)


def pytest_addoption(parser):
    parser.addoption("--redis-cluster", action="store_true", help="Keep the state in a Redis Cluster of three nodes.")
    parser.addoption("--valkey", action="store_true", help="Run Valkey wherever a test would start Redis.")


@pytest.fixture(scope="session")
async def shards(request, tmp_path_factory):
    wanted = request.config.getoption("redis_cluster")
    async with redis_cluster(tmp_path_factory.mktemp("shards")) if wanted else nullcontext([]) as found:
        yield found


@pytest.fixture
async def valkey_on_path(tmp_path_factory, monkeypatch):
    """As on Fedora and Arch. Local mode starts Redis all the same, also under `--valkey`."""
    folder = tmp_path_factory.mktemp("bin")
    (folder / "redis-server").symlink_to(await from_conda_forge(VALKEY) / "valkey-server")
    monkeypatch.setenv("PATH", str(folder), prepend=os.pathsep)


@pytest.fixture(autouse=True)
async def sharded(request, shards, monkeypatch):
    if shards and not request.node.get_closest_marker("own_redis"):
        monkeypatch.setenv("HIVELET_REDIS_URL", f"redis+cluster://127.0.0.1:{shards[0].port}")
        monkeypatch.setattr(Sharded, "keys", partialmethod(Sharded.keys, target_nodes=Sharded.PRIMARIES))
        for shard in shards:
            await shard.redis.flushall()


@pytest.fixture(autouse=True)
def forked_workers(monkeypatch):
    monkeypatch.setattr(supervisor, "start_worker", forks.start_worker)


@pytest.fixture
def start(request, tmp_path, keys, redis_url, forked_workers, monkeypatch):
    """Starts local mode on the shared Redis, with workers that are threads. Markers give a test its own of either."""
    # The tests share their signing keys, which are slow to generate.
    monkeypatch.setattr(platform, "keyring", lambda folder: keys)
    if not request.node.get_closest_marker("own_redis"):
        monkeypatch.setattr(
            platform, "redis_url", lambda *_: nullcontext(os.environ.get("HIVELET_REDIS_URL", redis_url))
        )
    if not request.node.get_closest_marker("processes"):
        monkeypatch.setenv("MARKS", str(tmp_path))
        for module in (supervisor, zombie_processes):
            monkeypatch.setattr(module, "start_worker", threads.start_worker)
    return partial(running, tmp_path)


@pytest.fixture
async def model():
    async with serving_model() as scripted:
        yield scripted


@pytest.fixture(scope="session")
async def one_redis():
    with tempfile.TemporaryDirectory() as folder:
        async with redis.redis_url(Path(folder), Path(folder, "socket"), print) as url:
            yield url


@pytest.fixture
async def redis_url(one_redis):
    """Returns the URL of the Redis that all tests of this process share, and empties it first."""
    async with Redis.from_url(one_redis) as client:
        await client.flushall()
    return os.environ.get("HIVELET_REDIS_URL", one_redis)


@pytest.fixture(scope="session")
def keys(tmp_path_factory):
    return keyring(tmp_path_factory.mktemp("keys"))


@pytest.fixture
async def bench(redis_url, keys):
    engine = Engine(EngineConfig(redis_url, key_prefix=uuid.uuid4().hex, retention_seconds=2, lease_seconds=60))
    found = Bench(engine, keys)
    loops = [asyncio.create_task(each) for each in (timers.serve(engine), found.gateway.loops["archives"]())]
    await found.publish(agent("a", agents=["a", "b"]), agent("b"), swarm(agents=["b"]))
    yield found
    await found.gateway.close()
    for loop in loops:
        loop.cancel()
    await asyncio.wait(loops)
    await engine.database.close()


@pytest.fixture(scope="session")
def embedder():
    """Fetches the built-in model, so that no test's gateway has to."""
    minilm.fetched()


@pytest.fixture
async def crm():
    async with serving_crm() as server:
        yield server


@pytest.fixture
async def listener():
    async with listening() as server:
        yield server


@pytest.fixture
def configure(monkeypatch):
    """Gives the next local gateway settings that only the chart has."""

    def change(**settings):
        monkeypatch.setattr(platform, "EngineConfig", changed := partial(EngineConfig, **settings))
        return changed

    return change


@pytest.fixture(params=[False, True], ids=["whole", "streamed"])
def stream(request):
    return request.param


@pytest.fixture
def ask(bench):
    return ModelCaller(bench)
