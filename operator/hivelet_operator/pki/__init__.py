"""Creates the platform's certificates, CA bundles and signing keys."""
