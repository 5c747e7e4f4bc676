"""Reads a SKOS or SKOS-XL thesaurus in Turtle, N-Triples or RDF/XML. Its IRIs are never dereferenced."""

import codecs
import re
from collections import Counter
from collections.abc import Iterator
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any, NamedTuple

from corrkg_jax.errors import InputError
from corrkg_jax.io.safe_xml import read_root_tag
from corrkg_jax.io.streams import get_suffix, open_binary
from corrkg_jax.text.phrase_keys import make_phrase_key
from corrkg_jax.text.vocabulary import VocabularyEntries
from corrkg_jax.text.words import collapse_whitespace

RDF_FORMAT_BY_SUFFIX = {
    **dict.fromkeys((".ttl", ".turtle"), "TURTLE"),
    ".nt": "N_TRIPLES",
    **dict.fromkeys((".rdf", ".xml", ".owl", ".skos"), "RDF_XML"),
}

_SKOS_NAMESPACE = "http://www.w3.org/2004/02/skos/core#"
_SKOS_XL_NAMESPACE = "http://www.w3.org/2008/05/skos-xl#"
_IS_PREFERRED_BY_PREDICATE = {
    f"{namespace}{name}": name == "prefLabel"
    for namespace in (_SKOS_NAMESPACE, _SKOS_XL_NAMESPACE)
    for name in ("prefLabel", "altLabel", "hiddenLabel")
}
_LITERAL_FORM = f"{_SKOS_XL_NAMESPACE}literalForm"
_RDF_TYPE = "http://www.w3.org/1999/02/22-rdf-syntax-ns#type"
_OWL_DEPRECATED = "http://www.w3.org/2002/07/owl#deprecated"
_NON_CONCEPT_TYPES = {f"{_SKOS_NAMESPACE}{name}" for name in ("ConceptScheme", "Collection", "OrderedCollection")}
_PLACEHOLDER_BASE_IRI = "unknown:/"
"""The parser needs a base for relative IRIs. It is removed from the result."""
_QUALIFIER_PATTERN = re.compile(r" \([^()]*\)$")


class _Label(NamedTuple):
    concept: str
    is_preferred: bool
    text: str
    language_rank: int


@dataclass
class _ConceptLabels:
    """The labels of a thesaurus in one language. A concept is identified by its IRI or blank node id."""

    preferred_by_concept: dict[str, str] = field(default_factory=dict)
    alternatives_by_lowercase: dict[str, set[tuple[str, str]]] = field(default_factory=dict)
    """Maps a lowercase label to pairs of a concept and the label's spelling."""
    excluded_concepts: set[str] = field(default_factory=set)
    blank_nodes: set[str] = field(default_factory=set)
    available_languages: set[str] = field(default_factory=set)


def _read_triples(path: Path) -> Iterator[Any]:
    import pyoxigraph

    format_name = RDF_FORMAT_BY_SUFFIX[get_suffix(path)]
    if format_name == "RDF_XML":
        read_root_tag(path)  # Rejects entity declarations.
    rdf_format = getattr(pyoxigraph.RdfFormat, format_name)
    with open_binary(path) as file:
        if file.read(len(codecs.BOM_UTF8)) != codecs.BOM_UTF8:
            file.seek(0)
        try:
            yield from pyoxigraph.parse(file, rdf_format, base_iri=_PLACEHOLDER_BASE_IRI, lenient=True)
        except SyntaxError as error:
            raise InputError(f"{path} is not valid {rdf_format.name}: {error}.") from error


def _rank_language(tag: str, language: str) -> int | None:
    """Return how well the lowercase `tag` serves `language`, where lower is better, or None if it does not.

    As in RFC 4647's lookup, "en-gb" falls back to "en". Other regions come next, and an untagged label last.
    """
    if f"{language}-".startswith(f"{tag}-"):
        return language.count("-") - tag.count("-")
    if tag.partition("-")[0] == language.partition("-")[0]:
        return language.count("-") + 1
    return None if tag else language.count("-") + 2


def _collect_labels(path: Path, language: str) -> _ConceptLabels:
    from pyoxigraph import BlankNode, Literal

    labels = _ConceptLabels()
    matching_labels: list[_Label] = []
    label_links = []  # In SKOS-XL a concept links to a label resource, which has the literal.
    literal_by_resource = {}

    def add_label(concept: str, is_preferred: bool, literal: Any) -> None:
        language_tag = (literal.language or "").lower()
        labels.available_languages.add(language_tag)
        if (rank := _rank_language(language_tag, language.lower())) is not None:
            matching_labels.append(_Label(concept, is_preferred, collapse_whitespace(literal.value), rank))

    for triple in _read_triples(path):
        predicate = triple.predicate.value
        if (is_preferred := _IS_PREFERRED_BY_PREDICATE.get(predicate)) is not None:
            subject, value = triple.subject, triple.object
            if isinstance(subject, BlankNode):
                labels.blank_nodes.add(subject.value)
            if isinstance(value, Literal):
                add_label(subject.value, is_preferred, value)
            else:
                label_links.append((subject.value, is_preferred, value))
        elif predicate == _LITERAL_FORM and isinstance(triple.object, Literal):
            literal_by_resource[triple.subject] = triple.object
        elif (predicate == _OWL_DEPRECATED and triple.object.value == "true") or (
            predicate == _RDF_TYPE and triple.object.value in _NON_CONCEPT_TYPES
        ):
            labels.excluded_concepts.add(triple.subject.value)
    for concept, is_preferred, resource in label_links:
        if resource in literal_by_resource:
            add_label(concept, is_preferred, literal_by_resource[resource])

    for concept, is_preferred, text, _ in sorted(matching_labels, key=lambda label: label.language_rank):
        # A concept's other preferred labels are treated as alternatives.
        if not is_preferred or labels.preferred_by_concept.setdefault(concept, text) != text:
            labels.alternatives_by_lowercase.setdefault(text.lower(), set()).add((concept, text))
    return labels


def _add_unqualified_labels(pair_by_lowercase: dict[str, tuple[str, str]]) -> None:
    """Map "Cranes" to "Cranes (birds)", unless another concept has that label, with or without a qualifier."""
    bare_pairs = {
        (bare_label.lower(), preferred_label): bare_label
        for label, preferred_label in pair_by_lowercase.values()
        if (bare_label := _QUALIFIER_PATTERN.sub("", label)) != label
    }
    if not bare_pairs:
        return
    owners = {
        (make_phrase_key(_QUALIFIER_PATTERN.sub("", label)), pair[1]) for label, pair in pair_by_lowercase.items()
    }
    concept_counts = Counter(key for key, _ in owners)
    for (lowercase_label, preferred_label), bare_label in bare_pairs.items():
        if concept_counts[make_phrase_key(lowercase_label)] == 1:
            pair_by_lowercase.setdefault(lowercase_label, (bare_label, preferred_label))


def read_skos(path: Path, language: str) -> VocabularyEntries:
    """Read the labels that are in `language`, in any region, or have no language tag.

    A preferred label maps to its concept, even if it is another concept's alternative label. An alternative label of
    several concepts is dropped.
    """
    labels = _collect_labels(path, language)
    preferred_by_concept = {
        concept: text
        for concept, text in labels.preferred_by_concept.items()
        if text and concept not in labels.excluded_concepts
    }
    if not preferred_by_concept:
        message = f"{path} has no concept with a skos:prefLabel in the language {language!r}."
        if labels.available_languages:
            message += f" It has: {', '.join(sorted(labels.available_languages))}. Choose with --vocabulary-language."
        raise InputError(message)
    # Iterating in reverse gives precedence to the first concept with a label.
    pair_by_lowercase = {text.lower(): (text, text) for text in reversed(preferred_by_concept.values())}
    for lowercase_label, alternatives in labels.alternatives_by_lowercase.items():
        spelling_by_preferred = {
            preferred_by_concept[concept]: text
            for concept, text in sorted(alternatives)
            if concept in preferred_by_concept
        }
        if len(spelling_by_preferred) == 1:
            preferred_label, spelling = spelling_by_preferred.popitem()
            pair_by_lowercase.setdefault(lowercase_label, (spelling, preferred_label))
    _add_unqualified_labels(pair_by_lowercase)
    uri_by_preferred = {
        text: concept.removeprefix(_PLACEHOLDER_BASE_IRI)
        for concept, text in reversed(preferred_by_concept.items())
        if concept not in labels.blank_nodes
    }
    return VocabularyEntries(list(pair_by_lowercase.values()), uri_by_preferred)
