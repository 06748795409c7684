apiVersion: hivelet.dev/v1alpha1
kind: CapabilityProfile
metadata:
  name: luna
spec:
  model:
    name: openai/gpt-6-luna
    apiKeySecret: {name: openai, key: key} # On a laptop, the variable OPENAI_API_KEY.
---
apiVersion: hivelet.dev/v1alpha1
kind: Agent
metadata:
  name: invoices
spec:
  description: Reads invoices, and returns them as rows and as a spreadsheet.
  instructions: You extract invoices from files. Copy names and numbers exactly, and invent nothing.
  code:
    inline: |
      from datetime import date
      from pathlib import Path

      from openpyxl import Workbook
      from pydantic import BaseModel, Field

      from hivelet import Agent, Context, HiveletError

      agent = Agent()


      class Invoice(BaseModel):
          supplier: str
          number: str
          issued: date
          total: float = Field(description="The amount to pay, with tax.")
          currency: str = Field(description="A code such as EUR.")


      class Row(Invoice):
          file: str


      def write_sheet(path: Path, rows: list[Row]) -> None:
          book = Workbook()
          book.active.append(list(Row.model_fields))
          for row in rows:
              book.active.append(list(row.model_dump().values()))
          for cells in book.active:
              for cell in cells:
                  if isinstance(cell.value, str):
                      cell.data_type = "s"  # Otherwise, text that starts with = would become a formula.
          book.save(path)


      @agent.task
      async def main(ctx: Context) -> list[Row]:
          if not ctx.attachments:
              raise HiveletError("NoInvoice", "Attach at least one invoice.")
          rows = []
          for file in ctx.attachments:
              found = await ctx.invoke(["List the invoices in this file.", file], output=list[Invoice])
              if not found:
                  raise HiveletError("NoInvoice", f"The model found no invoice in {file.name}.")
              rows += [Row(file=file.name, **invoice.model_dump()) for invoice in found]
          await ctx.step(write_sheet, ctx.files / "outputs/invoices.xlsx", rows)
          return rows
