"""A damaged mesh or map gives sound triangles, or a ValueError that names it. Nothing else."""

import json
import re

import numpy as np
import pytest
import trimesh
from buildings import HALVES, PANEL, PANEL_UVS, Gltf, encoded, room, write_map
from hypothesis import given, settings
from hypothesis import strategies as st

from socialnav_env.scenes.formats.mapped import MappedBuilding
from socialnav_env.scenes.formats.scan import Scan

pytestmark = pytest.mark.filterwarnings("error")
SEEDS = st.integers(0, 10**9)
ODD_VALUES = [None, "", "x", -1, 0, 1, 2, 3, 0.5, 2**31, 10**7, 1e300, float("nan"), True, [], {}]
ODD_WORDS = b"nan inf -1 0 1 3 255 4294967296 1e39 1e-40 x / // [ : \\ # \xff \x00 .".split()


@pytest.fixture(scope="module")
def folder(tmp_path_factory):
    folder = tmp_path_factory.mktemp("readers")
    shell = trimesh.Trimesh(**trimesh.triangles.to_kwargs(room()))
    shell.visual.vertex_colors = np.full((8, 3), 99, np.uint8)
    shell.export(folder / "binary.ply")
    shell.export(folder / "text.ply", encoding="ascii")
    shell.export(folder / "a.glb")
    faces = "vt 0 0\nvt 1 0\nvt 1 1\nusemtl m\nf 1/1 2/2 4/3 3/1\nf -1//1 -2//1 -4//1\n"
    (folder / "a.obj").write_text(f"mtllib a.mtl\n{shell.export(file_type='obj')}\n{faces}")
    (folder / "a.mtl").write_text("newmtl m\nKd 1 0 0\nmap_Kd -s 2 2 -clamp on t.png\n")
    (folder / "t.png").write_bytes(encoded(HALVES))
    write_map(folder / "map.yaml", np.pad(np.full((40, 50), 254, np.uint8), 2), mode="trinary")
    return folder


def read(path):
    try:
        mesh = (MappedBuilding if path.suffix == ".yaml" else Scan)(path).mesh
    except ValueError as error:
        if path.name not in str(error):
            raise
        return
    assert len(mesh)
    assert {len(each) for each in mesh.arrays().values()} == {len(mesh)}
    assert mesh.corners.shape[1:] == mesh.colours.shape[1:] == (3, 3)
    assert np.isfinite(mesh.corners).all()
    assert np.isfinite(mesh.uvs).all()
    assert -1 <= mesh.texture_ids.min() <= mesh.texture_ids.max() < len(mesh.textures)


def damaged(data, rng):
    for _ in range(rng.choice([1, 1, 3])):
        place, kind = rng.integers(len(data) + 1), rng.integers(6)
        if kind == 0:
            data = data[:place]
        elif kind == 1:
            data = data[:place] + rng.bytes(1) + data[place + 1 :]
        elif kind == 2:
            data = data[:place] + data[place + rng.integers(1, 30) :]
        elif words := [*re.finditer(rb"[-\w.]+", data)]:
            word = words[rng.integers(len(words))]
            data = (
                data[: word.start()] + ODD_WORDS[rng.integers(len(ODD_WORDS))] + data[word.end() :]
            )
    return data


@pytest.mark.parametrize(
    ("scene", "name"),
    [
        *((name, name) for name in ("binary.ply", "text.ply", "a.obj", "a.glb", "map.yaml")),
        ("a.obj", "a.mtl"),
        ("map.yaml", "map.pgm"),
    ],
)
@settings(max_examples=60)
@given(seed=SEEDS)
def test_damaged_bytes(folder, scene, name, seed):
    whole = (folder / name).read_bytes()
    (folder / name).write_bytes(damaged(whole, np.random.default_rng(seed)))
    try:
        read(folder / scene)
    finally:
        (folder / name).write_bytes(whole)


@pytest.fixture(scope="module")
def document(folder):
    gltf = Gltf(room())
    transform = {"KHR_texture_transform": {"offset": [0.5, 0], "rotation": 0.1}}
    texture = {"index": gltf.add_texture(HALVES, wrapS=33071, wrapT=33648), "extensions": transform}
    material = gltf.add(
        "materials",
        pbrMetallicRoughness={"baseColorTexture": texture, "baseColorFactor": [1, 1, 1, 1]},
        emissiveFactor=[0.1, 0, 0],
        alphaMode="MASK",
        alphaCutoff=0.5,
    )
    places = {"attributes": {"TRANSLATION": gltf.add_array([(0, 0, 0), (0, 0, 1)])}}
    node = {
        "scale": [1, 1, 1],
        "rotation": [0, 0, 0, 1],
        "extensions": {"EXT_mesh_gpu_instancing": places},
    }
    attributes = {
        "TEXCOORD_0": gltf.add_array(PANEL_UVS),
        "COLOR_0": gltf.add_array(np.ones((6, 4))),
    }
    gltf.add_shape(
        PANEL, attributes, node, material=material, indices=gltf.add_array(range(6), "u1")
    )
    return gltf.save(folder / "whole.gltf").read_text()


def places_in(node):
    for key in node if isinstance(node, dict) else range(len(node)):
        yield node, key
        if isinstance(node[key], dict | list):
            yield from places_in(node[key])


@settings(max_examples=200)
@given(SEEDS)
def test_a_gltf_files_json(folder, document, seed):
    rng, root = np.random.default_rng(seed), json.loads(document)
    places = [*places_in(root)]
    parent, key = places[rng.integers(len(places))]
    if rng.random() < 0.2:
        del parent[key]
    else:
        parent[key] = ODD_VALUES[rng.integers(len(ODD_VALUES))]
    (folder / "damaged.gltf").write_text(json.dumps(root))
    read(folder / "damaged.gltf")
