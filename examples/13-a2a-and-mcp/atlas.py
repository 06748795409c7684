"""An MCP server that knows nothing of Hivelet. Usage: python atlas.py [PORT]"""

import sys

from mcp.server import MCPServer

server = MCPServer("atlas", log_level="WARNING")
CAPITALS = {"Kenya": "Nairobi", "Norway": "Oslo", "Peru": "Lima"}


@server.tool()
def capital(country: str) -> str:
    """Gives the capital of a country."""
    return CAPITALS.get(country, "not in this atlas")


if __name__ == "__main__":
    server.run("streamable-http", port=int(sys.argv[1]) if sys.argv[1:] else 9001, host="127.0.0.1")
