"""Models small enough for tests. Their weights are seeded, and the recorded reference outputs depend on them."""

import json
import string
from dataclasses import asdict, replace
from functools import partial
from pathlib import Path

import jax
import numpy as np
from safetensors.numpy import save_file
from tokenizers import BertWordPieceTokenizer
from tokenizers.pre_tokenizers import ByteLevel

from corrkg_jax.models import Bart, BartConfig
from corrkg_jax.models.config import compute_weight_shapes

RECORDED_DIRECTORY = Path(__file__).parent / "recorded"
BEAM_COUNT = 12
MAX_NEW_TOKENS = 24

VOCABULARY = ["<s>", "<pad>", "</s>", "<unk>", *sorted(ByteLevel.alphabet()), "<mask>"]
CONFIG = BartConfig(
    vocab_size=len(VOCABULARY),
    d_model=32,
    max_position_embeddings=160,
    encoder_layers=1,
    encoder_attention_heads=2,
    encoder_ffn_dim=48,
    decoder_layers=2,
    decoder_attention_heads=4,
    decoder_ffn_dim=40,
    attention_dropout=0.1,
    activation_dropout=0.1,
)
VARIANT_CONFIG = replace(CONFIG, scale_embedding=True, activation_function="relu")
# A training step's compile time grows with the number of layers and of dropout masks.
TRAINING_CONFIG = replace(CONFIG, decoder_layers=1, attention_dropout=0, activation_dropout=0, dropout=0.02)

BERT_VOCABULARY = [
    *("[PAD]", "[UNK]", "[CLS]", "[SEP]", "[MASK]"),
    *string.punctuation,
    *(prefix + character for prefix in ("", "##") for character in string.ascii_lowercase + string.digits),
]
BERT_CONFIG_ENTRIES = {
    "model_type": "bert",
    "vocab_size": len(BERT_VOCABULARY),
    "hidden_size": 24,
    "intermediate_size": 40,
    "max_position_embeddings": 128,
    "num_attention_heads": 3,
    "num_hidden_layers": 2,
    "layer_norm_eps": 1e-2,  # Large, so that a layer normalization that ignores it gives a different output.
}


def generate_weights(shapes, standard_deviation):
    """Return normally distributed weights, centered on 1 for the scales of layer normalizations."""
    rng = np.random.RandomState(0)
    weights = {}
    for name, shape in shapes.items():
        mean = 1 if "norm" in name.lower() and name.endswith("weight") else 0
        weights[name] = rng.normal(mean, standard_deviation, shape).astype("f4")
    return weights


def write_model(directory, config=CONFIG, standard_deviation=0.3):
    """Write a BART checkpoint in transformers' format, without the product's writer."""
    shapes = compute_weight_shapes(config)
    stored_shapes = {name if name == "final_logits_bias" else f"model.{name}": shape for name, shape in shapes.items()}
    weights = generate_weights(stored_shapes, standard_deviation)
    weights["final_logits_bias"][0, config.eos_token_id] = 11 * standard_deviation  # Beams then vary in length.
    directory.mkdir(exist_ok=True)
    save_file(weights, directory / "model.safetensors", metadata={"format": "pt"})
    (directory / "config.json").write_text(json.dumps({"model_type": "bart", **asdict(config)}))
    (directory / "vocab.json").write_text(json.dumps({token: index for index, token in enumerate(VOCABULARY)}))
    (directory / "merges.txt").write_text("#version: 0.2\n")
    return directory


def write_adapter(directory, base, **settings):
    """Write a LoRA adapter in PEFT's format for the model directory `base`. `settings` override its config."""
    rank = 4
    rng = np.random.RandomState(1)
    factors = {}
    for name, shape in compute_weight_shapes(CONFIG).items():
        if name.endswith(("q_proj.weight", "fc1.weight")):
            module_name = f"base_model.model.model.{name.removesuffix('.weight')}"
            factors[f"{module_name}.lora_A.weight"] = rng.normal(0, 0.2, (rank, shape[1])).astype("f2")
            factors[f"{module_name}.lora_B.weight"] = rng.normal(0, 0.2, (shape[0], rank)).astype("f2")
    directory.mkdir(exist_ok=True)
    save_file(factors, directory / "adapter_model.safetensors")
    default_settings = {
        "peft_type": "LORA",
        "task_type": "SEQ_2_SEQ_LM",
        "base_model_name_or_path": str(base),
        "r": rank,
        "lora_alpha": 6,
        "target_modules": ["q_proj", "fc1"],
    }
    (directory / "adapter_config.json").write_text(json.dumps(default_settings | settings))
    return directory


def write_bert(directory):
    """Write an uncased character-level BERT checkpoint in transformers' format."""
    hidden_size, intermediate_size = BERT_CONFIG_ENTRIES["hidden_size"], BERT_CONFIG_ENTRIES["intermediate_size"]
    row_count_by_table = {
        "word": len(BERT_VOCABULARY),
        "position": BERT_CONFIG_ENTRIES["max_position_embeddings"],
        "token_type": 2,
    }
    shapes = {
        f"embeddings.{table}_embeddings.weight": (rows, hidden_size) for table, rows in row_count_by_table.items()
    }
    module_shapes = {"embeddings.LayerNorm": (hidden_size,), "pooler.dense": (hidden_size, hidden_size)}
    for index in range(BERT_CONFIG_ENTRIES["num_hidden_layers"]):
        prefix = f"encoder.layer.{index}"
        for projection_name in ("self.query", "self.key", "self.value", "output.dense"):
            module_shapes[f"{prefix}.attention.{projection_name}"] = (hidden_size, hidden_size)
        module_shapes[f"{prefix}.attention.output.LayerNorm"] = (hidden_size,)
        module_shapes[f"{prefix}.intermediate.dense"] = (intermediate_size, hidden_size)
        module_shapes[f"{prefix}.output.dense"] = (hidden_size, intermediate_size)
        module_shapes[f"{prefix}.output.LayerNorm"] = (hidden_size,)
    for module_name, shape in module_shapes.items():
        shapes |= {f"{module_name}.weight": shape, f"{module_name}.bias": shape[:1]}
    directory.mkdir(exist_ok=True)
    save_file(generate_weights(shapes, 0.3), directory / "model.safetensors", metadata={"format": "pt"})
    (directory / "config.json").write_text(json.dumps(BERT_CONFIG_ENTRIES))
    tokenizer = BertWordPieceTokenizer({token: index for index, token in enumerate(BERT_VOCABULARY)})
    tokenizer.save(str(directory / "tokenizer.json"))
    return directory


def write_recorded_models(directory):
    """Write each tiny BART whose outputs are recorded, and return their directories by name."""
    base_directory = write_model(directory / "tiny")
    return {
        "tiny": base_directory,
        "variant": write_model(directory / "variant", VARIANT_CONFIG),
        "lora": write_adapter(directory / "lora", base_directory),
        "rslora": write_adapter(directory / "rslora", base_directory, use_rslora=True),
    }


@partial(jax.jit, static_argnums=(0, 1))
def _run_single_pair(config, dtype, weights, source_ids, target_ids):
    output = Bart(config, weights, dtype)(source_ids[None], target_ids[None])
    return output.logits[0], output.cross_attention[0]


def run_forward_pass(bundle, source_ids, target_ids, dtype="float32"):
    """Return one pair's logits [target, vocab] and last cross-attention [head, target, source]."""
    weights = bundle.merge_adapter().weights
    return jax.device_get(_run_single_pair(bundle.config, dtype, weights, source_ids, target_ids))


def encode_text(bundle, text):
    return bundle.tokenizer.encode([text], bundle.config.max_position_embeddings)[0].token_ids
