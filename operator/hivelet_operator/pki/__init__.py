"""The platform's certificates, CA bundles and signing keys."""
