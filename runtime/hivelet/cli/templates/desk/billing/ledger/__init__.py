INVOICES = {"A-1": 40, "A-2": 250}
