"""Rotates the platform's RS256 keys, and signs and verifies tokens with them."""

import hmac
import json
import secrets
import time
from base64 import urlsafe_b64encode
from collections.abc import Mapping
from enum import StrEnum
from functools import lru_cache
from pathlib import Path
from typing import Any

import jwt
from cryptography.fernet import Fernet, InvalidToken, MultiFernet
from cryptography.hazmat.primitives import serialization
from cryptography.hazmat.primitives.asymmetric import rsa
from jwt.algorithms import RSAAlgorithm
from pydantic import BaseModel, Field, TypeAdapter

from hivelet.guardian.grants import CallerInfo
from hivelet.protocol.worker.link import AUDIENCE

ALGORITHM = "RS256"
ISSUER = "hivelet"
PRIVATE, PUBLIC = "private.json", "public.json"
SIGNATURE_HEADER = "Hivelet-Signature"
JWKS_PATH = "/.well-known/jwks.json"
SERVICE_CLAIM = "service"
"""The claim that names the Service, if the gateway calls one that Hivelet itself runs. No manifest can set it."""
PERSON_SECONDS = 900
OVERLAP_SECONDS = 1_800
"""How long a key is published before it starts signing, and how long it stays live after it has stopped."""


class KeyPurpose(StrEnum):
    """Lists the values of a token's `typ` header, which keeps one kind of token from being accepted as another."""

    PERSON = "hivelet-person+jwt"
    REQUEST = "hivelet-request+jwt"
    SEAL = "hivelet-seal+jwt"


class Key(BaseModel):
    id: str
    signs_from: float
    pem: str = Field(repr=False)


_KEYS = TypeAdapter(list[Key])
_JWKS = TypeAdapter(dict[str, dict[str, Any]])


@lru_cache(maxsize=8)
def _loaded(pem: str) -> rsa.RSAPrivateKey:
    key = serialization.load_pem_private_key(pem.encode(), None)
    assert isinstance(key, rsa.RSAPrivateKey)
    return key


def rotated(files: Mapping[str, bytes], now: float, period: float) -> dict[str, bytes]:
    """Returns the contents that the private and public key files should have at the time `now`.

    Public keys are never dropped, because they are needed to verify old audit seals.
    """
    keys, public = _KEYS.validate_json(files.get(PRIVATE, b"[]")), _JWKS.validate_json(files.get(PUBLIC, b"{}"))
    if not keys or now >= keys[-1].signs_from + max(period - OVERLAP_SECONDS, 0):
        new, id = rsa.generate_private_key(65537, 2048), secrets.token_hex(8)
        pem = new.private_bytes(
            serialization.Encoding.PEM, serialization.PrivateFormat.PKCS8, serialization.NoEncryption()
        )
        keys.append(Key(id=id, signs_from=now + OVERLAP_SECONDS if keys else now, pem=pem.decode()))
        numbers = RSAAlgorithm.to_jwk(new.public_key(), as_dict=True)
        public[id] = {"kid": id, "kty": "RSA", "alg": ALGORITHM, "use": "sig", "n": numbers["n"], "e": numbers["e"]}
    while len(keys) > 1 and now >= keys[1].signs_from + OVERLAP_SECONDS:
        del keys[0]
    return {PRIVATE: _KEYS.dump_json(keys), PUBLIC: _JWKS.dump_json(public)}


def merged(own: Mapping[str, bytes], other: Mapping[str, bytes], now: float, *, private: bool) -> dict[str, bytes]:
    """Returns the key files with a backup's public keys added.

    With `private`, it also adds those of the backup's private keys that would still be in use.
    """
    saved = _KEYS.validate_json(other.get(PRIVATE, b"[]")) if private else []
    keys = {key.id: key for key in [*saved, *_KEYS.validate_json(own[PRIVATE])]}
    ordered = sorted(keys.values(), key=lambda key: key.signs_from)
    while len(ordered) > 1 and now >= ordered[1].signs_from + OVERLAP_SECONDS:
        del ordered[0]
    public = _JWKS.validate_json(own[PUBLIC])
    public |= {id: key for id, key in _JWKS.validate_json(other[PUBLIC]).items() if id not in public}
    return {PRIVATE: _KEYS.dump_json(ordered), PUBLIC: _JWKS.dump_json(public)}


def verified(token: str, purpose: KeyPurpose, keys: Mapping[str, Any], **checks: Any) -> dict[str, Any] | None:
    """Returns the token's claims, or None unless one of these public keys signed it for this purpose."""
    try:
        header = jwt.get_unverified_header(token)
        if header.get("typ") != purpose or header.get("kid") not in keys:
            return None
        return jwt.decode(token, jwt.PyJWK(keys[header["kid"]]), [ALGORITHM], issuer=ISSUER, **checks)
    except jwt.PyJWTError:
        return None


class Keyring:
    """Signs and verifies tokens with the keys in a folder.

    It only reads that folder. The kubelet keeps it up to date in a cluster, and local mode writes it at start.
    """

    def __init__(self, folder: Path) -> None:
        self._folder = folder

    def _keys(self) -> list[Key]:
        return _KEYS.validate_json((self._folder / PRIVATE).read_bytes())

    def every_public_key(self) -> dict[str, dict[str, Any]]:
        return _JWKS.validate_json((self._folder / PUBLIC).read_bytes())

    def live_public_keys(self) -> dict[str, dict[str, Any]]:
        """Returns the public keys whose private keys have not been rotated out."""
        live = {key.id for key in self._keys()}
        return {id: key for id, key in self.every_public_key().items() if id in live}

    def signer(self) -> tuple[str, rsa.RSAPrivateKey]:
        """Returns the id and the private key that currently sign."""
        keys = self._keys()
        key = next((key for key in reversed(keys) if key.signs_from <= time.time()), keys[0])
        return key.id, _loaded(key.pem)

    def sign(self, purpose: KeyPurpose, claims: Mapping[str, Any], seconds: int | None = None) -> str:
        id, key = self.signer()
        now = int(time.time())
        times = {"iat": now} if seconds is None else {"iat": now, "exp": now + seconds}
        return jwt.encode({"iss": ISSUER, **times, **claims}, key, ALGORITHM, {"kid": id, "typ": purpose.value})

    def _cipher(self) -> MultiFernet:
        """Returns a cipher whose keys are derived from the private ones. The one that signs also encrypts."""
        current = self.signer()[0]
        keys = sorted(self._keys(), key=lambda key: key.id != current)
        derived = (hmac.digest(key.pem.encode(), b"hivelet-encryption", "sha256") for key in keys)
        return MultiFernet([Fernet(urlsafe_b64encode(each)) for each in derived])

    def encrypt(self, fields: Mapping[str, Any]) -> str:
        return self._cipher().encrypt(json.dumps(fields).encode()).decode()

    def decrypt(self, sealed: str) -> dict[str, Any] | None:
        """Returns what `encrypt` was given, or None if its key has been rotated out."""
        try:
            return dict(json.loads(self._cipher().decrypt(sealed)))
        except InvalidToken:
            return None

    def issue_person_token(self, person: CallerInfo, private: Mapping[str, Any] | None = None) -> str:
        """Returns a short-lived token that identifies a person to the gateway. Only a gateway can read `private`."""
        claims = {"aud": AUDIENCE, "sub": person.name, "groups": person.groups}
        claims |= {"private": self.encrypt(private)} if private else {}
        return self.sign(KeyPurpose.PERSON, claims, PERSON_SECONDS)

    def verify_person_token(self, token: str) -> tuple[CallerInfo, dict[str, Any]] | None:
        """Returns what `issue_person_token` was given, or None if the token is not valid."""
        options = {"require": ["exp", "sub"], "verify_iat": False}
        claims = verified(token, KeyPurpose.PERSON, self.live_public_keys(), audience=AUDIENCE, options=options)
        if claims is None or (private := self.decrypt(claims["private"]) if "private" in claims else {}) is None:
            return None
        return CallerInfo(name=claims["sub"], groups=claims["groups"]), private
