"""Encrypt stored responses, which may hold a token or a login, under a secret that is not stored."""

import base64
import hashlib
import zlib
from typing import Any

from cryptography.fernet import Fernet
from flask.json.tag import TaggedJSONSerializer

_SERIALIZER = TaggedJSONSerializer()


def encrypt_value(secret: bytes, value: object) -> bytes:
    return build_cipher(secret).encrypt(zlib.compress(_SERIALIZER.dumps(value).encode()))


def decrypt_value(secret: bytes, content: bytes) -> Any:
    """Raise `cryptography.fernet.InvalidToken` unless `content` was encrypted under `secret`."""
    return _SERIALIZER.loads(zlib.decompress(build_cipher(secret).decrypt(content)).decode())


def build_cipher(secret: bytes) -> Fernet:
    return Fernet(base64.urlsafe_b64encode(hashlib.sha256(b"response" + secret).digest()))
