"""HM3D, Gibson and plain glTF files, with the built-in renderer."""

import gzip
import json
import shutil
import sys
from dataclasses import replace

import gymnasium as gym
import numpy as np
import pytest
import trimesh
from PIL import Image

from socialnav_env import CATEGORIES
from socialnav_env.scenes.formats import mp3d
from socialnav_env.scenes.formats.free_text import category_of
from socialnav_env.scenes.formats.gltf import read_gltf, write_gltf
from socialnav_env.scenes.formats.layout import dataset_config_of, list_scenes
from socialnav_env.scenes.formats.scan import Scan
from socialnav_env.scenes.mesh import Mesh


@pytest.fixture
def house(maple_folder):
    return maple_folder / "scenes" / "mp3d" / "maple"


@pytest.fixture
def hm3d(maple_folder, house, tmp_path):
    folder = shutil.copytree(maple_folder / "hm3d" / "00000-maple", tmp_path / "00000-maple")
    shutil.copy(house / "maple.objectnav.navmesh", folder)
    return (folder / "maple.glb").rename(folder / "maple.basis.glb")


@pytest.fixture
def look(maple):
    def first_views(scenes, sensors=("semantic", "instance"), **changes):
        arguments = (
            maple | {"scenes": scenes, "sensors": sensors, "resolution": (96, 128)} | changes
        )
        return gym.make_vec("ObjectNav-v0", 24, **arguments).reset(options={"episode": range(24)})[
            0
        ]

    return first_views


def test_the_hm3d_layout_gives_the_categories_of_the_mp3d_one(look, hm3d, maple_folder):
    expected, seen = np.load(maple_folder / "expected" / "frames.npz"), look(hm3d.parent)
    same = np.mean(seen["semantic"][..., 0] == expected["mpcat40"])
    print("categories", same)
    assert same >= 0.99
    assert np.mean(seen["instance"][..., 0] == expected["hm3d_instance"]) >= 0.99


def test_an_episodes_goal_outranks_a_strange_label(look, hm3d, maple_folder, tmp_path):
    names = hm3d.with_name("maple.semantic.txt")
    names.write_text(names.read_text().replace('"couch"', '"chesterfield"'))
    sofa, expected = (
        CATEGORIES.index("sofa"),
        np.load(maple_folder / "expected/frames.npz")["mpcat40"],
    )
    assert sofa not in look(hm3d)["semantic"]
    document = json.loads(
        gzip.decompress((maple_folder / "episodes/val/content/maple.json.gz").read_bytes())
    )
    for goal in document["goals_by_category"]["maple.glb_sofa"]:
        goal["object_name"] = f"chesterfield_{goal['object_id'] + 1}"
    (tmp_path / "named.json").write_text(json.dumps(document))
    seen = look(hm3d, episodes=tmp_path / "named.json")["semantic"][..., 0]
    assert np.mean(seen[expected == sofa] == sofa) > 0.99


def test_annotations_as_people_save_them(hm3d):
    names = hm3d.with_name("maple.semantic.txt")
    expected, lines = Scan(hm3d).contents({}), names.read_text().splitlines()
    edited = [
        line.replace('"wall"', '"wall, painted wall"').replace(",", ", ", 2) for line in lines
    ]
    names.write_text("\n".join([*edited, "", ",,,"]), "utf-8-sig", newline="\r\n")
    assert Scan(hm3d).contents({}) == expected
    names.write_text("\n".join([*lines[:3], "3,bed,1"]))
    with pytest.raises(ValueError, match=r"maple.semantic.txt, line 4: expected a row"):
        Scan(hm3d).contents({})


def square(texture):
    """Two metres of floor, whose texture's top left is at the origin."""
    uvs = np.float32([[(0, 0), (0, 1), (1, 1)], [(0, 0), (1, 1), (1, 0)]])
    white, zeros = np.full((2, 3, 3), 255, np.uint8), np.zeros(2, np.int32)
    return Mesh(
        2 * np.insert(uvs, 1, 0, axis=2),
        uvs,
        white,
        zeros,
        zeros.astype(np.uint8),
        zeros,
        (texture,),
    )


def test_a_label_painted_inside_a_triangle_is_kept(tmp_path):
    paint = np.full((64, 64, 3), 1, np.uint8)
    paint[16:48, 8:40] = 2
    for name in ("room.glb", "room.semantic.glb"):
        write_gltf(tmp_path / name, square(paint))
    rows = 'HM3D Semantic Annotations\n1,010101,"floor",0\n2,020202,"yoga bench",0\n'
    (tmp_path / "room.semantic.txt").write_text(rows)
    for _ in ("fresh", "cached"):
        scan = Scan(tmp_path / "room.glb")
        mesh = scan.labelled_mesh(scan.contents({})[0])
        areas = np.bincount(mesh.categories, trimesh.triangles.area(mesh.corners))
        assert areas[[2, CATEGORIES.index("seating")]] == pytest.approx([3, 1], abs=0.1)


@pytest.mark.parametrize(
    ("label", "category"),
    [
        ("armchair", "chair"),
        ("Office Chairs", "chair"),
        ("table lamp", "lighting"),
        ("bedside table", "chest_of_drawers"),
        ("tv", "tv_monitor"),
        ("tv stand", "furniture"),
        ("shelf with clothes", "shelving"),
        ("indoor_plant", "plant"),
        ("toilet paper", "objects"),
        ("person", "objects"),
        ("unknown", "unlabeled"),
        ("", "unlabeled"),
    ],
)
def test_free_text_labels(label, category):
    assert category_of(label) == category


def test_gibson(look, house, tmp_path):
    for name in ("maple.glb", "maple.objectnav.navmesh", "maple_semantic.ply"):
        shutil.copy(house / name, tmp_path)
    with pytest.raises(FileNotFoundError, match=r"maple.house is missing.*maple.scn"):
        look(tmp_path)
    coco = {"sofa": "couch", "plant": "potted plant", "table": "dining table", "bed": "bed"}
    objects = mp3d.read_house(house / "maple.house")[0]
    listed = [{"id": o.instance, "class_": coco[o.category]} for o in objects if o.category in coco]
    (tmp_path / "maple.scn").write_text(json.dumps({"objects": listed}))
    seen, expected = look(tmp_path)["semantic"], look(house)["semantic"]
    is_listed = np.isin(expected, [0, *map(CATEGORIES.index, coco)])
    np.testing.assert_array_equal(
        seen, np.where(is_listed, expected, CATEGORIES.index("unlabeled"))
    )


@pytest.mark.parametrize("up", ["y", "z"])
@pytest.mark.parametrize("has_navmesh", [False, True])
def test_a_lone_gltf_file_is_stood_upright_and_has_no_semantic(
    look, house, tmp_path, up, has_navmesh
):
    write_gltf(path := tmp_path / "my flat.v2.glb", read_gltf(house / "maple.glb"), up)
    if has_navmesh:
        shutil.copy(house / "maple.objectnav.navmesh", tmp_path / "my flat.v2.navmesh")
        np.testing.assert_allclose(look(path, ["rgb"])["rgb"], look(house, ["rgb"])["rgb"], atol=2)
    assert Scan(path).up == up
    assert Scan(path, "y").up == "y"
    seen, info = gym.make("SocialPointNav-v0", scenes=tmp_path, sensors=["rgb", "depth"]).reset(
        seed=0
    )
    assert seen["rgb"].std() > 5
    assert info["distance_to_goal"] >= 1
    with pytest.raises(FileNotFoundError, match=r"my flat.v2.glb has no labels"):
        gym.make("SocialPointNav-v0", scenes=path).reset()


@pytest.fixture
def unpacked(tmp_path):
    """Writes a `.gltf` with its buffer and image beside it, after a change to its JSON."""

    def write(change=lambda document: None):
        write_gltf(tmp_path / "a.glb", square(np.zeros((4, 4, 3), np.uint8)), "y")
        files = trimesh.load_scene(tmp_path / "a.glb").export(file_type="gltf", merge_buffers=True)
        document = json.loads(files.pop("model.gltf"))
        for name, data in files.items():
            (tmp_path / name).write_bytes(data)
        Image.new("RGB", (4, 4), (9, 99, 199)).save(tmp_path / "my image.png")
        document["images"] = [{"uri": "my%20image.png"}]
        change(document)
        (tmp_path / "a.gltf").write_text(json.dumps(document))
        return tmp_path / "a.gltf"

    return write


def test_a_gltf_files_companions_are_read_or_missed(unpacked, tmp_path):
    path = unpacked()
    assert read_gltf(path).textures[0][0, 0].tolist() == [9, 99, 199]
    (tmp_path / "my image.png").unlink()
    with pytest.raises(ValueError, match=r"a.gltf .*my image.png"):
        read_gltf(path)
    assert len(read_gltf(path, textured=False)) == 2


@pytest.mark.parametrize(
    ("extension", "name"),
    [
        ("GOOGLE_texture_basis", "quarters.basis"),
        ("GOOGLE_texture_basis", "quarters-flipped.basis"),
        ("KHR_texture_basisu", "quarters.ktx2"),
    ],
)
def test_basis_textures(unpacked, maple_folder, tmp_path, monkeypatch, extension, name):
    pytest.importorskip("opengl_basisu")
    shutil.copy(maple_folder.parent / "basis" / name, tmp_path)
    texture = {"extensions": {extension: {"source": 0}}}
    path = unpacked(lambda document: document.update(images=[{"uri": name}], textures=[texture]))
    corners = read_gltf(path).textures[0][2::8, 2::8]
    red, green, blue, white = 255 * np.array([*np.eye(3), (1, 1, 1)])
    np.testing.assert_allclose(corners, [[red, green], [blue, white]], atol=20)

    monkeypatch.setitem(sys.modules, "opengl_basisu", None)
    with pytest.raises(ModuleNotFoundError, match=r"a.gltf has Basis.*socialnav-env\[basis\]"):
        read_gltf(path)
    assert len(read_gltf(path, textured=False)) == 2


def test_splitting_keeps_the_surface_and_its_texture():
    mesh = replace(square(None), textures=()).split(np.array([True, False]))
    assert trimesh.triangles.area(mesh.corners).tolist() == [2, 0.5, 0.5, 0.5, 0.5]
    assert (trimesh.triangles.cross(mesh.corners)[:, 1] > 0).all()
    np.testing.assert_array_equal(2 * mesh.uvs, mesh.corners[..., ::2])


def test_finding_scenes_and_their_configs(tmp_path):
    names = """hm3d/val/00800-A/A.basis.glb hm3d/val/00800-A/A.basis.navmesh
        hm3d/val/00800-A/A.semantic.glb gibson/B.glb gibson/B.navmesh gibson/._B.glb C.navmesh
        own/room.1.glb own/room.2.gltf hm3d/hm3d_basis.scene_dataset_config.json
        hm3d/hm3d_annotated_basis.scene_dataset_config.json other.scene_dataset_config.json"""
    for name in names.split():
        (tmp_path / name).parent.mkdir(parents=True, exist_ok=True)
        (tmp_path / name).write_text('{"stages": {"paths": {".glb": ["val/*/*.basis.glb"]}}}')
    found = list_scenes(tmp_path)
    assert [path.name for path in found] == [
        "C.glb",
        "B.glb",
        "A.basis.glb",
        "room.1.glb",
        "room.2.gltf",
    ]
    assert dataset_config_of(found[2]).name.startswith("hm3d_annotated_basis")
    assert dataset_config_of(found[1]) is None


def test_too_many_triangles_are_refused_before_they_are_laid_out(tmp_path, monkeypatch):
    scene = trimesh.Scene({"ball": trimesh.creation.icosphere(5)})
    for number in range(500):
        scene.graph.update(f"copy {number}", geometry="ball")
    scene.export(tmp_path / "balls.glb")
    monkeypatch.delattr("socialnav_env.scenes.formats.gltf._read_part")
    with pytest.raises(ValueError, match="10,260,480 triangles, and the most is 10,000,000"):
        gym.make("PointNav-v0", scenes=tmp_path / "balls.glb").reset()
