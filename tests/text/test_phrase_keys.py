import pytest

from corrkg_jax.text.phrase_keys import make_phrase_key


@pytest.mark.parametrize(
    "forms",
    [
        "Wind farms|wind farm|wind-farm|windfarms",
        "e-mail|email|E-mails",
        "Covid-19|COVID-19|COVID19|covid 19",
        "CNN|CNNs",
        "LiDAR|lidar|LIDAR",
        "degrees of freedom|degree of freedom",
        "case studies|case study",
        "hypotheses|hypothesis",
        "matrices|matrix",
        "viruses|virus",
        "caches|cache",
        "mice|mouse",
        "fungi|fungus",
        "larvae|larva",
        "antibiotics|antibiotic",
        "X-ray|x-rays",
        "cafe\u0301|Caf\u00e9s",
    ],
)
def test_phrase_key_ignores_number_hyphenation_and_case(forms):
    keys = {make_phrase_key(form) for form in forms.split("|")}
    assert len(keys) == 1


@pytest.mark.parametrize(
    "phrases",
    [
        "organ|organization|organic|organism",
        "universe|university|universal",
        "communication|communism|community",
        "AIDS|aids|AID",
        "WHO|who",
        "CO|Co",
        "SARS|SAR",
        "GPS|GPs",
        "news|new",
        "economics|economic|economy",
        "securities|security",
        "mining|mine",
        "IL-12|IL-1-2",
        "C|C++|C#",
        "CD4|CD4+",
        "10^6|106|10^-6",
    ],
)
def test_phrase_key_distinguishes_derivations_acronyms_and_symbols(phrases):
    keys = [make_phrase_key(phrase) for phrase in phrases.split("|")]
    assert len(set(keys)) == len(keys)


@pytest.mark.parametrize(
    ("phrase", "expected"),
    [("Wind farms", "windfarm"), ("IL-12", "IL12#"), ("Alzheimer's", "alzheimer'"), ("AIDS", "AIDS"), ("-", "")],
)
def test_phrase_key_matches_stored_format(phrase, expected):
    assert make_phrase_key(phrase) == expected
