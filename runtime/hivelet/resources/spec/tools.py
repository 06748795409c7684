"""Tools by name, and the MCP servers that remote ones come from."""

from collections.abc import Iterable
from typing import Annotated

from pydantic import Field, WithJsonSchema

from hivelet.resources.base import Model, Name, Url, exactly_one
from hivelet.resources.spec.common import KeyRef

MEMORY_TOOLS = ("remember", "recall", "forget", "memory_get", "memory_set")
BUILT_IN = ("read_file", "write_file", "list_files", "run_python", "recommend", *MEMORY_TOOLS)
READ_ONLY = ("read_file", "list_files", "recommend", "recall", "memory_get")
_REMOTE = r"([-A-Za-z0-9_.]+\*?|\*)"
TOOL = rf"^({'|'.join(BUILT_IN)}|[-a-z0-9]+/{_REMOTE})$"

ToolName = Annotated[str, Field(pattern=TOOL, max_length=200)]
RemoteName = Annotated[str, Field(pattern=f"^{_REMOTE}$", max_length=128)]


def covers(patterns: Iterable[str], tool: str) -> bool:
    """A pattern is a name, or the start of names and then `*`. `tool` may be a narrower pattern."""
    return any(tool.startswith(each[:-1]) if each.endswith("*") else tool == each for each in patterns)


class HttpHeader(Model):
    name: str = Field(pattern=r"^[-A-Za-z0-9_]+$", max_length=100, description="The header's name.")
    value: str | None = Field(None, pattern=r"^[ -~]*$", description="Its value, if that is no secret.")
    secret: KeyRef | None = Field(None, description="The Secret that holds its value.")
    prefix: str = Field("", pattern=r"^[ -~]*$", description="Goes before the value, such as `Bearer `.")

    checks = (exactly_one("value", "secret"),)


class McpServer(Model):
    name: Name = Field(description="The `SERVER` in `SERVER/TOOL`.")
    url: Url = Field(description="Its Streamable HTTP endpoint.")
    headers: list[HttpHeader] = Field([], max_length=20, description="Sent with every request.")
    read_only: list[RemoteName] = Field([], description="Its tools that change nothing. Its own hints are ignored.")
    idempotent: list[RemoteName] = Field([], description="Its tools that may run again after a crash.")
    untrusted: Annotated[bool | list[RemoteName], WithJsonSchema({})] = Field(
        False, description="`true`, or a list of its tools: what they return taints the task that reads it."
    )
    timeout_seconds: int = Field(300, ge=1, le=3_600, description="How long one call may take.")


McpServers = Annotated[list[McpServer], Field(max_length=50)]


class Traits(Model):
    """What the manifest, never the server, says of a tool."""

    read_only: bool
    idempotent: bool
    untrusted: bool


def server_of(tool: str, servers: Iterable[McpServer]) -> McpServer | None:
    return next((server for server in servers if tool.startswith(f"{server.name}/")), None)


def traits(tool: str, servers: Iterable[McpServer]) -> Traits:
    server = server_of(tool, servers)
    if server is None:
        return Traits(readOnly=tool in READ_ONLY, idempotent=tool != "run_python", untrusted=False)
    name = tool.partition("/")[2]
    untrusted = server.untrusted if isinstance(server.untrusted, bool) else covers(server.untrusted, name)
    return Traits(
        readOnly=covers(server.read_only, name),
        idempotent=covers([*server.read_only, *server.idempotent], name),
        untrusted=untrusted,
    )


def header_secrets(headers: Iterable[HttpHeader]) -> list[KeyRef]:
    return [header.secret for header in headers if header.secret]
