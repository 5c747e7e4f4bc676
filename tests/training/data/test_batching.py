import jax
import numpy as np
from training_helpers import InMemoryExamples

from corrkg_jax.training.data.batching import BatchLoader


def compute_source_fill_ratio(batches):
    return np.mean([(batch.source.segment_ids >= 0).mean() for batch in batches])


def test_epoch_contains_each_document_once_in_few_dense_shapes():
    rng = np.random.default_rng(0)
    # Each token is the index of its document.
    sources = [np.full(min(int(length), 512), index) for index, length in enumerate(rng.lognormal(5.1, 0.4, 2003))]
    targets = [np.full(int(length) + 3, index) for index, length in enumerate(rng.lognormal(2.8, 0.4, 2003))]
    examples = InMemoryExamples(sources, targets)
    loader = BatchLoader(examples, batch_size=24, device_count=2, seed=1)
    batches = [loader[step] for step in range(2 * loader.steps_per_epoch)]
    for epoch_batches in (batches[: loader.steps_per_epoch], batches[loader.steps_per_epoch :]):
        for side, sequences in (("source", sources), ("target", targets)):
            packed_sides = [getattr(batch, side) for batch in epoch_batches]
            token_ids = np.concatenate([packed.token_ids[packed.segment_ids >= 0] for packed in packed_sides])
            np.testing.assert_array_equal(np.bincount(token_ids), list(map(len, sequences)))
    distinct_shapes = {tuple(array.shape for array in jax.tree.leaves(batch)) for batch in batches}
    assert len(distinct_shapes) <= 3
    assert compute_source_fill_ratio(batches) > 0.8
    assert set(loader.get_example_indices(0)) != set(loader.get_example_indices(loader.steps_per_epoch))
    np.testing.assert_equal(BatchLoader(examples, batch_size=24, device_count=2, seed=1)[100], batches[100])


def test_rows_are_dense_when_the_longest_source_is_1_5_times_the_mean():
    """Rows as wide as the longest source would hold one or two documents, and be 25% padding."""
    lengths = [384, *np.random.default_rng(0).integers(220, 300, 320)]
    examples = InMemoryExamples([np.ones(length, int) for length in lengths], [np.ones(20, int)] * len(lengths))
    loader = BatchLoader(examples, batch_size=16, device_count=1, seed=0)
    assert compute_source_fill_ratio([loader[step] for step in range(20)]) > 0.9
