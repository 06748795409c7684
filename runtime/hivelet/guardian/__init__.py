"""Makes decisions about manifests and actions. Nothing in this package does I/O."""
