"""Reports the spend that the settlement of each model call writes to the ledger."""
