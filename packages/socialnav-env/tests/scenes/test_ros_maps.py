"""ROS maps, against the format's rules and a fast-marching reference."""

import math

import gymnasium as gym
import numpy as np
import pytest
from buildings import first_view, write_map
from scipy import ndimage

from socialnav_env import CATEGORIES
from socialnav_env.episodes.identity import describe_scene
from socialnav_env.evaluation import evaluate
from socialnav_env.scenes.formats.mapped import MappedBuilding
from socialnav_env.scenes.navigation.geodesic import geodesic_distances, solve_fields_to
from socialnav_env.scenes.navigation.surface import snap_all

FREE, UNKNOWN = 254, 205


def office():
    """8 × 5 m at 5 cm. A wall at x = 4 has a gap above y = 3.5; the lower right is unknown."""
    greys = np.zeros((100, 160), np.uint8)
    greys[1:-1, 1:-1] = FREE
    greys[30:, 80] = 0
    greys[70:, 130:] = UNKNOWN
    return greys


@pytest.fixture
def free_cells(tmp_path):
    def read(greys, *image, **changes):
        return MappedBuilding(write_map(tmp_path / "map.yaml", greys, *image, **changes)).is_free[
            ::-1
        ]

    return read


@pytest.mark.parametrize(
    ("changes", "free"),
    [
        ({}, {*range(192, 256)} - {205}),
        ({"free_thresh": 0.196}, range(206, 256)),
        ({"negate": 1}, {*range(64)} - {50}),
        ({"negate": "true", "free_thresh": 0.196}, range(50)),
        ({"mode": "scale"}, range(191, 256)),
        ({"mode": "raw", "negate": 1}, range(26)),
    ],
)
def test_which_greys_are_floor(free_cells, changes, free):
    greys = np.arange(256, dtype=np.uint8)[None]
    assert np.flatnonzero(free_cells(greys, **changes)).tolist() == sorted(free)


def test_every_kind_of_image_gives_the_same_floor(free_cells, tmp_path):
    greys, expected = office(), office() == FREE
    see_through = np.dstack([np.where(greys == 0, 0, FREE), np.where(greys == UNKNOWN, 0, 255)])
    for found in (
        free_cells(greys),
        free_cells(np.dstack([greys] * 3), "map.png"),
        free_cells(greys * np.uint16(257), "map.png"),
        free_cells(greys * np.uint16(257)),
        free_cells(expected, "map.png"),
        free_cells(np.uint8(see_through), "map.png", mode="scale"),
        free_cells(np.uint8(see_through), "map.png"),
    ):
        np.testing.assert_array_equal(found, expected)
    (tmp_path / "map.png").write_text("P2\n# by hand\n3 1\n15\n15 0 12\n")
    assert MappedBuilding(tmp_path / "map.yaml").is_free.tolist() == [[True, False, True]]


@pytest.mark.parametrize("origin", [(0, 0, 0), (-12.5, 3, 0), (2, -7, math.pi / 2), (5, 1, -2.2)])
def test_positions_are_in_the_maps_frame(tmp_path, origin):
    path = write_map(tmp_path / "map.yaml", office(), origin=list(origin))

    def world(x, y):
        place = complex(x, y) * np.exp(1j * origin[2]) + complex(*origin[:2])
        return place.real, 0, -place.imag

    _, info = first_view(path, world(3, 1), world(5, 1))
    np.testing.assert_allclose(info["position"], world(3, 1), atol=1e-4)
    assert info["distance_to_goal"] == pytest.approx(5.85, abs=0.07)  # round the wall's end
    with pytest.raises(ValueError, match="cannot be"):
        first_view(path, world(7.5, 0.5), world(5, 1))


def test_the_camera_sees_walls_of_two_and_a_half_metres(tmp_path):
    path = write_map(tmp_path / "map.yaml", office())
    seen = first_view(path, (2, 0, -1), (2, 0, -3), sensors=("rgb", "depth", "semantic"))[0]
    assert seen["depth"][16, 16] == pytest.approx(3.95, abs=1e-3)
    focal = 16 / math.tan(math.radians(79 / 2))
    assert seen["depth"][0, 16] == pytest.approx((2.5 - 0.88) * focal / 15.5, abs=1e-3)
    assert [CATEGORIES[each] for each in seen["semantic"][[0, 16, 31], 16, 0]] == [
        "ceiling",
        "wall",
        "floor",
    ]
    assert seen["depth"].min() > 0
    assert seen["rgb"].std() > 5


def test_speckle_is_cleared_but_posts_and_thin_walls_stay(tmp_path):
    def distance(greys):
        path = write_map(tmp_path / "map.yaml", greys)
        return first_view(path, (1, 0, -2.475), (3, 0, -2.475), sensors=())[1]["distance_to_goal"]

    specks, post, dotted, slanted = (office() for _ in range(4))
    specks[50, 30], specks[50, 50], specks[90, 150] = 0, UNKNOWN, FREE
    post[50, 40:42] = dotted[30:70:2, 40] = 0
    slanted[np.arange(35, 65), np.arange(25, 55)] = 0
    assert distance(specks) == pytest.approx(2, abs=1e-3)
    assert 2.02 < distance(post) < 2.1
    assert distance(dotted) > 3
    assert distance(slanted) > 2.5


def test_a_yaml_file_as_people_save_it(tmp_path):
    path = write_map(tmp_path / "map.yaml", office(), origin=[-1, 2, 0])
    expected = MappedBuilding(path).described
    text = """---\n# Our office\nimage: "C:/maps/MAP.pgm"\t\nresolution: 5e-2\nmode: Trinary
origin:\n  - -1.\n  - 2\n  - 0\nnegate: False\noccupied_thresh: .65 # usual\nfree_thresh: '0.25'"""
    path.write_text(text, "utf-8-sig", newline="\r\n")
    assert MappedBuilding(path).described == expected


@pytest.mark.parametrize(
    ("changes", "message"),
    [
        ({"negate": None, "origin": None}, "lacks 'origin', 'negate'"),
        ({"resolution": "0,05"}, "'resolution' should be"),
        ({"resolution": 5}, "metres a pixel"),
        ({"origin": [0, 0]}, r"\[x, y, yaw\]"),
        ({"origin": [0, 0, 90]}, "radians"),
        ({"origin": "[0, .nan, 0]"}, "'origin' should be"),
        ({"free_thresh": 0.9}, "'free_thresh' should be"),
        ({"occupied_thresh": 65}, "0 to 1"),
        ({"mode": "binary"}, "one of trinary, scale, raw"),
        ({"negate": "0\nnegate: 1"}, "'negate' is given twice"),
        ({"negate": 1}, "no square metre of floor"),
        ({"free_thresh": 0}, "no cell is free"),
    ],
)
def test_a_bad_map_is_refused_by_its_cause(tmp_path, changes, message):
    path = write_map(tmp_path / "map.yaml", office(), **changes)
    with pytest.raises(ValueError, match=f"map.yaml.*{message}"):
        gym.make("PointNav-v0", scenes=path, sensors=()).reset()


def test_a_map_depends_on_its_image(tmp_path):
    path = write_map(tmp_path / "map.yaml", office())
    before = describe_scene(path, ""), MappedBuilding(path).bake(0.18, 0.88).polygons["area"].sum()
    write_map(path, office()[:, :80])
    assert describe_scene(path, "") != before[0]
    assert MappedBuilding(path).bake(0.18, 0.88).polygons["area"].sum() < before[1] / 1.5
    (tmp_path / "map.pgm").unlink()
    with pytest.raises(ValueError, match=r"map.yaml .*map.pgm is missing"):
        MappedBuilding(path)


def check_geodesics(path, goals=3):
    """Within 10 cm + 3% of fast marching, on a grid three times as fine as the map."""
    skfmm, building = pytest.importorskip("skfmm"), MappedBuilding(path)
    navmesh, cell = building.bake(0.18, 0.88), building.described.resolution / 3
    is_free = np.pad(building.is_free.repeat(3, axis=0).repeat(3, axis=1), 1)
    gaps = ndimage.distance_transform_edt(is_free)[1:-1, 1:-1] * cell - cell / 2
    pieces = ndimage.label(gaps >= 0.18)[0]
    is_open = pieces == np.bincount(pieces[pieces > 0]).argmax()
    candidates, rng = np.argwhere(is_open & (gaps > 0.25)), np.random.default_rng(0)
    for _ in range(goals):
        rows, columns = rng.choice(candidates, 500).T
        front = np.ones(is_open.shape)
        front[rows[0], columns[0]] = -1
        expected = skfmm.distance(np.ma.MaskedArray(front, ~is_open), cell)[rows, columns]
        x, y = (np.array([columns, rows]) + 0.5) * cell + np.c_[building.described.origin[:2]].T
        spots = snap_all(navmesh, np.stack([x, 0 * x, -y], axis=1))
        found = geodesic_distances(solve_fields_to(navmesh, [spots[:1]]), np.zeros(500), spots)
        np.testing.assert_allclose(found, expected.filled(np.inf), atol=0.1, rtol=0.03)


@pytest.mark.parametrize("seed", range(3))
def test_geodesics_among_random_obstacles(tmp_path, seed):
    rng, greys = np.random.default_rng(seed), office()
    for row, column in zip(
        rng.integers(1, 4, 7) * 24, rng.choice([20, 50, 105, 135], 7), strict=True
    ):
        greys[row : row + rng.integers(2, 9), column : column + rng.integers(2, 9)] = 0
    check_geodesics(write_map(tmp_path / "map.yaml", greys, origin=[-3, 2, 0]))


@pytest.mark.parametrize("name", ["depot", "tb3_sandbox"])
def test_geodesics_in_nav2s_maps(samples, name):
    check_geodesics(samples / "ros_maps" / f"{name}.yaml", goals=1)


@pytest.mark.parametrize(
    "name",
    [
        "ros_maps/depot.yaml",
        "ros_maps/tb3_sandbox.yaml",
        "room_scans/living_room.glb",
        "room_scans/meeting_room.glb",
        "room_scans/office_small.glb",
        "aws_house/small_house.glb",
    ],
)
def test_real_buildings_are_solved_and_walked_in(samples, name):
    assert (
        evaluate("oracle", "PointNav-v0", scenes=samples / name).metrics["success"]["mean"] >= 0.99
    )
    envs = gym.make_vec(
        "SocialPointNav-v0", 8, scenes=samples / name, sensors=(), collision_distance=0
    )
    info = envs.reset(seed=0)[1]
    places = np.array([envs.step(np.full(8, 2))[4]["people"] for _ in range(40)])
    assert places.shape == (40, 8, 3, 3)
    assert np.linalg.norm(np.diff(places, axis=0), axis=3).sum(axis=0).min() > 2
    assert max(info["position"][:, 1].max(), places[..., 1].max()) < 0.45
