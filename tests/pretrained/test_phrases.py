"""The bundled model and the extractors keep scientific terms intact and return no phrases from boilerplate."""

import pytest
from samples import parse_json_lines

from corrkg_jax import DecodeSettings, Document, KeyphraseExtractor
from corrkg_jax.models.checkpoint.metadata import load_model_description
from corrkg_jax.pipeline import Pipeline

# A text, the phrases that its top 10 must include, and the substrings that its default output must not contain.
CASES = [
    ("Camels carry MERS-CoV, while HIV-1 came from apes. We compare how MERS-CoV enters cells.", "MERS-CoV|HIV-1", ""),
    ("A vaccine prevents hepatitis B, but hepatitis C needs drugs. Vitamin D may help.", "hepatitis B|Vitamin D", ""),
    ("Blocking IL-1\u03b2 lowers NF-\u03baB, and stress raises IL-1\u03b2 in microglia.", "IL-1\u03b2|NF-\u03baB", ""),
    ("Vue.js draws charts. We port a dashboard from .NET to Vue.js.", "Vue.js|.NET", ""),
    ("Ca\u00b2\u207a channels cluster. We count 10\u2076 cells with Ca\u00b2\u207a channels.", "Ca2+ channels", "106"),
    ("Crohn's disease and Graves' disease run in families.", "Crohn's disease|Graves' disease", ""),
    ("Courts shift the burden of proof when a bill of lading is forged.", "burden of proof|bill of lading", ""),
    ("The loss of habitat is fast. Birds suffer from loss of habitat in the Gulf of Guinea.", "Gulf of Guinea", ""),
    ("Silver coatings kill E. coli but not S. aureus on catheters.", "E. coli|S. aureus", ""),
    ("SAD is common in winter. Not all sad patients have SAD.", "SAD", ""),
    ("skills\nsoil sampling\nwater testing\ncrop rotation", "water testing|crop rotation", "sampling water"),
    ("\u00a9 2019 Marsh Press Ltd Peat bogs store carbon. Drainage dries peat bogs.", "Peat bogs", "Marsh|Press"),
    ("Copyright law protects authors. Reform of copyright law favours libraries.", "Copyright law", ""),
    ("Purpose - We study law firms. Findings - Mentoring cuts turnover in law firms.", "law firms", "Purpose|Findings"),
    (
        "Larvae die of ivermectin at 5 \u00b5g/mL (Anon and Other, 2018; doi:10.1000/xyz1), as Anon (2020) found.",
        "ivermectin",
        "mL|Anon|doi|xyz",
    ),
    (
        r"We study \textit{optimal transport}~\cite{key} with error $O(\sqrt{d \log k})$.",
        "optimal transport",
        "log|key|textit",
    ),
    ("Night shifts lower the well-being of nurses. Sleep restores well-being.", "well-being", ""),
    ("G\u00a8odel numbering meets magnetic \ufb01 elds.", "G\u00f6del numbering|magnetic fields", "fi eld"),
]


def build_predict_function(method, predictor, texts):
    """Return a function from one of `texts` and options to keyphrases. The model runs once, on a batch of all texts."""
    if method != "generator":
        return lambda text, **options: next(KeyphraseExtractor(method, **options).predict([text])).keyphrases
    prediction_by_text = dict(zip(texts, predictor.predict(texts), strict=True))
    model_description = load_model_description()

    def rerank_model_output(text, **options):
        prediction = prediction_by_text[text]
        pipeline = Pipeline(model_description, DecodeSettings(**options))
        return pipeline.revote(Document("1", text), prediction.beams, prediction.evidence).keyphrases

    return rerank_model_output


@pytest.fixture(scope="module")
def predict_keyphrases(method, method_predictor):
    """A function `(text, **options)` that returns the keyphrases of one of the texts in `CASES`."""
    return build_predict_function(method, method_predictor, [text for text, *_ in CASES])


def check_keyphrases(predict_keyphrases, text, required_phrases, forbidden_substrings, **options):
    top_phrases = [phrase.text.lower() for phrase in predict_keyphrases(text, top=10, **options)]
    for required_phrase in required_phrases:
        assert required_phrase.lower() in top_phrases, text
    for phrase in predict_keyphrases(text, top=None, **options):
        for substring in forbidden_substrings:
            assert substring.lower() not in phrase.text.lower(), text


@pytest.mark.parametrize(("text", "required", "forbidden"), CASES)
def test_keyphrases_include_terms_and_exclude_boilerplate(predict_keyphrases, text, required, forbidden):
    check_keyphrases(predict_keyphrases, text, required.split("|"), forbidden.split("|") if forbidden else [])


def test_keyphrases_satisfy_shared_regression_cases(method, method_predictor, shared_directory):
    cases = parse_json_lines((shared_directory / "cases/phrases.jsonl").read_text())
    predict_keyphrases = build_predict_function(method, method_predictor, [case["text"] for case in cases])
    for case in cases:
        check_keyphrases(
            predict_keyphrases,
            case["text"],
            case["must_have"],
            case["must_not_have"],
            vocabulary=shared_directory / "cases/vocabulary.csv" if "--vocabulary" in case["options"] else None,
            vocabulary_only="--vocabulary-only" in case["options"],
        )
