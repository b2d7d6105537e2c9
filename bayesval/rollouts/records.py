"""A file of checksummed records that only grows, so that a crash can tear only the last."""

import fcntl
import json
import os
import struct
import time
import zlib
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

from bayesval.errors import FileError

MAGIC = b"bayesval journal 1\n"
SYNC_SECONDS = 10
_FRAME = struct.Struct("<QI")  # the length and CRC-32 of what follows

type Header = dict[str, Any]


class RecordFile:
    """Each record is a line of JSON and then raw bytes. Read `headers` whole before appending."""

    def __init__(self, path: Path) -> None:
        self._path = path
        self._synced = time.monotonic()
        with self._explained("open"):
            path.parent.mkdir(parents=True, exist_ok=True)
            self._file = path.open("a+b", buffering=0)
        try:
            self._claim()
        except BaseException:
            self.close()
            raise

    def headers(self) -> Iterator[tuple[int, Header]]:
        """The offset and header of each record. The first damaged one is cut off, with the rest."""
        offset = len(MAGIC)
        while content := self._content(offset):
            yield offset, json.loads(content[: content.index(b"\n")])
            offset += _FRAME.size + len(content)
        self._file.truncate(offset)

    def read(self, offset: int) -> tuple[Header, bytes]:
        line, _, body = self._content(offset).partition(b"\n")
        return json.loads(line), body

    def append(self, header: Header, body: bytes = b"") -> None:
        content = b"%b\n%b" % (json.dumps(header).encode(), body)
        self._write(_FRAME.pack(len(content), zlib.crc32(content)) + content)

    def close(self) -> None:
        self._file.close()

    def _claim(self) -> None:
        with self._explained("lock"):
            try:
                fcntl.flock(self._file, fcntl.LOCK_EX | fcntl.LOCK_NB)
            except BlockingIOError:
                raise FileError(
                    f"Another run is using the journal {self._path}. Give each run its own."
                ) from None
            start = os.pread(self._file.fileno(), len(MAGIC), 0)
        if not MAGIC.startswith(start):
            raise FileError(
                f"{self._path} is not a journal that this version of bayesval can read. "
                "It was left as it is; give journal= another path."
            )
        self._write(MAGIC[len(start) :])

    def _content(self, offset: int) -> bytes:
        descriptor = self._file.fileno()
        room = os.fstat(descriptor).st_size - offset - _FRAME.size
        if room <= 0:
            return b""
        length, checksum = _FRAME.unpack(os.pread(descriptor, _FRAME.size, offset))
        content = os.pread(descriptor, min(length, room), offset + _FRAME.size)
        return content if len(content) == length and zlib.crc32(content) == checksum else b""

    def _write(self, data: bytes) -> None:
        with self._explained("write"):
            while data:
                data = data[self._file.write(data) :]
            # A write outlives the process at once, but a power cut only after a sync.
            if time.monotonic() - self._synced > SYNC_SECONDS:
                os.fsync(self._file)
                self._synced = time.monotonic()

    @contextmanager
    def _explained(self, action: str) -> Iterator[None]:
        try:
            yield
        except OSError as error:
            raise FileError(
                f"Cannot {action} the journal {self._path}: {error.strerror}. "
                "Mend that and make the same call again; it resumes from what the journal holds."
            ) from error
