"""The example scripts that use `ipot`."""

import runpy

import numpy as np
import ot
import pytest
from samples import PROJECT_DIRECTORY

pytestmark = pytest.mark.slow


def test_fit_point_cloud_converges_to_target():
    example = runpy.run_path(PROJECT_DIRECTORY / "examples/fit_point_cloud.py")
    target = example["create_spiral"](40)
    (_, initial_distance), *_, (points, _) = example["fit_points"](target)
    assert initial_distance > 1000
    cost = ot.dist(np.asarray(points, float), np.asarray(target, float))
    assert ot.emd2(ot.unif(40), ot.unif(40), cost) < 1e-3


def test_learn_matching_increases_matched_mass():
    example = runpy.run_path(PROJECT_DIRECTORY / "examples/learn_matching.py")
    initial_mass, final_mass = example["train_similarity"]()
    assert initial_mass == pytest.approx(1 / 12, abs=1e-4)
    assert final_mass > 0.75
