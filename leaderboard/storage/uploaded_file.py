"""A file received from a form."""

from dataclasses import dataclass


@dataclass(frozen=True)
class UploadedFile:
    content: bytes
    name: str
