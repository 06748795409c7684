"""One folder for each feature, with its effects, routes, store and Lua scripts."""
