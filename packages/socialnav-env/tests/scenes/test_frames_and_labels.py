"""A scan's upward axis and unit, and labels that must lie on it."""

import shutil

import gymnasium as gym
import numpy as np
import pytest
import trimesh
from buildings import Gltf, box, first_view, room, write_labelled, write_obj, z_up
from scipy.spatial.transform import Rotation

from socialnav_env import CATEGORIES
from socialnav_env.scenes.formats.gltf import read_gltf
from socialnav_env.scenes.formats.scan import Scan
from socialnav_env.scenes.houses import build_house


def y_up(points):
    return points


@pytest.mark.parametrize(
    "size",
    [
        (2.4, 2.4, 2.8),
        (4, 2.4, 2.6),
        (2.4, 4, 2.6),
        (12, 2, 2.5),
        (2, 12, 2.5),
        (6, 6, 2.5),
        (20, 1.2, 3),
        (6, 6, 8),
    ],
)
def test_a_plain_gltf_room_is_y_up(tmp_path, size):
    assert Scan(Gltf(room(*size)).save(tmp_path / "a.gltf")).up == "y"


@pytest.mark.parametrize("wall", [0, 0.3, 1])
@pytest.mark.parametrize(("width", "depth"), [(4, 4), (3, 2.5), (10, 3)])
def test_an_arena_with_low_walls_and_no_ceiling_stays_flat(tmp_path, width, depth, wall):
    parts = [box((0, -0.1, 0), (width, 0, depth))]
    if wall:
        parts += [box((0, 0, z), (width, wall, z + 0.1)) for z in (0, depth - 0.1)]
        parts += [box((x, 0, 0), (x + 0.1, wall, depth)) for x in (0, width - 0.1)]
    arena = np.concatenate(parts)
    assert Scan(Gltf(arena).save(tmp_path / "a.gltf")).up == "y"
    assert Scan(write_obj(tmp_path / "y.obj", arena)).up == "y"
    assert Scan(write_obj(tmp_path / "z.obj", z_up(arena))).up == "z"


def test_the_robot_stands_on_a_corridors_floor(tmp_path):
    env = gym.make("PointNav-v0", scenes=Gltf(room(12, 2)).save(tmp_path / "a.gltf"), sensors=())
    assert 0 <= env.reset(seed=0)[1]["position"][1] < 0.201


def test_strong_evidence_outranks_the_format(tmp_path):
    storeys = np.concatenate(
        [build_house(0).mesh.corners + np.array([0, 2.9 * k, 0]) for k in range(6)]
    )
    for shape in (room(), room(2, 12), storeys):
        assert Scan(Gltf(z_up(shape)).save(tmp_path / "a.gltf")).up == "z"


@pytest.mark.parametrize(
    ("up", "turn"),
    [
        ("y", (0, 0)),
        ("z", (90, 0)),
        ("-y", (180, 0)),
        ("-z", (-90, 0)),
        ("x", (0, -90)),
        ("-x", (0, 90)),
    ],
)
def test_any_axis_of_an_obj_is_inferred(tmp_path, up, turn):
    house = build_house(3).mesh
    corners = house.corners[house.categories != CATEGORIES.index("ceiling")].reshape(-1, 3)
    points = Rotation.from_euler("yxz", (25, *turn), degrees=True).apply(corners)
    scan = Scan(write_obj(tmp_path / "a.obj", points.reshape(-1, 3, 3)))
    assert scan.up == up
    np.testing.assert_allclose(scan.mesh.corners[..., 1].ravel(), corners[:, 1], atol=1e-4)
    volumes = [np.linalg.det(each.reshape(-1, 3, 3)).sum() for each in (scan.mesh.corners, corners)]
    assert volumes[0] == pytest.approx(volumes[1], rel=1e-2)  # so it is turned, and not mirrored


@pytest.mark.parametrize("name", ["living_room", "meeting_room", "office_small"])
def test_headset_scans_stand_upright_in_each_format(samples, tmp_path, name):
    path = samples / "room_scans" / f"{name}.glb"
    assert Scan(path).up == "y"
    for up, frame in (("y", y_up), ("z", z_up)):
        triangles = trimesh.triangles.to_kwargs(frame(read_gltf(path, "y").corners))
        trimesh.Trimesh(**triangles, process=False).export(tmp_path / "a.ply")
        assert Scan(tmp_path / "a.ply").up == up


@pytest.mark.parametrize("size", [(2.4, 2.4, 2.8), (3, 2.5, 3), (2.5, 2.5, 7)])
def test_habitats_layouts_are_z_up_whatever_their_shape(tmp_path, size):
    shell = room(*size)
    is_floor = (shell[..., 1] == 0).all(axis=1)
    parts = {"floor": shell[is_floor], "wall": shell[~is_floor]}
    assert Scan(write_labelled(tmp_path / "a.gltf", parts)).up == "z"
    assert Scan(Gltf(z_up(room(3, 2.5, 3))).save(tmp_path / "b.basis.glb")).up == "z"


@pytest.mark.parametrize(
    ("unit", "scale"), [("millimetres", 0.001), ("centimetres", 0.01), ("inches", 0.0254)]
)
@pytest.mark.parametrize("suffix", [".obj", ".gltf"])
def test_another_unit_is_named_and_scene_scale_sets_it(tmp_path, unit, scale, suffix):
    path = tmp_path / f"a{suffix}"
    if suffix == ".obj":
        write_obj(path, z_up(room()) / scale)
    else:
        Gltf(room() / scale).save(path)
    with pytest.raises(ValueError, match=f"a{suffix} .*{unit}: scene_scale={scale} makes it 2.5"):
        first_view(path)
    seen, info = first_view(path, scene_scale=scale)
    assert (seen["depth"][16, 16], info["distance_to_goal"]) == pytest.approx((5, 4.5), abs=1e-3)


def test_a_tower_and_a_hangar_are_in_metres_but_a_doll_house_is_not(tmp_path):
    tower = np.concatenate([room(12, 12, 2.8) + np.array([0, 3 * k, 0]) for k in range(25)])
    for shape in (tower, room(120, 80, 25)):
        np.testing.assert_allclose(Scan(write_obj(tmp_path / "a.obj", shape)).mesh.corners, shape)
    with pytest.raises(ValueError, match=r"no building in metres.*scene_scale"):
        _ = Scan(write_obj(tmp_path / "a.obj", room() / 10)).mesh


def bedroom():
    shell = room()
    is_floor, is_ceiling = ((shell[..., 1] == height).all(axis=1) for height in (0, 2.5))
    walls, bed = shell[~is_floor & ~is_ceiling], box((-1, 0, -1), (1, 1.2, 0))
    return {"floor": shell[is_floor], "wall": walls, "ceiling": shell[is_ceiling], "bed": bed}


def middle_column(path, **arguments):
    labels = first_view(path, sensors=["semantic"], **arguments)[0]["semantic"]
    return [CATEGORIES[each] for each in labels[[0, 16, 31], 16, 0]]


@pytest.mark.parametrize("label_frame", [y_up, z_up])
@pytest.mark.parametrize(("mesh_frame", "up"), [(y_up, "y"), (y_up, "auto"), (z_up, "auto")])
def test_the_mesh_and_its_labels_each_have_an_axis(tmp_path, mesh_frame, label_frame, up):
    path = write_labelled(tmp_path / "a.gltf", bedroom(), mesh_frame, label_frame)
    assert middle_column(path, scene_up=up) == ["ceiling", "bed", "floor"]


def test_labels_follow_scene_scale(tmp_path):
    path = write_labelled(tmp_path / "a.gltf", {k: 100 * v for k, v in bedroom().items()})
    assert middle_column(path, scene_scale=0.01) == ["ceiling", "bed", "floor"]


@pytest.mark.parametrize(
    ("shift", "scale"), [((30, 0, 0), 1), ((0.7, 0, 0), 1), ((0, 0, 1), 1), (0, 100)]
)
def test_labels_that_lie_elsewhere_are_refused(tmp_path, shift, scale):
    path = write_labelled(
        tmp_path / "a.gltf", bedroom(), label_frame=lambda t: z_up(t) * scale + shift
    )
    with pytest.raises(ValueError, match=r"a_semantic.ply does not lie on the scene"):
        middle_column(path)


def test_what_the_label_mesh_leaves_out_is_unlabelled(tmp_path):
    parts = bedroom()
    whole = z_up(np.concatenate([*parts.values()]))
    del parts["ceiling"]
    Gltf(whole).save(path := write_labelled(tmp_path / "a.gltf", parts))
    assert middle_column(path) == ["unlabeled", "bed", "floor"]


@pytest.mark.parametrize(
    ("folder", "name", "kept"),
    [("hm3d/00000-maple", "maple.semantic.txt", 40), ("scenes/mp3d/maple", "maple.house", -1)],
)
def test_a_table_that_is_cut_short_is_refused(maple_folder, tmp_path, folder, name, kept):
    table = shutil.copytree(maple_folder / folder, tmp_path / "maple") / name
    table.write_text("".join(table.read_text().splitlines(keepends=True)[:kept]))
    with pytest.raises(ValueError, match=f"{name} is cut short"):
        gym.make("ObjectNav-v0", scenes=table.parent, resolution=8).reset()
