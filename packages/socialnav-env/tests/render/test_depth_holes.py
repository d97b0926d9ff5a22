import numpy as np
import pytest
from scipy import ndimage

from socialnav_env import evaluate, fill_depth_holes


@pytest.mark.parametrize("height", [3, 4, 24])
def test_holes_get_scipys_closing_and_readings_stay(height):
    rng = np.random.default_rng(height)
    depth = rng.random((9, height, 7, 1), np.float32) * (rng.random((9, height, 7, 1)) > 0.3)
    depth *= 0.1  # all near, so that none has met nothing
    closed = ndimage.grey_closing(depth, (1, 3, 1, 1), mode="mirror")
    np.testing.assert_array_equal(fill_depth_holes(depth), np.where(depth == 0, closed, depth))


def test_what_is_too_near_stays_so():
    depth = np.array([[0.5, 0, 0.4, 0.6, 0, 0, 0, 0.9]])
    assert fill_depth_holes(depth).tolist() == [[0.5, 0.5, 0.4, 0.6, 0, 0, 0, 0.9]]
    assert fill_depth_holes(depth[:, :2]).tolist() == [[0.5, 0]]


def test_a_missing_ceiling_is_far_unless_something_near_is_under_it():
    depth = np.array([[0, 0, 0, 0.7, 0.7, 0.6, 0.4, 0.2], [0, 0, 0, 0, 0.01, 0.02, 0.03, 0.05]])
    assert fill_depth_holes(depth).tolist() == [[1, 1, 1, *depth[0, 3:]], [*depth[1]]]


def test_frontier_finds_as_much_with_lost_pixels():
    clean, holed = (
        evaluate("frontier", "ObjectNav-v0", num_episodes=30, sample="first", depth_dropout=share)
        for share in (0, 0.02)
    )
    found = [sum(each["success"] for each in x.episodes) for x in (clean, holed)]
    assert found[1] >= found[0] - 1 > 15
