import pytest

from corrkg_jax.models.span_columns import FIRST_TOKEN, LAST_TOKEN
from corrkg_jax.text.model_format import TextFormat
from corrkg_jax.training.data.encoding import ExampleEncoder


@pytest.fixture
def example_encoder(tiny_model):
    return ExampleEncoder(tiny_model.tokenizer, TextFormat(), 100, 64, has_mentions=True, has_spans=True)


@pytest.fixture
def decode_spans(tiny_model):
    """Return the text of each row of a span table."""

    def decode_table(token_ids, table):
        bounds = table[:, [FIRST_TOKEN, LAST_TOKEN]]
        return tiny_model.tokenizer.decode([token_ids[first : last + 1].tolist() for first, last in bounds])

    return decode_table
