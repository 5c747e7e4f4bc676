"""The tokens that a source's shortlist must contain, with BART's real vocabulary."""

from corrkg_jax.models.config import BartConfig
from corrkg_jax.models.tokenizer import Tokenizer
from corrkg_jax.preprocessing.required_tokens import collect_required_tokens


def test_collect_required_tokens_covers_keyphrase_word_forms(bart_base_directory):
    tokenizer = Tokenizer(bart_base_directory, BartConfig())
    source, target = tokenizer.encode(
        [
            "Photovoltaic Inverters (micro-grid) and their Topology.",
            " photovoltaic inverter; micro-grid; grids; topology",
        ]
    )
    assert len(set(target.token_ids) - set(source.token_ids)) > 4

    required_ids = collect_required_tokens(tokenizer, source.token_ids, ";")

    assert set(target.token_ids) <= set(required_ids)
    # The separator comes first, so it survives the truncation of a long source's tokens.
    assert ";" in tokenizer.decode_tokens(required_ids[:4].tolist())
