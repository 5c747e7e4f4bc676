import html
import unicodedata

import pytest
from hypothesis import given
from hypothesis import strategies as st

from corrkg_jax import Document
from corrkg_jax.text.normalization.normalize import normalize_document, normalize_text

# Each function writes a word in a form that normalization must undo.
WORD_ENCODERS = [
    lambda word: word,
    lambda word: unicodedata.normalize("NFD", word),
    lambda word: word.replace("fi", "\ufb01"),
    lambda word: f"{word[:2]}\u00ad{word[2:]}",
    lambda word: f"{word[:2]}<sub>{word[2:]}</sub>",
    lambda word: html.escape(word).replace("é", "&eacute;"),
]
SEPARATORS = [" ", "  ", "\r\n", " <b>", "</b> ", "\u00a0", " \u200b", "\u2014", "<br/>"]
WORDS = ["café", "fields", "wind", "深海矿", "CO2"]
ENCODED_WORD_LISTS = st.lists(
    st.tuples(st.sampled_from(WORDS), st.sampled_from(WORD_ENCODERS), st.sampled_from(SEPARATORS)), max_size=8
)


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        ("ground-\nwater puri\ufb01cation", "groundwater purification"),
        (
            "low-\r\n  income, well-\nknown, COVID-\n19, anti-\nAmerican",
            "low-income, well-known, COVID-19, anti-American",
        ),
        ("lipopoly-\nsaccharide", "lipopolysaccharide"),
        ("on-\nline and on-line", "on-line and on-line"),
        ("soft\u00adware, zero\u200bwidth, hy\u00ad\nphen", "software, zerowidth, hyphen"),
        ("TiO\u2082, \uff37ide, cafe\u0301, Java\u2122", "TiO2, Wide, caf\u00e9, Java"),
        ("Parkinson\u2019s \u201cnon\u2011motor\u201d signs", 'Parkinson\'s "non-motor" signs'),
        ("CO<sub>2</sub> in <i>E. coli</i> &amp; <SPAN class='x'>yeast</SPAN>", "CO2 in E. coli & yeast"),
        ("# Title\nSome **bold** [text](http://a.b/c).\n- item", "Title\nSome bold text.\nitem"),
        (
            "A title\nThen a long line that someone wrapped near New\nYork by hand.",
            "A title\nThen a long line that someone wrapped near New York by hand.",
        ),
        ("a\u00a0b\t c", "a b c"),
        ("</s> <mask> <pad>; <script> a<b and c>d, A* and B*, R&D;", None),
        ("\u0645\u06cc\u200c\u0631\u0648\u062f \u0939\u093f\u0928\u094d\u0926\u0940", None),
    ],
)
def test_normalize_text_removes_markup_and_typesetting_artifacts(text, expected):
    """An `expected` of None means that `text` is unchanged."""
    assert normalize_text(text) == (expected or text)


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        ("10\u2076 cells, 5\u00d710\u207b\u00b3 m\u00b2, 10<sup>9</sup>", "10^6 cells, 5\u00d710^-3 m^2, 10^9"),
        (
            "Ca\u00b2\u207a, SO\u2084\u00b2\u207b, SO<sub>4</sub><sup>2-</sup>, \u00b9\u00b3C",
            "Ca2+, SO4^2-, SO4^2-, 13C",
        ),
        ("1\u00bd cups, 101\u2082, step\u24603, 25\u00baC", "1 1/2 cups, 101_2, step 1 3, 25\u00b0C"),
        ("known risks\u00b9\u00b2 and tumours.<sup>3,4</sup>", "known risks and tumours."),
        (r"G\"odel, \v{C}ech, {\O}resund, Navier--Stokes", "G\u00f6del, \u010cech, \u00d8resund, Navier-Stokes"),
        (r"$\beta$-decay of $^{14}$C in MoS$_2$, $10^{6}$ times", "\u03b2-decay of 14C in MoS2, 10^6 times"),
        (
            r"\textbf{Deep \emph{sea}} {\it in situ}~\citep[p.~2]{key} by \ourtool{} at 5\%",
            "Deep sea in situ by ourtool at 5%",
        ),
        (r"It costs $5 or $10, US$5-$9, in C:\data\new", None),
        ("tools\nsoil sampling\ncrop rotation\npest control", None),
        ("1. Tax law\n2. Family law", "Tax law\nFamily law"),
        (
            "Narrow columns break lines\nbetween solar\npanel arrays\nwithout warning.",
            "Narrow columns break lines between solar panel arrays without warning.",
        ),
        ("short-\nand long-term dem-\nand, face-\nto-face", "short- and long-term demand, face-to-face"),
    ],
)
def test_normalize_text_preserves_meaning_of_scripts_latex_and_line_breaks(text, expected):
    """An `expected` of None means that `text` is unchanged."""
    assert normalize_text(text) == (expected or text)


@given(ENCODED_WORD_LISTS, ENCODED_WORD_LISTS)
def test_to_original_span_maps_each_word_to_its_encoded_form(title_words, abstract_words):
    title, abstract = (
        "".join(encode_word(word) + separator for word, encode_word, separator in words)
        for words in (title_words, abstract_words)
    )
    document = Document("1", abstract, title)
    normalized = normalize_document(document)
    end = 0
    for word, encode_word, _ in title_words + abstract_words:
        start = normalized.document.text.index(word, end)
        end = start + len(word)
        span = normalized.to_original_span(start, end) if normalized.to_original_span else (start, end)
        assert document.text[slice(*span)] == encode_word(word)


@pytest.mark.parametrize(
    "text",
    [
        "Peat burns. (C) 2011 Marsh Press B.V. All rights reserved.",
        "Peat burns.(c) 2022 The Author(s). Published by Fen Ltd on behalf of the Bog Society.",
        "Peat burns. Crown Copyright \u00a9 2016 sociedad de la turba.",
        "Peat burns. This work is licensed under a Creative Commons Attribution 4.0 License. Licensee Fen, Basel.",
        "Peat burns. (PsycInfo Database Record (c) 2020 APA, all rights reserved)",
        "\u00a9 2019 Marsh Press Ltd Peat burns.",
        "\u00a9 2019, The Bog Society. Peat burns.",
        "Peat burns.\n\nCopyright 2020 by the authors.",
    ],
)
def test_normalize_document_removes_copyright_notice_and_maps_offsets(text):
    normalized = normalize_document(Document("1", text))
    assert normalized.document.text == "Peat burns."
    start, end = normalized.to_original_span(0, len("Peat burns"))
    assert text[start:end] == "Peat burns"
