"""One chat call: the request that its provider accepts, and its reply in one form."""
