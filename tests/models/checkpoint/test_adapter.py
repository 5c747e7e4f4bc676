from dataclasses import replace

import pytest
import tiny_models

from corrkg_jax import InputError
from corrkg_jax.models import ModelBundle
from corrkg_jax.models.checkpoint.metadata import load_model_description


@pytest.mark.parametrize("load", [ModelBundle.load, load_model_description])
@pytest.mark.parametrize(
    ("settings", "message"),
    [
        ({"use_dora": True}, "uses use_dora, which is not supported"),
        ({"alpha_pattern": {"fc1": 2}}, "uses alpha_pattern, which is not supported"),
        ({"peft_type": "IA3"}, "only LoRA is supported"),
        ({"init_lora_weights": "pissa_niter_4"}, "uses init_lora_weights = pissa_niter_4"),
        ({"init_lora_weights": "olora"}, "uses init_lora_weights = olora"),
        ({"unknown_setting": 1}, "uses unknown_setting"),
    ],
)
def test_unsupported_adapter_setting_is_rejected(tiny_model_directory, tmp_path, load, settings, message):
    with pytest.raises(InputError, match=message):
        load(tiny_models.write_adapter(tmp_path, tiny_model_directory, **settings))


def test_adapter_for_other_base_shapes_is_rejected(tmp_path):
    base_directory = tiny_models.write_model(tmp_path / "base", replace(tiny_models.CONFIG, encoder_ffn_dim=8))
    with pytest.raises(InputError, match=r"encoder\.layers\.0\.fc1 has factors of shapes \(48, 4\) and \(4, 32\)"):
        ModelBundle.load(tiny_models.write_adapter(tmp_path / "adapter", base_directory))
