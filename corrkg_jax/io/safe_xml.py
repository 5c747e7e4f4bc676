"""XML parsing that rejects entity declarations and decompression bombs, for XML exports, RDF and Office files."""

import zipfile
from collections.abc import Iterator
from pathlib import Path
from typing import IO
from xml.etree.ElementTree import Element, ParseError

from corrkg_jax.errors import InputError
from corrkg_jax.io.streams import check_compression_ratio, open_binary

_COMPOUND_FILE_SIGNATURE = b"\xd0\xcf\x11\xe0"
"""Starts both legacy Office files (.doc, .xls) and encrypted ones."""


def iterate_xml_events(file: IO[bytes], path: Path) -> Iterator[tuple[str, Element]]:
    """Yield "start" and "end" events. Entity and attribute declarations, which can expand a file, are an error."""
    from defusedxml.ElementTree import DefusedXMLParser, iterparse

    def reject_declaration(*_: object) -> None:
        raise InputError(f"{path} declares XML entities or default attributes, which are never expanded.")

    parser = DefusedXMLParser()
    parser.parser.EntityDeclHandler = parser.parser.AttlistDeclHandler = reject_declaration
    try:
        yield from iterparse(file, ("start", "end"), parser)
    except InputError:
        raise
    except (ParseError, LookupError, ValueError) as error:
        raise InputError(f"{path} is not valid XML: {error}.") from None


def read_root_tag(path: Path) -> str:
    """Return the root element's tag. All declarations precede it, so this also rejects them."""
    with open_binary(path) as file:
        _, root = next(iterate_xml_events(file, path))
        return root.tag


def check_office_archive(path: Path) -> None:
    """Raise `InputError` if an Office file is encrypted, is a decompression bomb or has XML declarations."""
    with open_binary(path) as file:
        if file.read(len(_COMPOUND_FILE_SIGNATURE)) == _COMPOUND_FILE_SIGNATURE:
            raise InputError(f"{path} is encrypted, or in a legacy Office format. Save it again without a password.")
        with zipfile.ZipFile(file) as archive:
            archive_bytes = file.seek(0, 2)
            check_compression_ratio(path, archive_bytes, sum(member.file_size for member in archive.infolist()))
            for member_name in archive.namelist():
                if member_name.endswith((".xml", ".rels")):
                    with archive.open(member_name) as member_file:
                        next(iterate_xml_events(member_file, path))
