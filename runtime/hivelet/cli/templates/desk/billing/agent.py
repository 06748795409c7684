import re

from hivelet import Agent, Context

from .ledger import INVOICES

agent = Agent()


@agent.tool()
async def refund(invoice: str, amount: int) -> str:
    """Pays an invoice back. The guardian sees each call first."""
    print(f"Paying back {amount}.")
    return f"Refunded {amount} for {invoice}."


@agent.step()
async def invoice(text: str) -> str | None:
    found = re.search(r"A-\d+", text.upper())
    return found[0] if found else None


@agent.step(depends_on=["invoice"])
async def answer(text: str, invoice: str | None, ctx: Context) -> str:
    if invoice is None:
        return "Hello! Name an invoice, such as A-1."
    amount = INVOICES[invoice]
    if re.search("refund|money back", text.lower()):
        return str(await ctx.tool(refund, invoice=invoice, amount=amount))
    return f"{invoice} is for {amount}."
