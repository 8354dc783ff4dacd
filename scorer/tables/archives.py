"""Unpack zip, gzip and tar archives without trusting their declared sizes."""

import io
from collections.abc import Iterator
from contextlib import contextmanager
lazy import gzip
lazy import tarfile
lazy import zipfile

from scorer.errors import InputError
from scorer.messages import quote_value
from scorer.tables.limits import MIB, LimitExceededError, Limits

# Real tables compress 3 to 30 times, and a decompression bomb about 1,000 times.
MAX_COMPRESSION_RATIO = 200
RATIO_EXEMPT_BYTES = 32 * MIB


def is_zip(data: bytes) -> bool:
    return data.startswith((b"PK\x03\x04", b"PK\x05\x06"))


def is_gzip(data: bytes) -> bool:
    return data.startswith(b"\x1f\x8b")


def is_tar(data: bytes) -> bool:
    return data[257:263] in (b"ustar\0", b"ustar ") and b"\0" in data[:257]


def is_system_file(path: str) -> bool:
    """Return whether `path` is a metadata or temporary file of an operating system or an editor."""
    parts = [part for part in path.replace("\\", "/").split("/") if part not in (".", "..")]
    return any(
        part.startswith((".", "__MACOSX", "__pycache__", "~$")) or part == "Thumbs.db" for part in parts
    )


@contextmanager
def _reject_corrupt_archive(format_name: str) -> Iterator[None]:
    try:
        yield
    except InputError:
        raise
    # The standard library's decoders raise a dozen types on damaged input, from struct.error to OSError.
    except Exception as error:
        raise InputError(f"The {format_name} file is damaged or was cut short. Make it again.") from error


class Unpacker:
    """Unpacks one input, including nested archives, and enforces `limits` on the total size."""

    def __init__(self, packed_bytes: int, limits: Limits) -> None:
        self.limits = limits
        self.packed_bytes = packed_bytes
        self.unpacked_bytes = 0

    def add_unpacked_bytes(self, size: int) -> None:
        self.unpacked_bytes += size
        self.limits.check(unpacked_bytes=self.unpacked_bytes)
        _check_compression_ratio(self.packed_bytes, self.unpacked_bytes)

    def gunzip(self, data: bytes) -> bytes:
        packed, unpacked = io.BytesIO(data), io.BytesIO()
        with _reject_corrupt_archive("gzip"), gzip.GzipFile(fileobj=packed) as stream:
            while block := stream.read(MIB):
                self.add_unpacked_bytes(len(block))
                unpacked.write(block)
                _check_compression_ratio(packed.tell(), unpacked.tell())
        return unpacked.getvalue()

    def open_zip(self, data: bytes) -> zipfile.ZipFile:
        self.limits.check(entries=data.count(b"PK\x01\x02"))
        with _reject_corrupt_archive("zip"):
            return zipfile.ZipFile(io.BytesIO(data))

    def unzip(self, archive: zipfile.ZipFile, member: zipfile.ZipInfo) -> bytes:
        if member.flag_bits & 1:
            raise InputError("The zip file has a password. Make it again without one.")
        # zipfile decompresses the other methods without a bound on the output size.
        if member.compress_type not in (zipfile.ZIP_STORED, zipfile.ZIP_DEFLATED):
            raise InputError(
                f"{quote_value(member.filename)} uses an unsupported compression method. Zip it with Deflate."
            )
        self.add_unpacked_bytes(member.file_size)
        with _reject_corrupt_archive("zip"), archive.open(member) as stream:
            # The size argument bounds the output if the member's declared size is too small.
            return stream.read(member.file_size + 1)

    def untar(self, data: bytes) -> list[tuple[str, bytes]]:
        files = []
        with _reject_corrupt_archive("tar"), tarfile.open(fileobj=io.BytesIO(data), mode="r:") as archive:
            for count, member in enumerate(archive, 1):
                self.limits.check(entries=count)
                if member.isfile() and not member.issparse() and (stream := archive.extractfile(member)):
                    files.append((member.name, stream.read(min(member.size, len(data)))))
        return files


def _check_compression_ratio(packed: int, unpacked: int) -> None:
    if unpacked > RATIO_EXEMPT_BYTES + MAX_COMPRESSION_RATIO * packed:
        raise LimitExceededError(
            f"Unpacked, the file grows by more than the limit of {MAX_COMPRESSION_RATIO} times."
        )
