"""Encrypts a channel's address, so that a copy of the database alone reveals none."""

import base64
from dataclasses import dataclass

from cryptography.fernet import Fernet
from django.utils.crypto import salted_hmac

from ingest.json_text import from_json, json_bytes


@dataclass(frozen=True, slots=True, repr=False)
class Address:
    url: str
    secret: str = ""


def seal(address: Address) -> str:
    return _cipher().encrypt(json_bytes([address.url, address.secret])).decode()


def unseal(sealed: str, secret_key: str | None = None) -> Address:
    """Raises InvalidToken if it was sealed under another key. `secret_key` defaults to the server's."""
    return Address(*from_json(_cipher(secret_key).decrypt(sealed)))


def _cipher(secret_key: str | None = None) -> Fernet:
    key = salted_hmac("alert channels", "key", secret_key, algorithm="sha256").digest()
    return Fernet(base64.urlsafe_b64encode(key))
