"""Reads the checkpoint of a BERT-family encoder as an equivalent BERT, and writes a BERT that transformers loads."""

from collections.abc import Mapping
from dataclasses import asdict, replace
from pathlib import Path
from typing import Any

import numpy as np

from corrkg_jax.errors import InputError
from corrkg_jax.models.checkpoint.file_names import CONFIG_FILE
from corrkg_jax.models.checkpoint.files import resolve_model_directory
from corrkg_jax.models.checkpoint.weights import (
    HostWeights,
    read_checkpoint_arrays,
    select_weights,
    write_checkpoint_arrays,
)
from corrkg_jax.models.config import BertConfig, compute_weight_shapes
from corrkg_jax.models.tokenizer import TOKENIZER_CONFIG_FILE, Tokenizer, has_tokenizer, load_tokenizer_backend
from corrkg_jax.storage import read_json, write_json

_ROBERTA_MODEL_TYPES = ("roberta", "xlm-roberta", "camembert")
"""Their position embeddings start at the row after `pad_token_id`."""
BERT_FAMILY_MODEL_TYPES = ("bert", "distilbert", "electra", *_ROBERTA_MODEL_TYPES)

_BERT_KEY_BY_DISTILBERT_KEY = {
    "dim": "hidden_size",
    "hidden_dim": "intermediate_size",
    "n_layers": "num_hidden_layers",
    "n_heads": "num_attention_heads",
    "activation": "hidden_act",
    "dropout": "hidden_dropout_prob",
    "attention_dropout": "attention_probs_dropout_prob",
}
_BERT_NAME_PARTS = (
    ("embeddings.word_embeddings", "embed_tokens"),
    ("embeddings.position_embeddings", "embed_positions"),
    ("embeddings.token_type_embeddings", "embed_token_types"),
    ("embeddings.LayerNorm", "layernorm_embedding"),
    ("encoder.layer.", "layers."),
    ("attention.self.query", "self_attn.q_proj"),
    ("attention.self.key", "self_attn.k_proj"),
    ("attention.self.value", "self_attn.v_proj"),
    ("attention.output.dense", "self_attn.out_proj"),
    ("attention.output.LayerNorm", "self_attn_layer_norm"),
    ("intermediate.dense", "fc1"),
    ("output.dense", "fc2"),
    ("output.LayerNorm", "final_layer_norm"),
)
"""A part of a name in transformers' BERT, and that part in the layer that `Bert` shares with BART. Applied in order."""
_OTHER_NAME_PARTS = (
    (".gamma", ".weight"),
    (".beta", ".bias"),
    ("transformer.layer.", "layers."),
    (".attention.", ".self_attn."),
    ("_lin.", "_proj."),
    ("sa_layer_norm", "self_attn_layer_norm"),
    ("ffn.lin", "fc"),
    ("output_layer_norm", "final_layer_norm"),
)
"""Those of old BERT checkpoints, and of DistilBERT."""
_BASE_MODEL_PREFIXES = ("bert", "distilbert", "electra", "roberta")


def _convert_from_stored_name(stored_name: str) -> str:
    prefix, _, remainder = stored_name.partition(".")
    name = remainder if prefix in _BASE_MODEL_PREFIXES else stored_name
    for stored_part, part in _BERT_NAME_PARTS + _OTHER_NAME_PARTS:
        name = name.replace(stored_part, part)
    return name


def _convert_to_stored_name(name: str) -> str:
    for stored_part, part in _BERT_NAME_PARTS:
        name = name.replace(part, stored_part)
    return name


def _get_position_offset(entries: Mapping[str, Any]) -> int:
    return entries.get("pad_token_id", 1) + 1 if entries.get("model_type") in _ROBERTA_MODEL_TYPES else 0


def read_bert_config(directory: Path, model_name: str) -> BertConfig:
    """Read config.json, and look up the ids of [CLS] and [SEP], which it may not record, in the tokenizer."""
    entries = read_json(directory / CONFIG_FILE)
    position_offset = _get_position_offset(entries)
    if entries.get("model_type") == "distilbert":
        entries = {_BERT_KEY_BY_DISTILBERT_KEY.get(key, key): value for key, value in entries.items()}
    if entries.get("model_type") in BERT_FAMILY_MODEL_TYPES:
        entries["model_type"] = "bert"
    if has_tokenizer(directory):
        backend = load_tokenizer_backend(directory)
        for key, tokens in {"bos_token_id": ("[CLS]", "<s>"), "eos_token_id": ("[SEP]", "</s>")}.items():
            token_ids = map(backend.token_to_id, tokens)
            entries[key] = next((token_id for token_id in token_ids if token_id is not None), entries.get(key))
    config = BertConfig.from_entries(entries, model_name)
    if entries.get("embedding_size", config.hidden_size) != config.hidden_size:
        raise InputError(f"{model_name} is not supported: its embedding_size differs from its hidden_size.")
    return replace(config, max_position_embeddings=config.max_position_embeddings - position_offset)


def read_bert_weights(directory: Path, config: BertConfig) -> HostWeights:
    """Read and validate the weights of the encoder in `directory`. A pooler or a prediction head is ignored."""
    entries = read_json(directory / CONFIG_FILE)
    shapes = compute_weight_shapes(config)
    arrays = {_convert_from_stored_name(name): array for name, array in read_checkpoint_arrays(directory).items()}
    if "embed_positions.weight" in arrays:
        arrays["embed_positions.weight"] = arrays["embed_positions.weight"][_get_position_offset(entries) :]
    if entries["model_type"] == "distilbert":
        arrays["embed_token_types.weight"] = np.zeros(shapes["embed_token_types.weight"], np.float32)
    return select_weights(arrays, shapes, directory)


def load_bert(name: str | Path, layer_count: int | None = None) -> tuple[BertConfig, HostWeights]:
    """Return the config and weights of the BERT `name`, truncated to its first `layer_count` layers if that is set."""
    directory = resolve_model_directory(name)
    if not (directory / CONFIG_FILE).exists():
        raise InputError(f"{name} is not a BERT: it is an adapter.")
    config = read_bert_config(directory, str(name))
    if layer_count is not None:
        if not 0 <= layer_count <= config.num_hidden_layers:
            raise InputError(f"layer_count is {layer_count}, but {name} has {config.num_hidden_layers} layers.")
        config = replace(config, num_hidden_layers=layer_count)
    return config, read_bert_weights(directory, config)


def write_bert(
    directory: Path, config: BertConfig, weights: Mapping[str, Any], tokenizer: Tokenizer, use_int8: bool = False
) -> None:
    """Write the config and the weights as `BertModel` does, and a config that makes transformers use tokenizer.json."""
    write_json(directory / CONFIG_FILE, {"model_type": "bert", "architectures": ["BertModel"], **asdict(config)})
    cls_token, sep_token, pad_token = tokenizer.decode_tokens(
        [config.bos_token_id, config.eos_token_id, config.pad_token_id]
    )
    tokenizer_entries = {
        "tokenizer_class": "PreTrainedTokenizerFast",
        "model_max_length": config.max_position_embeddings,
        "cls_token": cls_token,
        "sep_token": sep_token,
        "pad_token": pad_token,
    }
    write_json(directory / TOKENIZER_CONFIG_FILE, tokenizer_entries)
    arrays = {_convert_to_stored_name(name): weights[name] for name in compute_weight_shapes(config)}
    write_checkpoint_arrays(directory, arrays, use_int8)
