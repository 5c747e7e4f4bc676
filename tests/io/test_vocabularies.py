"""Vocabularies in SKOS and in tables, and their concepts' URIs."""

import gzip

import pytest
from samples import parse_json_lines

from corrkg_jax import InputError, KeyphraseExtractor

TURTLE_TEXT = """@prefix skos: <http://www.w3.org/2004/02/skos/core#> . @prefix : <urn:energy:> .
:scheme a skos:ConceptScheme ; skos:prefLabel "Energy"@en .
:wind skos:prefLabel "Wind power"@en, "Windkraft"@de ; skos:altLabel "wind farm"@en-GB, "plant"@en, "Tides"@en .
:tides skos:prefLabel "Tides" ; skos:altLabel "plant"@en .
:old skos:prefLabel "Noise"@en ; <http://www.w3.org/2002/07/owl#deprecated> true .
"""
RDF_XML_TEMPLATE = """<?xml version="1.0"?>{doctype}<rdf:RDF xmlns:rdf="http://www.w3.org/1999/02/22-rdf-syntax-ns#"
xmlns:s="http://www.w3.org/2004/02/skos/core#"><s:Concept rdf:about="urn:energy:wind">
<s:prefLabel xml:lang="en">Wind power</s:prefLabel><s:altLabel xml:lang="en">wind farm</s:altLabel></s:Concept>
<s:Concept rdf:about="urn:energy:tides"><s:prefLabel>Tides</s:prefLabel></s:Concept></rdf:RDF>"""
CSV_TEXT = "term,preferred,URI\nwind farm,Wind power,urn:energy:wind\nTides,,urn:energy:tides\n"
DOCUMENT_TEXT = "Wind farms make noise and energy. A plant can use tides, or Windkraft."


def write_vocabulary(path, text):
    """Write `text` gzipped if `path` ends in .gz, and otherwise with a byte-order mark."""
    path.write_bytes(gzip.compress(text.encode()) if path.suffix == ".gz" else text.encode("utf-8-sig"))
    return path


def extract_uris(extractor):
    return {phrase.text: phrase.uri for phrase in extractor.extract(DOCUMENT_TEXT)}


@pytest.mark.parametrize(
    ("file_name", "text"),
    [
        ("a.ttl", TURTLE_TEXT),
        ("a.ttl.gz", TURTLE_TEXT),
        ("a.rdf.gz", RDF_XML_TEMPLATE.format(doctype="")),
        ("a.csv", CSV_TEXT),
    ],
)
def test_labels_map_to_preferred_forms_and_uris(tmp_path, file_name, text):
    extractor = KeyphraseExtractor(vocabulary=write_vocabulary(tmp_path / file_name, text), vocabulary_only=True)
    extractor.fit([DOCUMENT_TEXT]).save(tmp_path / "saved")
    expected = {"Wind power": "urn:energy:wind", "Tides": "urn:energy:tides"}
    assert extract_uris(extractor) == expected
    assert extract_uris(KeyphraseExtractor.load(tmp_path / "saved")) == expected


def test_uri_is_serialized_only_for_concepts(run_cli, tmp_path):
    vocabulary_path = write_vocabulary(tmp_path / "a.ttl", TURTLE_TEXT)
    arguments = "extract", "--text", DOCUMENT_TEXT, "--vocabulary", vocabulary_path, "--vocabulary-language=de"
    (record,) = parse_json_lines(run_cli(*arguments)[1])
    terms = parse_json_lines(run_cli(*arguments, "--corpus")[1])
    for phrases in (record["keyphrases"], terms):
        actual = {phrase["text"]: phrase["uri"] for phrase in phrases if "uri" in phrase}
        assert actual == {"Windkraft": "urn:energy:wind", "Tides": "urn:energy:tides"}
        assert len(phrases) > 2


@pytest.mark.parametrize(
    ("file_name", "text", "message"),
    [
        ("a.ttl", TURTLE_TEXT[:-9], "not valid Turtle"),
        ("a.ttl", TURTLE_TEXT.replace("@en", "@fr").replace('"Tides" ', '"Tides"@fr '), "It has: de, fr"),
        ("a.rdf", RDF_XML_TEMPLATE.format(doctype='<!DOCTYPE r [<!ENTITY a "b">]>'), "entities"),
    ],
)
def test_invalid_thesaurus_raises_input_error(tmp_path, file_name, text, message):
    with pytest.raises(InputError, match=message):
        KeyphraseExtractor(vocabulary=write_vocabulary(tmp_path / file_name, text))


SKOS_PREFIXES = """@prefix s: <http://www.w3.org/2004/02/skos/core#> . @prefix x: <http://www.w3.org/2008/05/skos-xl#> .
@prefix : <urn:a:> ."""


@pytest.mark.parametrize(
    ("triples", "language", "expected"),
    [
        (':a s:prefLabel "Gezeiten", "tides"@en .', "en", {"tides": "urn:a:a"}),
        (
            ':a s:prefLabel "tides"@en . :b s:prefLabel "works"@en-US, "plant"@en-GB .',
            "en-GB",
            {"tides": "urn:a:a", "plant": "urn:a:b"},
        ),
        (
            ':a x:prefLabel [ x:literalForm "Sea"@en ] ; x:altLabel :l . :l x:literalForm "tides"@en .',
            "en",
            {"Sea": "urn:a:a"},
        ),
        (
            ':a s:prefLabel "Tides (sea)"@en . :b s:prefLabel "Plants (biology)"@en . '
            ':c s:prefLabel "Plant (industry)"@en .',
            "en",
            {"Tides (sea)": "urn:a:a"},
        ),
    ],
    ids=["tagged-before-untagged", "region-falls-back", "skos-xl", "qualifiers"],
)
def test_skos_label_is_looked_up(tmp_path, triples, language, expected):
    path = write_vocabulary(tmp_path / "a.ttl", SKOS_PREFIXES + triples)
    extractor = KeyphraseExtractor(vocabulary=path, vocabulary_language=language, vocabulary_only=True)
    assert extract_uris(extractor) == expected


def test_annif_vocabulary_has_uris(tmp_path):
    path = write_vocabulary(tmp_path / "a.tsv", "<urn:a:1>\ttides\t551\n<urn:a:2>\twind farms\t621\n")
    assert extract_uris(KeyphraseExtractor(vocabulary=path, vocabulary_only=True)) == {
        "tides": "urn:a:1",
        "wind farms": "urn:a:2",
    }


def test_stop_word_entry_with_several_words_is_applied():
    text = "Acid rain damage. Acid rain damage harms forests. We measure acid soils and acid rain."
    phrases = [phrase.text.lower() for phrase in KeyphraseExtractor(stop_words=["Acid rain"], top=20).extract(text)]
    assert "acid soils" in phrases
    assert not [phrase for phrase in phrases if phrase.startswith("acid rain")]
