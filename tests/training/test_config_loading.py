from pathlib import Path

import pytest
from samples import PROJECT_DIRECTORY

from corrkg_jax import Document, InputError
from corrkg_jax.training.config_loading import load_config, parse_overrides

DATA_ARGUMENTS = [f"data.{split}={PROJECT_DIRECTORY / 'examples' / split}.jsonl" for split in ("train", "valid")]
PAPER_CONFIG_PATH = PROJECT_DIRECTORY / "configs/paper.yaml"
DOCUMENT = Document("1", "Tidal turbines.", keyphrases=("turbines",))


def test_paper_config_has_the_settings_of_the_paper():
    config = load_config(PAPER_CONFIG_PATH, parse_overrides(DATA_ARGUMENTS))
    train = config.train
    assert (train.epochs, train.batch_size, train.learning_rate, train.warmup_steps) == (20, 48, 3e-5, 2000)
    assert (config.model.name, config.ot.weight, config.ot.masses) == ("facebook/bart-base", 0.1, "attention")


@pytest.mark.parametrize("name", sorted(path.stem for path in (PROJECT_DIRECTORY / "configs").glob("*.yaml")))
def test_bundled_config_accepts_overrides(name):
    arguments = [*DATA_ARGUMENTS, "seed=3", "train.learning_rate=1e-3", "data.valid=", "ot.masses=uniform"]
    config = load_config(name, parse_overrides(arguments))
    assert (config.seed, config.train.learning_rate, config.data.valid, config.ot.masses) == (3, 1e-3, [], "uniform")


def test_repeated_override_is_applied_at_its_last_position():
    arguments = ["train.epochs=7", "train={batch_size: 2}", "train.epochs=9"]
    train = load_config("adapt", parse_overrides(arguments)).train
    assert (train.epochs, train.batch_size) == (9, 2)


@pytest.mark.parametrize(
    ("argument", "expected_message"),
    [
        ("train.learning_rat=1", "train.learning_rat is not a setting. Did you mean train.learning_rate"),
        ("trian.epochs=1", "Did you mean train"),
        ("train.batch_size=0", "train.batch_size can't be 0"),
        ("train.learning_rate=.nan", "train.learning_rate"),
        ("ot.masses=learned", "'attention' or 'uniform'"),
        ("model=bart", "model should be a section"),
        ("data.valid=nowhere.jsonl", "data.valid names nowhere.jsonl"),
        ("epochs", "section.key=value"),
    ],
)
def test_invalid_override_is_named_in_the_error(argument, expected_message):
    with pytest.raises(InputError, match=expected_message):
        load_config(PAPER_CONFIG_PATH, parse_overrides([*DATA_ARGUMENTS, argument]))


@pytest.mark.parametrize(
    ("content", "expected_message"),
    [
        ("train:\n  epochs: 1\ntrain:\n  batch_size: 2", "line 3.*repeated"),
        ("a: [", "YAML"),
        ("", "output_dir is missing"),
    ],
)
def test_invalid_config_file_is_rejected(tmp_path, content, expected_message):
    (tmp_path / "run.yaml").write_text(content)
    with pytest.raises(InputError, match=expected_message):
        load_config(tmp_path / "run.yaml")


def test_mapping_config_accepts_paths_and_is_not_modified():
    data_path = PROJECT_DIRECTORY / "examples/train.jsonl"
    entries = {"output_dir": "run", "data": {"train": data_path}, "train": {"epochs": 3}, "ot.weight": 0}
    config = load_config(entries, {"train.batch_size": 2, "data.valid": [data_path], "model.name": Path("base")})
    assert (config.train.epochs, config.train.batch_size, config.ot.weight) == (3, 2, 0)
    assert (config.data.train, config.data.valid, config.model.name) == ([str(data_path)], [str(data_path)], "base")
    assert entries == {"output_dir": "run", "data": {"train": data_path}, "train": {"epochs": 3}, "ot.weight": 0}


def test_loaded_config_keeps_the_documents_of_a_generator():
    config = load_config("adapt", {"data.train": (document for document in [DOCUMENT]), "data.valid": 0.5})
    assert load_config(config) == config
    (data_input,) = load_config(config, {"data.max_source_tokens": 9}).data.train
    assert data_input.documents == (DOCUMENT,)
    assert "Tidal" not in repr(config) + config.model_dump_json()


@pytest.mark.parametrize(
    ("value", "expected_message"),
    [
        (7, "data.train should be a file name, .* not a value of type int"),
        (DOCUMENT, "not a value of type Document"),
        ({DOCUMENT}, "not a value of type set"),
        ({"text": ["Tidal turbines."]}, "not a value of type dict"),
        ([{"text": "Tidal turbines."}], "not items of type dict"),
        ([DOCUMENT, "train.jsonl"], "not items of type Document and str"),
        ([], "data.train is empty"),
        (["A text in place of a file name. " * 20], "there is no such file"),
        ([Document("a1", "Tidal turbines.")], "No Document in data.train has keyphrases"),
        ([Document("a1", "Tidal turbines.", keyphrases="tides; turbines")], "expected a tuple of phrases"),
    ],
)
def test_invalid_training_data_is_rejected(value, expected_message):
    with pytest.raises(InputError, match=expected_message):
        load_config("adapt", {"data.train": value})


@pytest.mark.parametrize(
    ("source", "overrides", "expected_message"),
    [
        (None, None, "config should be a bundled name, a path or a mapping, not NoneType"),
        ("adopt", None, "There is no config file adopt"),
        ("adapt", ["train.epochs=2"], "overrides should be a mapping"),
    ],
)
def test_invalid_argument_is_rejected(source, overrides, expected_message):
    with pytest.raises(InputError, match=expected_message):
        load_config(source, overrides)
