import os
import re
import tempfile
from functools import partial
from pathlib import Path

import pytest

from hivelet.local import redis
from tests.support.hive import running
from tests.support.model import serving_model

# No test may find the developer's own keys or Redis.
for name in [
    name for name in os.environ if re.search(r"_API_KEY$|^AWS_(ACCESS|SECRET|SESSION)|^HIVELET_(?!E2E)", name)
]:
    del os.environ[name]
os.environ["OTEL_INSTRUMENTATION_A2A_SDK_ENABLED"] = "false"


@pytest.fixture
def start(tmp_path):
    return partial(running, tmp_path)


@pytest.fixture
async def model():
    async with serving_model() as scripted:
        yield scripted


@pytest.fixture(scope="session")
async def redis_url():
    with tempfile.TemporaryDirectory() as folder:
        async with redis.redis_url(Path(folder), Path(folder, "socket"), print) as url:
            yield url
