import jax
import jax.numpy as jnp
import numpy as np
import pytest

from corrkg_jax.models import Dropout

pytestmark = pytest.mark.jax

RATE = 0.1


def test_masks_are_unbiased_and_uncorrelated():
    ones = jnp.ones((500, 512))
    draw_two_masks = jax.jit(lambda dropout: [dropout(ones, RATE), dropout(ones, RATE)])
    dropout = Dropout.from_key(jax.random.key(0))
    mask, *other_masks = jax.device_get(
        [
            *draw_two_masks(dropout.split()),
            *draw_two_masks(dropout.split()),
            dropout(ones, RATE),
            *draw_two_masks(Dropout.from_key(jax.random.key(1)).split()),
        ]
    )
    assert (mask == 0).mean() == pytest.approx(RATE, abs=0.003)
    assert mask.mean() == pytest.approx(1, abs=0.003)
    for other_mask in (*other_masks, np.roll(mask, 1, axis=0), np.roll(mask, 1, axis=1)):
        assert abs(np.corrcoef(mask.ravel(), other_mask.ravel())[0, 1]) < 0.01
