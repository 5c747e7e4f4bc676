"""BART, BERT, the span head and their tokenizer. The models are Flax NNX modules that read transformers' checkpoints.

Each name is imported on first use, so the configs, the tokenizer and `ModelBundle` load without JAX.
"""

from typing import TYPE_CHECKING

from corrkg_jax.lazy import create_lazy_getattr

if TYPE_CHECKING:
    from corrkg_jax.models.attention import AttentionMask as AttentionMask
    from corrkg_jax.models.attention import build_padding_mask as build_padding_mask
    from corrkg_jax.models.bart import Bart as Bart
    from corrkg_jax.models.bart import BartOutput as BartOutput
    from corrkg_jax.models.bart import PackedTokens as PackedTokens
    from corrkg_jax.models.bart_stacks import BartEncoder as BartEncoder
    from corrkg_jax.models.bert import Bert as Bert
    from corrkg_jax.models.checkpoint.bundle import ModelBundle as ModelBundle
    from corrkg_jax.models.config import BartConfig as BartConfig
    from corrkg_jax.models.config import BertConfig as BertConfig
    from corrkg_jax.models.dropout import Dropout as Dropout
    from corrkg_jax.models.encoder import Encoder as Encoder
    from corrkg_jax.models.encoder import build_encoder as build_encoder
    from corrkg_jax.models.span_head import SpanHead as SpanHead
    from corrkg_jax.models.tokenizer import Tokenizer as Tokenizer

_MODULE_BY_NAME = {
    "AttentionMask": "attention",
    "Bart": "bart",
    "BartConfig": "config",
    "BartEncoder": "bart_stacks",
    "BartOutput": "bart",
    "Bert": "bert",
    "BertConfig": "config",
    "Dropout": "dropout",
    "Encoder": "encoder",
    "ModelBundle": "checkpoint.bundle",
    "PackedTokens": "bart",
    "SpanHead": "span_head",
    "Tokenizer": "tokenizer",
    "build_encoder": "encoder",
    "build_padding_mask": "attention",
}
__all__ = list(_MODULE_BY_NAME)
__getattr__ = create_lazy_getattr(__name__, _MODULE_BY_NAME)
