"""Opens files, gzip files and pipes as bytes or text, with size limits that bound the memory used."""

import codecs
import gzip
import io
import shutil
import sys
import tempfile
import zlib
from collections.abc import Iterator
from contextlib import contextmanager, nullcontext
from functools import lru_cache
from pathlib import Path
from typing import IO, Any, TextIO

from corrkg_jax.errors import InputError

STANDARD_INPUT = Path("-")
BYTE_ORDER_MARK = "\ufeff"
MAX_RECORD_CHARACTERS = 32_000_000

_MAX_FILE_CHARACTERS = 8 * MAX_RECORD_CHARACTERS
_MAX_CONSECUTIVE_EMPTY_LINES = 2**21
_MAX_COMPRESSION_RATIO = 500
_MAX_UNCHECKED_DECOMPRESSED_BYTES = 16 * 2**20
_MAX_ENCODING_DETECTION_BYTES = 32 * 2**20
_BINARY_SAMPLE_CHARACTERS = 2**15
_CHUNK_CHARACTERS = 2**20
_RARE_ENCODINGS = ("iso8859-3", "iso8859-4", "iso8859-10", "iso8859-14", "iso8859-15", "iso8859-16", "tis-620")
_PIPE_COPY_NAME = "copy"
_FORMAT_BY_SIGNATURE = {
    b"%PDF": "a PDF",
    b"PK\x03\x04": "a zip or Office file",
    b"{\\rtf": "RTF",
    b"\x1f\x8b": "gzipped",
}


def get_suffix(path: Path) -> str:
    """Return the lowercase extension of `path`, ignoring a final `.gz`."""
    return Path(path.name.lower().removesuffix(".gz")).suffix


def is_gzip_path(path: Path) -> bool:
    return path.suffix.lower() == ".gz"


def check_compression_ratio(path: Path, compressed_bytes: int, decompressed_bytes: int) -> None:
    """Raise `InputError` for a decompression bomb."""
    if decompressed_bytes > max(_MAX_UNCHECKED_DECOMPRESSED_BYTES, _MAX_COMPRESSION_RATIO * compressed_bytes):
        raise InputError(f"{path} decompresses to more than {_MAX_COMPRESSION_RATIO} times its size, the limit.")


class _BoundedGzipFile(gzip.GzipFile):
    """A gzip file that checks its compression ratio after every read."""

    def _check_ratio(self) -> None:
        check_compression_ratio(Path(self.name), self.fileobj.tell(), self.tell())  # type: ignore[union-attr]

    def read(self, size: int | None = -1) -> bytes:
        content = super().read(size)
        self._check_ratio()
        return content

    def read1(self, size: int = -1) -> bytes:
        content = super().read1(size)
        self._check_ratio()
        return content


@lru_cache(maxsize=64)
def _copy_pipe(pipe: Path | IO[bytes]) -> tempfile.TemporaryDirectory[str]:
    """Copy `pipe`, which can be read only once, into a private directory that is deleted when the process exits."""
    directory = tempfile.TemporaryDirectory()
    with (
        pipe.open("rb") if isinstance(pipe, Path) else nullcontext(pipe) as source,
        Path(directory.name, _PIPE_COPY_NAME).open("wb") as destination,
    ):
        shutil.copyfileobj(source, destination)
    return directory


def _resolve_seekable_path(path: Path) -> Path:
    if path == STANDARD_INPUT or path.is_fifo():
        pipe = sys.stdin.buffer if path == STANDARD_INPUT else path
        return Path(_copy_pipe(pipe).name, _PIPE_COPY_NAME)
    return path


@contextmanager
def open_binary(path: Path) -> Iterator[Any]:
    """Open a file, a gzip file or a pipe as a seekable byte stream. Read errors become `InputError`."""
    try:
        with _BoundedGzipFile(path) if is_gzip_path(path) else _resolve_seekable_path(path).open("rb") as file:
            yield file
    except (OSError, EOFError, zlib.error) as error:
        raise InputError(f"{path} can't be read: {getattr(error, 'strerror', None) or error}.") from error


def detect_encoding(path: Path) -> str:
    """Return the file's text encoding, which is cached until the file changes."""
    file_status = _resolve_seekable_path(path).stat()
    return _detect_encoding_cached(path, (file_status.st_ino, file_status.st_size, file_status.st_mtime_ns))


@lru_cache(maxsize=256)
def _detect_encoding_cached(path: Path, _cache_key: tuple[int, ...]) -> str:
    import chardet

    with open_binary(path) as file:
        content = file.read(_MAX_ENCODING_DETECTION_BYTES + 1)
    for signature, binary_format in _FORMAT_BY_SIGNATURE.items():
        if content.startswith(signature):
            raise InputError(f"{path} is {binary_format}, not text. Correct its extension, or pass --format.")
    if len(content) > _MAX_ENCODING_DETECTION_BYTES:
        return "utf-8"
    # UTF-8 with an invalid byte is detected as some 8-bit encoding. Normalization undoes that for the common ones.
    eras = chardet.EncodingEra.MODERN_WEB | chardet.EncodingEra.LEGACY_ISO | chardet.EncodingEra.LEGACY_MAC
    detection = chardet.detect(
        content, encoding_era=eras, max_bytes=len(content) + 1, exclude_encodings=_RARE_ENCODINGS
    )
    return detection["encoding"] or "utf-8"


def _resolve_codec(encoding: str, first_bytes: bytes) -> str:
    """Return the codec that treats a BOM as a character, and so encodes a decoded file to the same bytes."""
    try:
        name = codecs.lookup(encoding).name.removesuffix("-sig")
        "".encode(name)
    except LookupError:
        raise InputError(f"There is no text encoding {encoding!r}.") from None
    if name not in ("utf-16", "utf-32"):
        return name
    return f"{name}-be" if first_bytes.startswith(BYTE_ORDER_MARK.encode(f"{name}-be")) else f"{name}-le"


@contextmanager
def open_verbatim_text(path: Path, encoding: str | None, newline: str | None = "") -> Iterator[tuple[TextIO, bool]]:
    """Open `path` as text after any BOM, and tell whether it has one. By default, line endings are not translated."""
    encoding = encoding or detect_encoding(path)
    try:
        with open_binary(path) as binary_file:
            codec = _resolve_codec(encoding, binary_file.read(len(codecs.BOM_UTF32)))
            binary_file.seek(0)
            text_file = io.TextIOWrapper(binary_file, codec, newline=newline)
            first_characters = text_file.read(_BINARY_SAMPLE_CHARACTERS)
            if "\0" in first_characters:
                raise UnicodeError("it contains null bytes")
            text_file.seek(0)
            if has_byte_order_mark := first_characters.startswith(BYTE_ORDER_MARK):
                text_file.read(1)
            yield text_file, has_byte_order_mark
    except UnicodeError as error:
        raise InputError(
            f"{path} is not text in the encoding {encoding} ({error}). Pass the correct --encoding."
        ) from error


@contextmanager
def open_text(path: Path, encoding: str | None = None) -> Iterator[TextIO]:
    """Open `path` as text with universal newlines, and skip a byte-order mark."""
    with open_verbatim_text(path, encoding, newline=None) as (file, _):
        yield file


def read_text(path: Path, encoding: str | None = None, max_characters: int = _MAX_FILE_CHARACTERS) -> str:
    chunks = []
    character_count = 0
    with open_text(path, encoding) as file:
        while chunk := file.read(_CHUNK_CHARACTERS):
            chunks.append(chunk)
            character_count += len(chunk)
            if character_count > max_characters:
                raise InputError(f"{path} has more than {max_characters:,} characters, the limit for its format.")
    return "".join(chunks)


def read_lines(path: Path, encoding: str | None = None) -> Iterator[str]:
    """Yield each line with its line feed. Other Unicode line separators, such as U+2028, do not end a line."""
    empty_line_count = 0
    with open_text(path, encoding) as file:
        lines = iter(lambda: file.readline(MAX_RECORD_CHARACTERS + 1), "")
        for line_number, line in enumerate(lines, 1):
            if len(line) > MAX_RECORD_CHARACTERS:
                raise InputError(
                    f"{path}, line {line_number} has more than {MAX_RECORD_CHARACTERS:,} characters, the limit."
                )
            empty_line_count = empty_line_count + 1 if line.isspace() else 0
            if empty_line_count > _MAX_CONSECUTIVE_EMPTY_LINES:
                raise InputError(
                    f"{path} has more than {_MAX_CONSECUTIVE_EMPTY_LINES:,} consecutive empty lines, the limit."
                )
            yield line
