"""Makes this process and its children trust a company's own certificate authority, beside the public ones."""

import os
import ssl
import tempfile
from pathlib import Path

import certifi

# Python and uv read the first, requests and boto3 the second, and the others are for Node.js and git.
_BUNDLE_VARIABLES = ("SSL_CERT_FILE", "REQUESTS_CA_BUNDLE", "NODE_EXTRA_CA_CERTS", "GIT_SSL_CAINFO")


def trust(pem: str) -> None:
    public = Path(ssl.get_default_verify_paths().cafile or certifi.where()).read_bytes()
    (bundle := Path(tempfile.gettempdir(), "hivelet-ca-bundle.pem")).write_bytes(b"\n".join([public, pem.encode()]))
    os.environ.update(dict.fromkeys(_BUNDLE_VARIABLES, str(bundle)))
