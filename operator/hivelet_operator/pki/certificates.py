"""Creates a certificate for a Service. Each certificate has its own CA, whose key is thrown away."""

from datetime import UTC, datetime, timedelta

from cryptography import x509
from cryptography.hazmat.primitives import hashes
from cryptography.hazmat.primitives.asymmetric import ec
from cryptography.hazmat.primitives.serialization import Encoding, NoEncryption, PrivateFormat
from cryptography.x509.oid import ExtendedKeyUsageOID, NameOID

_LIFE = timedelta(days=3650)


def for_service(service: str, namespace: str) -> dict[str, bytes]:
    """Returns the files of a `kubernetes.io/tls` Secret for the Service."""
    authority, key = ec.generate_private_key(ec.SECP256R1()), ec.generate_private_key(ec.SECP256R1())
    issuer = x509.Name([x509.NameAttribute(NameOID.COMMON_NAME, f"{service} authority")])

    def signed(subject: x509.Name, owner: ec.EllipticCurvePrivateKey, *extensions: x509.ExtensionType) -> bytes:
        start = datetime.now(UTC) - timedelta(hours=1)
        draft = x509.CertificateBuilder(
            issuer, subject, owner.public_key(), x509.random_serial_number(), start, start + _LIFE
        )
        own = x509.SubjectKeyIdentifier.from_public_key(owner.public_key())
        for extension in (*extensions, own, x509.AuthorityKeyIdentifier.from_issuer_public_key(authority.public_key())):
            draft = draft.add_extension(extension, isinstance(extension, x509.BasicConstraints | x509.KeyUsage))
        return draft.sign(authority, hashes.SHA256()).public_bytes(Encoding.PEM)

    signs_certificates = x509.KeyUsage(False, False, False, False, False, True, False, False, False)
    # `localhost` is for a port-forward, and for a probe inside the pod.
    hosts = [f"{service}.{namespace}{suffix}" for suffix in ("", ".svc", ".svc.cluster.local")] + ["localhost"]
    return {
        "ca.crt": signed(issuer, authority, x509.BasicConstraints(True, 0), signs_certificates),
        "tls.crt": signed(
            x509.Name([x509.NameAttribute(NameOID.COMMON_NAME, service)]),
            key,
            x509.SubjectAlternativeName([x509.DNSName(host) for host in hosts]),
            x509.ExtendedKeyUsage([ExtendedKeyUsageOID.SERVER_AUTH]),
        ),
        "tls.key": key.private_bytes(Encoding.PEM, PrivateFormat.PKCS8, NoEncryption()),
    }
