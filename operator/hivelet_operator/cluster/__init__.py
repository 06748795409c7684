"""The operator's I/O: watches, server-side apply and its client of the gateway."""
