import numpy as np
import pytest

from socialnav_env.scenes.categories import PERSON
from socialnav_env.scenes.people import FRAMES, LOOKS, STRIDE_M, person_mesh
from socialnav_env.scenes.textures import FACES, TEXTURE_IDS, texture_library


def points_of(look, frame):
    return person_mesh(look, frame).corners.reshape(-1, 3)


def spread_of_feet(look, frame):
    _, y, z = points_of(look, frame).T
    return np.ptp(z[y < 0.25])


@pytest.mark.parametrize("look", range(LOOKS))
def test_a_person_is_of_human_size_in_every_frame(look):
    assert 1.55 <= points_of(look, 0)[:, 1].max() <= 1.8
    for frame in range(FRAMES):
        mesh = person_mesh(look, frame)
        assert 300 <= len(mesh) <= 600
        assert (mesh.categories == PERSON).all()
        assert mesh.textures is texture_library()
        x, y, z = points_of(look, frame).T
        assert y.min() == pytest.approx(0, abs=1e-6)
        assert np.hypot(x, z)[np.abs(y - 0.88) < 0.1].max() < 0.29


def test_people_face_forwards():
    mesh = person_mesh(0, 0)
    on_head = np.isin(mesh.texture_ids, [TEXTURE_IDS[name] for name in FACES])
    middle_of_face = np.abs(mesh.uvs[on_head][..., 0] - 0.5) < 0.1
    assert mesh.corners[on_head][middle_of_face][:, 2].mean() < -0.05


def test_the_legs_start_together_and_part_by_a_step():
    standing = spread_of_feet(0, 0)
    assert standing < 0.3
    for frame in (FRAMES // 4, 3 * FRAMES // 4):
        assert spread_of_feet(0, frame) - standing == pytest.approx(STRIDE_M / 2, abs=0.1)


def test_every_look_is_different():
    assert len({person_mesh(look, 0).colours.tobytes() for look in range(LOOKS)}) == LOOKS
