"""LoRA adapters in PEFT's format. Each adapted matrix W acts as W + scale B A."""

import math
from collections.abc import Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np
from safetensors.numpy import save_file

from corrkg_jax.errors import InputError
from corrkg_jax.models.checkpoint.file_names import ADAPTER_CONFIG_FILE, ADAPTER_WEIGHTS_FILE
from corrkg_jax.models.checkpoint.weights import HostWeights, is_decoder_weight, read_safetensors
from corrkg_jax.storage import read_json, write_json

LORA_A_SUFFIX = ".lora_A.weight"
LORA_B_SUFFIX = ".lora_B.weight"

_SUPPORTED_SETTINGS = frozenset(
    """auto_mapping base_model_name_or_path bias ensure_weight_tying eva_config exclude_modules inference_mode
    init_lora_weights layers_pattern layers_to_transform lora_alpha lora_dropout megatron_core modules_to_save peft_type
    peft_version qalora_group_size r rank_pattern revision runtime_config target_modules task_type
    use_rslora""".split()  # noqa: SIM905
)
"""The settings under which the update stays scale B A. Any extra tensors that they store are rejected on reading."""
_SUPPORTED_INITIALIZATIONS = (True, False, "gaussian", "eva", "orthogonal")
"""With any other value of `init_lora_weights`, such as PiSSA's, PEFT also modifies the base model's weights."""
_REQUIRED_SETTING_TYPES: dict[str, Any] = {"base_model_name_or_path": str, "lora_alpha": int | float}
_TARGET_MODULES = ("q_proj", "k_proj", "v_proj", "out_proj", "fc1", "fc2")
_PEFT_PREFIX = "base_model.model."


def read_adapter_settings(directory: Path) -> dict[str, Any] | None:
    """Return the entries of adapter_config.json, or None without one. Raise `InputError` if they are unsupported."""
    path = directory / ADAPTER_CONFIG_FILE
    if not path.exists():
        return None
    settings = read_json(path)
    if settings.get("peft_type") != "LORA":
        raise InputError(f"{directory} is a {settings.get('peft_type')} adapter; only LoRA is supported.")
    unsupported_settings = [name for name, value in settings.items() if value and name not in _SUPPORTED_SETTINGS]
    if (initialization := settings.get("init_lora_weights", True)) not in _SUPPORTED_INITIALIZATIONS:
        unsupported_settings = [f"init_lora_weights = {initialization}"]
    if unsupported_settings:
        raise InputError(
            f"{directory} uses {', '.join(unsupported_settings)}, which is not supported. Merge it with PEFT first."
        )
    missing_settings = [
        name
        for name, value_type in _REQUIRED_SETTING_TYPES.items()
        if not (settings.get(name) and isinstance(settings[name], value_type))
    ]
    if missing_settings:
        raise InputError(f"{path} lacks {' and '.join(missing_settings)}.")
    return settings


@dataclass(frozen=True)
class LoraAdapter:
    settings: dict[str, Any]
    """The entries of adapter_config.json."""
    factors: Mapping[str, Any]
    """For each module, A [rank, input] under its name plus `LORA_A_SUFFIX`, and B [output, rank] likewise."""

    @classmethod
    def read(cls, directory: Path, include_decoder: bool = True) -> "LoraAdapter | None":
        """Read the adapter in `directory`, or return None if it holds none."""
        if not (settings := read_adapter_settings(directory)):
            return None
        factors = {}
        for stored_name, array in sorted(read_safetensors(directory / ADAPTER_WEIGHTS_FILE).items()):
            if not stored_name.endswith((LORA_A_SUFFIX, LORA_B_SUFFIX)):
                raise InputError(
                    f"{directory} holds more than LoRA matrices ({stored_name}). Merge it with PEFT first."
                )
            name = stored_name.removeprefix(_PEFT_PREFIX).removeprefix("model.")
            if include_decoder or not is_decoder_weight(name):
                factors[name] = array
        return cls(settings, factors)

    def write(self, directory: Path) -> None:
        write_json(directory / ADAPTER_CONFIG_FILE, self.settings)
        arrays = {f"{_PEFT_PREFIX}model.{name}": np.ascontiguousarray(array) for name, array in self.factors.items()}
        save_file(arrays, directory / ADAPTER_WEIGHTS_FILE, metadata={"format": "pt"})

    @property
    def base_name(self) -> str:
        return self.settings["base_model_name_or_path"]

    @property
    def base_revision(self) -> str | None:
        """The hub revision of the base model, or None for its `main`."""
        return self.settings.get("revision")

    @property
    def module_names(self) -> list[str]:
        return sorted({name.removesuffix(LORA_A_SUFFIX).removesuffix(LORA_B_SUFFIX) for name in self.factors})

    def get_factors(self, module_name: str) -> tuple[np.ndarray, np.ndarray]:
        """Return A and B of the module `module_name`, in float32."""
        lora_a, lora_b = self.factors[module_name + LORA_A_SUFFIX], self.factors[module_name + LORA_B_SUFFIX]
        return lora_a.astype(np.float32), lora_b.astype(np.float32)

    def compute_scale(self, module_name: str) -> float:
        rank = len(self.factors[module_name + LORA_A_SUFFIX])
        return self.settings["lora_alpha"] / (math.sqrt(rank) if self.settings.get("use_rslora") else rank)

    def check_shapes(self, base_weights: HostWeights, directory: Path) -> None:
        """Raise an `InputError` that names `directory` unless each B A has the shape of its base matrix."""
        for module_name in self.module_names:
            a_shape = np.shape(self.factors.get(module_name + LORA_A_SUFFIX, ()))
            b_shape = np.shape(self.factors.get(module_name + LORA_B_SUFFIX, ()))
            base_shape = np.shape(base_weights.get(f"{module_name}.weight", ()))
            if a_shape[:1] != b_shape[1:] or b_shape[:1] + a_shape[1:] != base_shape:
                raise InputError(
                    f"The adapter {directory} does not match {self.base_name}: {module_name} has factors of shapes "
                    f"{b_shape} and {a_shape} for a matrix of shape {base_shape}."
                )

    def merge_into(self, base_weights: Mapping[str, Any]) -> dict[str, Any]:
        """Return `base_weights` with each update added to its matrix, so that the adapter has no run-time cost."""
        merged_weights = dict(base_weights)
        for module_name in self.module_names:
            lora_a, lora_b = self.get_factors(module_name)
            update = (self.compute_scale(module_name) * lora_b) @ lora_a
            merged_weights[f"{module_name}.weight"] = np.add(base_weights[f"{module_name}.weight"], update, out=update)
        return merged_weights


def _init_factors(weights: HostWeights, rank: int, seed: int) -> HostWeights:
    """As in PEFT, A is uniform and B is zero."""
    rng = np.random.default_rng(seed)
    factors = {}
    for name, matrix in weights.items():
        module_name = name.removesuffix(".weight")
        if module_name.rpartition(".")[2] in _TARGET_MODULES:
            output_size, input_size = matrix.shape
            lora_a = rng.uniform(-1, 1, (rank, input_size)) / math.sqrt(input_size)
            factors[module_name + LORA_A_SUFFIX] = lora_a.astype(np.float32)
            factors[module_name + LORA_B_SUFFIX] = np.zeros((output_size, rank), np.float32)
    return factors


def create_trainable_adapter(
    weights: HostWeights, base_name: str, initial_adapter: LoraAdapter | None, rank: int, alpha: float, seed: int
) -> LoraAdapter:
    """Create an adapter on every projection of `weights`, whose update is that of `initial_adapter`, or else zero."""
    factors = _init_factors(weights, rank, seed)
    if initial_adapter:
        for module_name in initial_adapter.module_names:
            lora_a, lora_b = initial_adapter.get_factors(module_name)
            initial_rank = len(lora_a)
            if initial_rank > rank:
                raise InputError(f"adapter.rank is {rank}, but the adapter to start from has rank {initial_rank}.")
            scale_ratio = initial_adapter.compute_scale(module_name) * rank / alpha
            factors[module_name + LORA_A_SUFFIX][:initial_rank] = lora_a
            factors[module_name + LORA_B_SUFFIX][:, :initial_rank] = lora_b * scale_ratio
    settings = {
        "peft_type": "LORA",
        "task_type": "SEQ_2_SEQ_LM",
        "base_model_name_or_path": base_name,
        **({"revision": initial_adapter.base_revision} if initial_adapter and initial_adapter.base_revision else {}),
        "r": rank,
        "lora_alpha": alpha,
        "target_modules": list(_TARGET_MODULES),
    }
    return LoraAdapter(settings, factors)
