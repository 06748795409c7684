"""What `make bench` and `make bench-cluster` run. docs/performance.md has the figures and the method."""
