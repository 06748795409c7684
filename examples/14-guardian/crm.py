"""A small MCP server with two invoices. Usage: python crm.py [PORT [HOST]]"""

import sys

from mcp.server import MCPServer

server = MCPServer("crm", log_level="WARNING")
paid = {"A-1": 100.0, "A-2": 250.0}


@server.tool()
def find_invoice(id: str) -> str:
    """Says how much of an invoice is paid, and so can be refunded."""
    return f"Invoice {id}: {paid[id]:g} paid." if id in paid else "There is no such invoice."


@server.tool()
def refund(invoice: str, amount: float) -> str:
    """Pays an amount of an invoice back."""
    if not 0 < amount <= paid.get(invoice, 0):
        return f"Nothing was refunded. {find_invoice(invoice)}"
    paid[invoice] -= amount
    return f"Refunded {amount:g}. {find_invoice(invoice)}"


if __name__ == "__main__":
    port = int(sys.argv[1]) if sys.argv[1:] else 8000
    server.run("streamable-http", port=port, host=sys.argv[2] if sys.argv[2:] else "127.0.0.1")
