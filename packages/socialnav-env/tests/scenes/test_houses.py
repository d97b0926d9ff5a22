from functools import cache
from itertools import product

import numpy as np
import pytest
import shapely

from socialnav_env.render.photo import Studio
from socialnav_env.scenes.categories import CATEGORIES, GOAL_CATEGORIES
from socialnav_env.scenes.houses import build_house
from socialnav_env.scenes.houses.furniture import CATALOGUE, make_piece
from socialnav_env.scenes.houses.furniture.piece import VARIANTS
from socialnav_env.scenes.shapes import NORMAL, POSITION
from socialnav_env.scenes.textures import texture_library

ROBOT = (0.18, 0.88)
PERSON = (0.2, 1.8)
SEEDS = range(3 * len(GOAL_CATEGORIES))


def required_in(seed):
    start = seed % len(GOAL_CATEGORIES)
    return (GOAL_CATEGORIES * 2)[start : start + 10]


@cache
def house_of(seed):
    return build_house(seed, required_in(seed))


def floor_of(room):
    return shapely.box(*room.low[::2], *room.high[::2])


def corners_of(house, thing):
    return house.mesh.corners[house.mesh.instances == thing.instance].reshape(-1, 3)


def is_seen_from_nearby(house, studio, walkable, thing):
    """Whether a level camera within 0.8 m of the object's outline can be turned to see it."""
    outline = shapely.multipoints(corners_of(house, thing)[:, ::2]).convex_hull
    nearby = walkable & outline.buffer(0.8) & floor_of(house.rooms[thing.room])
    for x, z in shapely.get_coordinates(nearby):
        yaw = np.arctan2(x - thing.centre[0], z - thing.centre[2])
        seen = studio.capture((x, ROBOT[1], z), yaw, 0, (48, 48), 79, ["instance"])["instance"]
        if (seen == thing.instance).sum() >= 5:
            return True
    return False


def test_a_house_depends_only_on_its_arguments():
    first = house_of(5)
    make_piece.cache_clear()
    again = build_house(5, required_in(5))
    assert first.objects == again.objects
    for name, array in first.mesh.arrays().items():
        np.testing.assert_array_equal(array, again.mesh.arrays()[name])
    assert first.rooms != house_of(6).rooms


def test_houses_have_their_size_and_their_required_categories():
    for seed in SEEDS:
        house = house_of(seed)
        assert 4 <= len(house.rooms) <= 12
        assert len(house.mesh) >= 5000
        assert set(required_in(seed)) <= {thing.category for thing in house.objects}


def test_every_category_can_be_required_at_once():
    house = build_house(0, GOAL_CATEGORIES)
    assert set(GOAL_CATEGORIES) <= {thing.category for thing in house.objects}


def test_an_unknown_category_is_named():
    with pytest.raises(ValueError, match=r"piano.*chair, table"):
        build_house(0, ["piano"])


def test_contents_follow_from_the_type_of_room():
    homes = {"toilet": "bathroom", "bathtub": "bathroom", "bed": "bedroom", "sofa": "living room"}
    for house in map(house_of, SEEDS):
        for thing in house.objects:
            if thing.category in homes:
                assert house.rooms[thing.room].kind == homes[thing.category]


def test_triangles_carry_their_objects_labels():
    for house in map(house_of, SEEDS):
        mesh, ids = house.mesh, list(range(1, len(house.objects) + 1))
        assert [thing.instance for thing in house.objects] == ids
        assert np.unique(mesh.instances).tolist() == ids
        categories = np.array([CATEGORIES.index(thing.category) for thing in house.objects])
        np.testing.assert_array_equal(mesh.categories, categories[mesh.instances - 1])
        assert mesh.textures is texture_library()
        assert np.isfinite(mesh.corners).all()
        assert np.isfinite(mesh.uvs).all()


def test_textures_have_sides_that_are_powers_of_two():
    assert {image.shape for image in texture_library()} <= {(128, 128, 3), (256, 256, 3)}


def test_furniture_faces_outwards():
    for name, variant in product(CATALOGUE, range(VARIANTS)):
        shape = make_piece(name, variant).shape
        a, b, c = shape[POSITION].T.reshape(-1, 3, 3).transpose(1, 0, 2)
        normals = shape[NORMAL].T.reshape(-1, 3, 3).sum(axis=1)
        assert ((np.cross(b - a, c - a) * normals).sum(axis=1) > 0).all(), (name, variant)


@pytest.mark.parametrize("body", [ROBOT, PERSON])
def test_the_walkable_floor_is_one_piece_that_enters_every_room(body):
    for house in map(house_of, SEEDS):
        walkable = house.walkable(*body)
        assert walkable.geom_type == "Polygon"
        assert walkable.is_valid
        assert shapely.get_num_coordinates(walkable) < 350
        assert all((walkable & floor_of(room)).area > 0.5 for room in house.rooms)


def test_two_people_can_pass_on_the_way_between_any_two_rooms():
    for house in map(house_of, SEEDS):
        widest = max(shapely.get_parts(house.walkable(0.44, ROBOT[1])), key=shapely.area)
        assert all(widest.intersects(floor_of(room)) for room in house.rooms)


@pytest.mark.parametrize("body", [ROBOT, PERSON])
def test_nothing_stands_on_the_walkable_floor(body):
    for house in map(house_of, SEEDS):
        x, y, z = house.mesh.corners.reshape(-1, 3).T
        in_the_way = (y > 0.02) & (y < body[1])
        assert not shapely.contains_xy(house.walkable(*body), x[in_the_way], z[in_the_way]).any()


@pytest.mark.parametrize("seed", SEEDS[::4])
def test_every_goal_object_is_seen_from_nearby(seed):
    house = house_of(seed)
    studio, walkable = Studio(house.mesh), house.walkable(*ROBOT)
    for thing in house.objects:
        if thing.category in GOAL_CATEGORIES:
            assert is_seen_from_nearby(house, studio, walkable, thing), thing


@pytest.mark.parametrize("seed", SEEDS[:4])
def test_no_view_leaves_the_house(seed):
    house = house_of(seed)
    studio, rng = Studio(house.mesh), np.random.default_rng(seed)
    for x, z in shapely.get_coordinates(house.walkable(*ROBOT)):
        view = studio.capture((x, ROBOT[1], z), rng.uniform(0, 7), 0, (64, 64), 79, ["instance"])
        assert (view["instance"] == 0).sum() <= 1  # a pixel may fall on a seam
