import shutil

import pytest
import tiny_models


@pytest.fixture
def model_directory(tiny_model_directory, tmp_path):
    """A copy of the tiny BART that the test may modify."""
    return shutil.copytree(tiny_model_directory, tmp_path / "model")


@pytest.fixture(scope="session")
def tiny_bert_directory(tmp_path_factory):
    return tiny_models.write_bert(tmp_path_factory.mktemp("bert"))
