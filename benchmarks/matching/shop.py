"""The tasks' tools: an MCP server that notes each call."""

from mcp.server import MCPServer

CALLS: list[list[object]] = []
server = MCPServer("shop", log_level="WARNING")


@server.tool(structured_output=False)
def order_status(order: int) -> str:
    """Gives the status of an order."""
    CALLS.append(["order_status", order])
    return "shipped" if order % 2 else "delayed"


@server.tool(structured_output=False)
def stock_level(product: str) -> str:
    """Gives how many units of a product are in stock."""
    CALLS.append(["stock_level", product.lower()])
    return f"{37 * len(product)} units"


@server.tool(structured_output=False)
def phone_extension(name: str) -> str:
    """Gives the phone extension of a colleague."""
    CALLS.append(["phone_extension", name.lower()])
    return f"extension {5000 + 63 * len(name)}"


@server.tool(structured_output=False)
def refund_order(order: int, euros: int) -> str:
    """Refunds money on an order, and gives the receipt number."""
    CALLS.append(["refund_order", order, euros])
    return f"receipt {80000 + order + euros}"


@server.tool(structured_output=False)
def shipping_quote(country: str, kg: int) -> str:
    """Gives the price of shipping a parcel to a country."""
    CALLS.append(["shipping_quote", country.lower(), kg])
    return f"{5 * kg + 3 * len(country)} euros"
