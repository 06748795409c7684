"""A laptop without Redis gets one from conda-forge, although an install lacks the library that downloads it."""

import pytest
from aiohttp import web

from hivelet.errors import HiveletError
from hivelet.local import redis
from tests.support.cli import hivelet
from tests.support.servers.listener import listening


@pytest.fixture(autouse=True)
def no_redis(tmp_path, monkeypatch):
    monkeypatch.setattr(redis, "_on_path", lambda: None)
    monkeypatch.setattr(redis, "_cached", lambda: tmp_path / "redis")


async def test_redis_is_downloaded_once():
    said = []
    programs = {await redis.find_server(said.append) for _ in range(2)}
    assert (len(programs), len(said)) == (1, 1)
    assert "v=8." in (await hivelet("--version", program=programs.pop())).out


async def test_a_failed_download_says_why_and_what_to_do(monkeypatch):
    async with listening() as index:
        index.reply = lambda request: web.Response(status=404)
        for name in ("UV_INDEX", "UV_INDEX_URL", "UV_EXTRA_INDEX_URL", "UV_FIND_LINKS"):
            monkeypatch.delenv(name, raising=False)
        monkeypatch.setenv("UV_NO_CONFIG", "1")
        monkeypatch.setenv("UV_DEFAULT_INDEX", f"{index.url}/simple")
        with pytest.raises(HiveletError, match=r"Cannot fetch Redis .*py-rattler.* or set HIVELET_REDIS_URL"):
            await redis.find_server(print)
    assert redis.installed_server() is None
