from corrkg_jax.evaluation.protocol import stem_document


def test_stem_document_tokenizes_filters_and_deduplicates_raw_text():
    actual = stem_document(
        "Real-time 3 nets.", gold=["Nets (NN)", "net", "(x)"], predicted=["real time", "a.b", "<unk> c", "12 nets", "-"]
    )
    assert actual.source == ("real", "time", "<digit>", "net", ".")
    assert actual.gold == [("net",)]
    assert actual.predicted == [("real", "time"), ("<digit>", "net")]
