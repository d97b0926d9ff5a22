"""Against Embree's rays, and pictures that can be worked out by hand."""

import numba
import numpy as np
import pytest
import trimesh
from hypothesis import given
from hypothesis import strategies as st
from scipy.spatial.transform import Rotation

from socialnav_env.render import bvh
from socialnav_env.render.models import ModelStore, bake_model
from socialnav_env.render.photo import Studio
from socialnav_env.scenes.mesh import NO_TEXTURE, Mesh


def mesh_of(corners, **fields):
    count = len(corners)
    plain = {
        "uvs": np.zeros((count, 3, 2), np.float32),
        "colours": np.full((count, 3, 3), 255, np.uint8),
        "texture_ids": np.full(count, NO_TEXTURE, np.int32),
        "categories": (np.arange(count) % 41 + 1).astype(np.uint8),
        "instances": np.arange(1, count + 1, dtype=np.int32),
    }
    return Mesh(np.asarray(corners, np.float32), **plain | fields)


def screen_filling_square(**fields):
    """One metre ahead of a camera at the origin with a 90° view."""
    uvs = np.float32([[[0, 0], [0, 1], [1, 1]], [[0, 0], [1, 1], [1, 0]]])
    corners = np.dstack([2 * uvs[..., 0] - 1, 1 - 2 * uvs[..., 1], -np.ones((2, 3))])
    return mesh_of(corners, **{"uvs": uvs} | fields)


@given(
    seed=st.integers(0, 10**6),
    count=st.sampled_from([1, 17, 300, 5000]),
    size=st.tuples(st.integers(20, 70), st.integers(20, 70)),
    hfov=st.floats(30, 120),
)
def test_triangle_soup_matches_embree(seed, count, size, hfov):
    rng = np.random.default_rng(seed)
    sizes = np.exp(rng.uniform(-3, 1, (count, 1, 1)))
    mesh = mesh_of(rng.uniform(-4, 4, (count, 1, 3)) + sizes * rng.normal(size=(count, 3, 3)))
    eye, yaw, pitch = rng.uniform(-3, 3, 3), rng.uniform(-3, 3), rng.uniform(-1.5, 1.5)
    seen = Studio(mesh).capture(eye, yaw, pitch, size, hfov)

    rows, columns = np.indices(size).reshape(2, -1) + 0.5 - np.reshape(size, (2, 1)) / 2
    focal = size[1] / 2 / np.tan(np.radians(hfov) / 2)
    rays = np.stack([columns / focal, -rows / focal, -np.ones(len(rows))], axis=1)
    turn = Rotation.from_euler("YX", [yaw, pitch])
    a, b, c = mesh.corners.transpose(1, 0, 2)
    fronts = np.flatnonzero((np.cross(b - a, c - a) * (eye - a)).sum(axis=1) > 0)
    instance, depth = np.zeros(len(rays), int), np.zeros(len(rays))
    if len(fronts):
        soup = trimesh.Trimesh(**trimesh.triangles.to_kwargs(mesh.corners[fronts]), process=False)
        faces, hit, points = trimesh.ray.ray_pyembree.RayMeshIntersector(soup).intersects_id(
            np.tile(eye, (len(rays), 1)), turn.apply(rays), False, return_locations=True
        )
        instance[hit], depth[hit] = fronts[faces] + 1, (points - eye) @ turn.apply([0, 0, -1])

    is_right = (seen["instance"].ravel() == instance) & (abs(seen["depth"].ravel() - depth) < 2e-3)
    assert is_right[(depth == 0) | (depth > 0.01)].mean() > 0.99  # rays along an edge may differ
    categories = np.concatenate([[0], mesh.categories])
    np.testing.assert_array_equal(seen["semantic"], categories[seen["instance"]])
    np.testing.assert_array_equal(seen["rgb"].min(axis=2), 255 * (seen["instance"][..., 0] > 0))


def test_texture_is_upright_and_exact():
    texture = np.random.default_rng(0).integers(256, size=(16, 16, 3), dtype=np.uint8)
    mesh = screen_filling_square(textures=(texture,), texture_ids=np.zeros(2, np.int32))
    np.testing.assert_array_equal(
        Studio(mesh).capture((0, 0, 0), 0, 0, (16, 16), 90)["rgb"], texture
    )


def test_texture_repeats_and_is_averaged_from_afar():
    stripes = np.zeros((64, 64, 3), np.uint8)
    stripes[:, ::2] = 200
    uvs = screen_filling_square().uvs * 4 - 7
    mesh = screen_filling_square(textures=(stripes,), texture_ids=np.zeros(2, np.int32), uvs=uvs)
    assert (Studio(mesh).capture((0, 0, 0), 0, 0, (16, 16), 90)["rgb"] == 100).all()


def test_corner_colours_blend():
    reds = 255 * screen_filling_square().uvs[..., :1]
    colours = np.dstack([reds, np.full((2, 3, 2), (40, 0))]).astype(np.uint8)
    rgb = Studio(screen_filling_square(colours=colours)).capture((0, 0, 0), 0, 0, (8, 40), 90)[
        "rgb"
    ]
    np.testing.assert_allclose(rgb[3, :, 0], 255 * (np.arange(40) + 0.5) / 40, atol=1)
    assert (rgb[..., 1:] == (40, 0)).all()


def test_back_faces_are_not_drawn():
    seen = Studio(screen_filling_square()).capture((0, 0, -2), np.pi, 0, (8, 8), 90)
    assert not any(image.any() for image in seen.values())


def test_shared_edges_leave_no_cracks():
    ball = trimesh.creation.icosphere(4)
    studio, rng = Studio(mesh_of(ball.triangles[:, ::-1])), np.random.default_rng(0)
    for _ in range(20):
        seen = studio.capture(rng.uniform(-0.5, 0.5, 3), *rng.normal(size=2), (256, 256), 79)
        assert seen["instance"].all()


def test_coincident_triangles_do_not_overflow_the_hierarchy():
    mesh = screen_filling_square().select(np.arange(20_000) % 2)
    assert Studio(mesh).capture((0, 0, 0), 0, 0, (8, 8), 90)["depth"] == pytest.approx(1, abs=1e-4)


def test_removed_models_free_their_memory():
    texture = np.zeros((32, 32, 3), np.uint8)
    store, model = ModelStore(), bake_model(screen_filling_square(textures=(texture,)))
    first, second = store.add(model), store.add(model)
    assert first["mips"] == second["mips"]
    store.remove(first)
    assert store.used_bytes > texture.size
    store.remove(second)
    assert store.used_bytes == 0


def test_a_large_mesh_is_the_same_from_the_cache(tmp_path, monkeypatch):
    monkeypatch.setenv("SOCIALNAV_CACHE", str(tmp_path))
    meshes = [mesh_of(each) for each in np.random.default_rng(0).normal(size=(2, 500, 3, 3))]
    built = [*map(bake_model, meshes)]
    monkeypatch.setattr(bvh, "CACHED_TRIANGLES", 500)
    monkeypatch.setattr("socialnav_env.render.models.LEAVES_AT_ONCE", 7)
    for mesh, expected in [*zip(meshes, built, strict=True)] * 2:
        for found, wanted in zip(bake_model(mesh)[:3], expected[:3], strict=True):
            assert numba.typeof(found) == numba.typeof(wanted)  # which kernels are compiled for
            assert (found == wanted).all()
    assert len([*tmp_path.glob("data/*.npz")]) == 2
