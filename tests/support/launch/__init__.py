"""Quick ways to start a worker or the command line, which avoid the imports of a new interpreter."""
