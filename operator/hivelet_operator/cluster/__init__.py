"""Does the operator's I/O: it watches resources, applies their children, writes status and calls the gateway."""
