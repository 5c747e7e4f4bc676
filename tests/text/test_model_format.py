from corrkg_jax import Document
from corrkg_jax.text.model_format import TextFormat, convert_to_prose


def test_format_source_joins_title_and_abstract():
    actual = TextFormat().format_source("LiDAR mapping.", "We map XML and vitamin D.")
    assert actual == "LiDAR mapping. We map XML and vitamin D."


def test_format_target_lists_unique_present_phrases_before_absent_phrases():
    keyphrases = ("Zoning", "Vitamin D", "LiDAR Mapping", "XML", "vitamin d", "Absent Too", "-")
    document = Document("1", "We map XML and vitamin D.", "LiDAR mapping.", keyphrases)
    text_format = TextFormat()
    actual = text_format.format_target(text_format.order_target_phrases(document))
    assert actual == " LiDAR mapping; XML; vitamin D; zoning; absent too"


def test_convert_to_prose_lowercases_all_caps_text_and_joins_paragraphs():
    assert convert_to_prose("UNCONSCIONABILITY") == "unconscionability"
    actual = convert_to_prose("THE LAW OF CONTRACT\nNASA and ESA agree.\nSo.")
    assert actual == "the law of contract. NASA and ESA agree. So."
