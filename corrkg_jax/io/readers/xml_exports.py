"""Streams the records of PubMed's and EndNote's XML exports."""

from collections.abc import Callable, Iterator
from pathlib import Path
from typing import Any
from xml.etree.ElementTree import Element, tostring

from corrkg_jax.errors import InputError
from corrkg_jax.io.keyword_lists import remove_mesh_markup
from corrkg_jax.io.names import Name
from corrkg_jax.io.records import ReadOptions, Record
from corrkg_jax.io.safe_xml import iterate_xml_events
from corrkg_jax.io.streams import open_binary
from corrkg_jax.text.normalization.mathml import convert_mathml
from corrkg_jax.text.words import collapse_whitespace

FORMAT_NAME_BY_ROOT_TAG = {
    "PubmedArticleSet": "PubMed XML",
    "PubmedArticle": "PubMed XML",
    "xml": "EndNote XML",
    "records": "EndNote XML",
}

_MAX_RECORD_ELEMENTS = 1_000_000
_MAX_NESTING_DEPTH = 200
# Each field's space-separated XPath expressions, in order of preference.
_PUBMED_XPATHS_BY_FIELD = {
    "id": "PMID",
    "title": "ArticleTitle VernacularTitle BookTitle",
    "journal": "Journal/Title BookTitle",
    "issue": "Issue",
    "year": "PubDate/Year PubDate/MedlineDate",
    "volume": "Volume",
    "pages": "MedlinePgn",
    "month": "PubDate/Month",
    "issn": "ISSN",
    "publisher": "PublisherName",
    "doi": "ELocationID[@EIdType='doi'] PubmedData/ArticleIdList/ArticleId[@IdType='doi']",
}
_ENDNOTE_XPATHS_BY_FIELD = {
    "id": "accession-num electronic-resource-num rec-number",
    "title": "titles/title",
    "abstract": "abstract",
    "year": "dates/year",
    "journal": "secondary-title full-title",
    "volume": "volume",
    "issue": "number",
    "pages": "pages",
    "doi": "electronic-resource-num",
    "url": "related-urls/url",
    "issn": "isbn",
    "publisher": "publisher",
    "notes": "notes",
    "affiliations": "auth-address",
}


def _flatten_element(element: Element) -> str:
    """Return the text of a subtree. Superscripts and subscripts keep their tags, or 10<sup>6</sup> would be 106."""
    if element.tag.endswith("math"):
        return convert_mathml(tostring(element, encoding="unicode").rpartition(">")[0] + ">")  # Without its tail.
    text = (element.text or "") + "".join(_flatten_element(child) + (child.tail or "") for child in element)
    for tag in ("sup", "sub"):
        if tag == element.tag or tag in element.get("face", ""):
            return f"<{tag}>{text}</{tag}>"
    return text


def _extract_text(element: Element | None) -> str:
    return "" if element is None else collapse_whitespace(_flatten_element(element))


def _find_descendants(parent: Element, xpath: str) -> Iterator[Element]:
    """`iter` finds a single tag several times as fast as `iterfind`, which is written in Python."""
    tag, _, child_xpath = xpath.partition("/")
    if "[" in tag:
        return parent.iterfind(f".//{xpath}")
    elements = parent.iter(tag)
    return (child for element in elements for child in element.iterfind(child_xpath)) if child_xpath else elements


def _extract_fields(record: Element, xpaths_by_field: dict[str, str]) -> dict[str, Any]:
    """Return the first non-empty text for each field."""
    fields = {}
    for name, xpaths in xpaths_by_field.items():
        texts = (_extract_text(next(_find_descendants(record, xpath), None)) for xpath in xpaths.split())
        fields[name] = next(filter(None, texts), "")
    return fields


def _find_texts(parent: Element, xpath: str) -> list[str]:
    return list(filter(None, map(_extract_text, _find_descendants(parent, xpath))))


def _format_abstract_section(section: Element) -> str:
    label = section.get("Label", "UNLABELLED")
    return _extract_text(section) if label == "UNLABELLED" else f"{label}: {_extract_text(section)}"


def _parse_name(author: Element) -> Name:
    return Name(*(_extract_text(author.find(tag)) for tag in ("LastName", "ForeName", "Suffix", "CollectiveName")))


def _find_abstract(record: Element) -> Element | None:
    """Return the abstract or else one from another source, preferably in English."""
    abstracts = [*record.iter("Abstract"), *record.iter("OtherAbstract")]
    return min(abstracts, key=lambda abstract: abstract.get("Language", "eng") != "eng", default=None)


def _parse_pubmed_record(record: Element) -> dict[str, Any]:
    mesh_headings = _find_texts(record, "MeshHeading/DescriptorName")
    abstract = _find_abstract(record)
    names: dict[str, list[Name]] = {"authors": [], "editors": []}
    for author_list in record.iter("AuthorList"):
        role = "editors" if author_list.get("Type") == "editors" else "authors"
        names[role] += map(_parse_name, author_list.iter("Author"))
    fields = _extract_fields(record, _PUBMED_XPATHS_BY_FIELD)
    if record.tag == "PubmedBookArticle":
        is_whole_book = fields["title"] == fields["journal"]
        fields |= {"type": "book", "journal": ""} if is_whole_book else {"type": "chapter"}
    return {
        **fields,
        **names,
        "abstract": "" if abstract is None else " ".join(map(_format_abstract_section, abstract.iter("AbstractText"))),
        "keywords": _find_texts(record, "Keyword") or mesh_headings,
        "MeSH": mesh_headings,
        "affiliations": list(dict.fromkeys(_find_texts(record, "Affiliation"))),
    }


def _parse_endnote_record(record: Element) -> dict[str, Any]:
    return _extract_fields(record, _ENDNOTE_XPATHS_BY_FIELD) | {
        "type": next((element.get("name", "") for element in record.iter("ref-type")), ""),
        "authors": _find_texts(record, "authors/author"),
        "editors": _find_texts(record, "secondary-authors/author"),
        "keywords": _find_texts(record, "keyword"),
    }


_PARSER_BY_RECORD_TAG: dict[str, Callable[[Element], dict[str, Any]]] = {
    "PubmedArticle": _parse_pubmed_record,
    "PubmedBookArticle": _parse_pubmed_record,
    "record": _parse_endnote_record,
}


def read_xml_export(path: Path, _: ReadOptions) -> Iterator[Record]:
    """Yield each record, and then remove it from the element tree so that memory use stays constant."""
    ancestors: list[Element] = []
    position = 1
    element_count = 0
    with open_binary(path) as file:
        for event, element in iterate_xml_events(file, path):
            if event == "start":
                ancestors.append(element)
                element_count += 1
                if element_count > _MAX_RECORD_ELEMENTS or len(ancestors) > _MAX_NESTING_DEPTH:
                    raise InputError(
                        f"{path}, record {position} is too large or too deeply nested. The limits are "
                        f"{_MAX_RECORD_ELEMENTS:,} elements and {_MAX_NESTING_DEPTH} levels."
                    )
                continue
            ancestors.pop()
            if parse_record := _PARSER_BY_RECORD_TAG.get(element.tag):
                fields = parse_record(element)
                fields["keywords"] = list(map(remove_mesh_markup, fields["keywords"]))
                yield Record(fields, f"{path}, record {position}")
                position += 1
                element_count = 0
                if ancestors:
                    ancestors[-1].clear()
