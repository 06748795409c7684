"""A Lua script is put together from its own file and the libraries that it names."""

import re

import pytest
from redis.exceptions import ResponseError

from hivelet.gateway.storage.scripts import Script
from tests.support.manifests import ROOT

GATEWAY = ROOT / "runtime/hivelet/gateway"
FILES = sorted(str(file.relative_to(GATEWAY)) for file in GATEWAY.rglob("*.lua"))
LIBRARIES = [path for path in FILES if "/lib/" in path]
SCRIPTS = [path for path in FILES if path not in LIBRARIES and not path.endswith(("guard.lua", "prelude.lua"))]


def code(text):
    return re.sub(r"--.*|'[^'\n]*'|\"[^\"\n]*\"", "", text)


def test_every_script_is_used_and_every_used_script_exists():
    named = {path for file in GATEWAY.rglob("*.py") for path in re.findall(r'Script\("([^"]+)"', file.read_text())}
    assert named == set(SCRIPTS)


def test_every_script_requires_each_library_that_it_calls():
    # Redis would find a missing one only on the line that calls it, perhaps halfway through a transition.
    offered = {
        name
        for path in LIBRARIES
        for name in re.findall(r"^local (?:function )?(\w+)", (GATEWAY / path).read_text(), re.MULTILINE)
    }
    for path in SCRIPTS:
        source = code(Script(path).source)
        for name in offered:
            used = re.search(rf"(?<![\w.:]){name}[(\[]", source)
            defined = re.search(rf"local (function )?(\w+, )*{name}\b", source)
            assert not used or (defined and defined.start() < used.start()), f"{path} lacks the library with {name}"


async def test_every_script_compiles(bench):
    for path in SCRIPTS:
        assert await bench.engine.database.redis.script_load(Script(path).source)


async def test_an_error_names_the_file_and_the_line(bench):
    database = bench.engine.database
    await database.redis.set(database.key("t", "task:1"), "not a hash")
    with pytest.raises(ResponseError) as raised:
        await database.run(Script("core/lua/leases/park.lua"), "t", task="1", fence=1, worker="w")
    path, line = re.search(r"(\S+\.lua):(\d+)", str(raised.value)).groups()
    assert "HMGET" in (GATEWAY / path).read_text().splitlines()[int(line) - 1]
