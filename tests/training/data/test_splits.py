import pytest
import samples

from corrkg_jax import read_documents
from corrkg_jax.training.config import DataSettings
from corrkg_jax.training.data.splits import DataSplits


@pytest.fixture
def data_path(tmp_path):
    unlabelled_record = {"text": "x", "keyphrases": []}
    return samples.write_records(tmp_path / "data.jsonl", [*samples.generate_records(50), unlabelled_record])


def read_split_ids(train_input):
    splits = DataSplits(DataSettings(train=train_input, valid=0.2, most_documents=15))
    readers = splits.read_valid, splits.read_all_train, splits.read_train
    return [{document.id for document in read_split()} for read_split in readers]


def test_splits_hold_out_a_fraction_and_sample_from_the_remainder(data_path):
    valid_ids, remaining_ids, sampled_ids = read_split_ids(data_path)
    assert (len(valid_ids), len(remaining_ids), len(sampled_ids)) == (10, 41, 15)
    assert sampled_ids < remaining_ids
    assert valid_ids.isdisjoint(remaining_ids)
    assert valid_ids != set(map(str, range(10)))


def test_splits_of_documents_in_memory_equal_those_of_their_file(data_path):
    assert read_split_ids(read_documents(data_path, labelled=True)) == read_split_ids(data_path)
