import json

import ml_dtypes
import numpy as np
import pytest
from flax import serialization, traverse_util
from safetensors.numpy import load_file, save_file

from corrkg_jax.models import ModelBundle


def write_shards(directory, arrays):
    shard_by_name = {name: f"part-{index % 2}.safetensors" for index, name in enumerate(arrays)}
    for shard in set(shard_by_name.values()):
        save_file({name: arrays[name] for name in arrays if shard_by_name[name] == shard}, directory / shard)
    (directory / "model.safetensors.index.json").write_text(json.dumps({"weight_map": shard_by_name}))


def write_embeddings_as_lm_head(directory, arrays):
    renamed_arrays = {name.replace("model.shared", "lm_head"): array for name, array in arrays.items()}
    save_file(renamed_arrays, directory / "model.safetensors")


def write_bfloat16(directory, arrays):
    rounded_arrays = {name: array.astype(ml_dtypes.bfloat16) for name, array in arrays.items()}
    save_file(rounded_arrays, directory / "model.safetensors")


def write_flax_checkpoint(directory, arrays):
    flax_arrays = {}
    for name, array in arrays.items():
        parameter_name = "scale" if "norm" in name else "kernel" if ".layers." in name else "embedding"
        flax_arrays[name.replace(".weight", f".{parameter_name}")] = array.T if parameter_name == "kernel" else array
    content = serialization.msgpack_serialize(traverse_util.unflatten_dict(flax_arrays, sep="."))
    (directory / "flax_model.msgpack").write_bytes(content)


@pytest.mark.parametrize(
    ("write_checkpoint", "relative_tolerance"),
    [(write_shards, 0), (write_embeddings_as_lm_head, 0), (write_flax_checkpoint, 0), (write_bfloat16, 2**-8)],
)
def test_load_reads_other_checkpoint_layouts(model_directory, tiny_model, write_checkpoint, relative_tolerance):
    path = model_directory / "model.safetensors"
    arrays = load_file(path)
    path.unlink()
    write_checkpoint(model_directory, arrays)
    for name, array in ModelBundle.load(model_directory).weights.items():
        np.testing.assert_allclose(array, tiny_model.weights[name], rtol=relative_tolerance)


def test_load_warns_about_unused_weight(model_directory):
    path = model_directory / "model.safetensors"
    save_file(load_file(path) | {"classification_head.bias": np.zeros(2, "f4")}, path)
    with pytest.warns(UserWarning, match=r"classification_head\.bias"):
        ModelBundle.load(model_directory)
