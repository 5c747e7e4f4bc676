"""Model configurations, and the names and shapes of each model's weights."""

from dataclasses import dataclass, fields, replace
from typing import Any, Literal, TypeVar

from corrkg_jax.errors import InputError
from corrkg_jax.settings import validate_entries

POSITION_OFFSET = 2
"""BART's position embeddings start at this row."""
VOCABULARY_BLOCK_SIZE = 128
MASKED_LOGIT = -1e30
"""A finite logit whose probability is zero."""

Activation = Literal["gelu", "gelu_new", "relu", "silu"]
WeightShapes = dict[str, tuple[int, ...]]


@dataclass(frozen=True)
class LayerConfig:
    """The sizes and dropout rates of one transformer layer."""

    hidden_size: int
    head_count: int
    intermediate_size: int
    activation: Activation = "gelu"
    hidden_dropout: float = 0.0
    attention_dropout: float = 0.0
    activation_dropout: float = 0.0
    layer_norm_epsilon: float = 1e-5
    has_cross_attention: bool = False


@dataclass(frozen=True)
class BartConfig:
    """The entries of a BART's config.json that this package uses, with transformers' names and defaults."""

    vocab_size: int = 50265
    d_model: int = 1024
    max_position_embeddings: int = 1024
    encoder_layers: int = 12
    encoder_attention_heads: int = 16
    encoder_ffn_dim: int = 4096
    decoder_layers: int = 12
    decoder_attention_heads: int = 16
    decoder_ffn_dim: int = 4096
    activation_function: Activation = "gelu"
    scale_embedding: bool = False
    tie_word_embeddings: Literal[True] = True
    dropout: float = 0.1
    attention_dropout: float = 0.0
    activation_dropout: float = 0.0
    bos_token_id: int = 0
    pad_token_id: int = 1
    eos_token_id: int = 2
    decoder_start_token_id: int = 2
    forced_bos_token_id: int | None = None
    """The first token of every beam. None means `bos_token_id`."""

    def __post_init__(self) -> None:
        _check_head_count(self, "encoder_attention_heads", "d_model")
        _check_head_count(self, "decoder_attention_heads", "d_model")
        if not 0 <= self.first_token_id < self.vocab_size:
            raise ValueError(
                f"forced_bos_token_id is {self.first_token_id}; expected a token id from 0 to {self.vocab_size - 1}."
            )

    @classmethod
    def from_entries(cls, entries: dict[str, Any], model_name: str) -> "BartConfig":
        """Validate the `entries` of config.json. An `InputError` names `model_name`."""
        return _parse_config(cls, "bart", entries, model_name)

    @property
    def hidden_size(self) -> int:
        return self.d_model

    def with_dropout(self, rate: float) -> "BartConfig":
        """Return a copy in which every dropout rate is `rate`."""
        return replace(self, dropout=rate, attention_dropout=rate, activation_dropout=rate)

    @property
    def first_token_id(self) -> int:
        """The token that beam search forces after `decoder_start_token_id`."""
        return self.bos_token_id if self.forced_bos_token_id is None else self.forced_bos_token_id

    @property
    def padded_vocab_size(self) -> int:
        """The vocabulary size in memory: a multiple of the block size, for matrix units and the blockwise top-k."""
        return self.vocab_size + -self.vocab_size % VOCABULARY_BLOCK_SIZE

    @property
    def encoder_layer_config(self) -> LayerConfig:
        return self._build_layer_config(self.encoder_attention_heads, self.encoder_ffn_dim, has_cross_attention=False)

    @property
    def decoder_layer_config(self) -> LayerConfig:
        return self._build_layer_config(self.decoder_attention_heads, self.decoder_ffn_dim, has_cross_attention=True)

    def _build_layer_config(self, head_count: int, intermediate_size: int, has_cross_attention: bool) -> LayerConfig:
        return LayerConfig(
            self.d_model,
            head_count,
            intermediate_size,
            self.activation_function,
            hidden_dropout=self.dropout,
            attention_dropout=self.attention_dropout,
            activation_dropout=self.activation_dropout,
            has_cross_attention=has_cross_attention,
        )


@dataclass(frozen=True)
class BertConfig:
    """The entries of a BERT's config.json that this package uses, with transformers' names and defaults."""

    vocab_size: int = 30522
    hidden_size: int = 768
    max_position_embeddings: int = 512
    type_vocab_size: int = 2
    num_hidden_layers: int = 12
    num_attention_heads: int = 12
    intermediate_size: int = 3072
    hidden_act: Activation = "gelu"
    position_embedding_type: Literal["absolute"] = "absolute"
    is_decoder: Literal[False] = False
    hidden_dropout_prob: float = 0.1
    attention_probs_dropout_prob: float = 0.1
    layer_norm_eps: float = 1e-12
    pad_token_id: int = 0
    bos_token_id: int = 101
    """The id of [CLS]."""
    eos_token_id: int = 102
    """The id of [SEP]."""
    marks_capitals: bool = False
    """Whether a token with a capital letter has token type 1, which lets an uncased model see letter case. `Tokenizer`
    adds `vocab_size` to the id of such a token, and `Bert` separates the two. transformers ignores this entry."""

    def __post_init__(self) -> None:
        _check_head_count(self, "num_attention_heads", "hidden_size")
        if self.marks_capitals and self.type_vocab_size < 2:
            raise ValueError(f"marks_capitals needs 2 token types, but type_vocab_size is {self.type_vocab_size}.")

    @classmethod
    def from_entries(cls, entries: dict[str, Any], model_name: str) -> "BertConfig":
        """Validate the `entries` of config.json. An `InputError` names `model_name`."""
        return _parse_config(cls, "bert", entries, model_name)

    def with_dropout(self, rate: float) -> "BertConfig":
        """Return a copy in which every dropout rate is `rate`."""
        return replace(self, hidden_dropout_prob=rate, attention_probs_dropout_prob=rate)

    @property
    def layer_config(self) -> LayerConfig:
        return LayerConfig(
            self.hidden_size,
            self.num_attention_heads,
            self.intermediate_size,
            self.hidden_act,
            hidden_dropout=self.hidden_dropout_prob,
            attention_dropout=self.attention_probs_dropout_prob,
            layer_norm_epsilon=self.layer_norm_eps,
        )


EncoderConfig = BartConfig | BertConfig
"""Hashable, so it can be a static argument of `jax.jit`."""
_ConfigT = TypeVar("_ConfigT", BartConfig, BertConfig)


def _check_head_count(config: EncoderConfig, head_count_field: str, hidden_size_field: str) -> None:
    head_count = getattr(config, head_count_field)
    if head_count < 1 or config.hidden_size % head_count:
        raise ValueError(
            f"{head_count_field} is {head_count}, but should divide {hidden_size_field} ({config.hidden_size})."
        )


def _parse_config(config_type: type[_ConfigT], model_type: str, entries: dict[str, Any], model_name: str) -> _ConfigT:
    if entries.get("model_type") != model_type:
        raise InputError(
            f"{model_name} is not a {model_type.upper()}: its model_type is {entries.get('model_type')!r}."
        )
    values = {field.name: entries[field.name] for field in fields(config_type) if entries.get(field.name) is not None}
    return validate_entries(config_type, values, f"The config.json of {model_name}")


def compute_affine_shapes(name: str, *weight_shape: int) -> WeightShapes:
    """Return the shapes of the weight and the bias of the linear layer or layer normalization `name`."""
    return {f"{name}.weight": weight_shape, f"{name}.bias": weight_shape[:1]}


def compute_layer_shapes(config: LayerConfig, prefix: str, layer_count: int) -> WeightShapes:
    """Return the shapes of the weights of `layer_count` transformer layers, named `<prefix>.<index>.*`."""
    hidden_size = config.hidden_size
    shapes: WeightShapes = {}
    for attention_name in ("self_attn", "encoder_attn") if config.has_cross_attention else ("self_attn",):
        for projection_name in ("q_proj", "k_proj", "v_proj", "out_proj"):
            shapes |= compute_affine_shapes(f"{attention_name}.{projection_name}", hidden_size, hidden_size)
        shapes |= compute_affine_shapes(f"{attention_name}_layer_norm", hidden_size)
    shapes |= compute_affine_shapes("fc1", config.intermediate_size, hidden_size)
    shapes |= compute_affine_shapes("fc2", hidden_size, config.intermediate_size)
    shapes |= compute_affine_shapes("final_layer_norm", hidden_size)
    return {f"{prefix}.{index}.{name}": shape for index in range(layer_count) for name, shape in shapes.items()}


def _compute_bart_shapes(config: BartConfig) -> WeightShapes:
    shapes: WeightShapes = {
        "shared.weight": (config.vocab_size, config.d_model),
        "final_logits_bias": (1, config.vocab_size),
    }
    for stack_name, layer_config, layer_count in (
        ("encoder", config.encoder_layer_config, config.encoder_layers),
        ("decoder", config.decoder_layer_config, config.decoder_layers),
    ):
        position_count = config.max_position_embeddings + POSITION_OFFSET
        shapes[f"{stack_name}.embed_positions.weight"] = (position_count, config.d_model)
        shapes |= compute_affine_shapes(f"{stack_name}.layernorm_embedding", config.d_model)
        shapes |= compute_layer_shapes(layer_config, f"{stack_name}.layers", layer_count)
    return shapes


def _compute_bert_shapes(config: BertConfig) -> WeightShapes:
    return {
        "embed_tokens.weight": (config.vocab_size, config.hidden_size),
        "embed_positions.weight": (config.max_position_embeddings, config.hidden_size),
        "embed_token_types.weight": (config.type_vocab_size, config.hidden_size),
        **compute_affine_shapes("layernorm_embedding", config.hidden_size),
        **compute_layer_shapes(config.layer_config, "layers", config.num_hidden_layers),
    }


def compute_weight_shapes(config: EncoderConfig) -> WeightShapes:
    """Return the unpadded shape of each weight in a model's flat dictionary.

    A BART has transformers' names without the `model.` prefix. A BERT is named like BART's encoder, whose layer it
    shares.
    """
    return _compute_bart_shapes(config) if isinstance(config, BartConfig) else _compute_bert_shapes(config)
