"""glTF's specification and extensions, against hand arithmetic and the codecs' own encoders."""

import sys

import numpy as np
import pytest
import trimesh
from buildings import (
    BLUE,
    GREEN,
    HALVES,
    PANEL,
    PANEL_UVS,
    RED,
    WHITE,
    Gltf,
    box,
    data_uri,
    encoded,
    first_view,
    room,
)
from hypothesis import given, settings
from hypothesis import strategies as st

from socialnav_env.render.photo import Studio
from socialnav_env.scenes.formats.gltf import read_gltf

TRIANGLE = np.array([[(0, 0, 0), (1, 0, 0), (0, 1, 0)]], float)
QUARTER_TURN = [0, 0.5**0.5, 0, 0.5**0.5]  # about Y, which takes +X to -Z


@pytest.fixture
def read(tmp_path):
    return lambda gltf, textured=True: read_gltf(gltf.save(tmp_path / "a.gltf"), "y", textured)


@pytest.fixture
def panel(tmp_path):
    """The colours of four upright stripes across a panel before a white wall, and their depths."""

    def look(gltf, material, uvs=PANEL_UVS, **attributes):
        gltf.add_shape(room())
        attributes = {"TEXCOORD_0": gltf.add_array(uvs)} | attributes
        chosen = {} if material is None else {"material": gltf.add("materials", **material)}
        gltf.add_shape(PANEL, attributes, **chosen)
        seen = first_view(gltf.save(tmp_path / "a.gltf"))[0]
        columns = [8, 13, 18, 23]
        return seen["rgb"][16, columns].tolist(), seen["depth"][16, columns].round(2).tolist()

    return look


def textured(gltf, pixels=HALVES, sampler=None, factor=(1, 1, 1, 1), **reference):
    texture = {"index": gltf.add_texture(pixels, **sampler or {}), **reference}
    return {"pbrMetallicRoughness": {"baseColorTexture": texture, "baseColorFactor": factor}}


@pytest.mark.parametrize(("kind", "full"), [("u1", 255), ("u2", 65535), ("i2", 32767)])
def test_normalised_uvs(panel, kind, full):
    gltf = Gltf()
    uvs = gltf.add_array(PANEL_UVS * full, kind, normalized=True)
    assert panel(gltf, textured(gltf), TEXCOORD_0=uvs)[0] == [RED, RED, GREEN, GREEN]


@pytest.mark.parametrize("material", [None, {"pbrMetallicRoughness": {"metallicFactor": 0}}])
@pytest.mark.parametrize(("kind", "unit"), [("u1", 1), ("u2", 257), ("f4", 1 / 255)])
def test_vertex_colours(panel, material, kind, unit):
    gltf = Gltf()
    colours = np.tile((128, 64, 0, 255), (6, 1)) * unit
    colours = gltf.add_array(colours, kind, normalized=kind != "f4")
    assert panel(gltf, material, COLOR_0=colours)[0] == [[128, 64, 0]] * 4


@pytest.mark.parametrize(
    ("transform", "expected"),
    [
        ({"offset": [0.5, 0]}, [GREEN, GREEN, RED, RED]),
        ({"scale": [2, 1]}, [RED, GREEN, RED, GREEN]),
        ({"texCoord": 1}, [GREEN, GREEN, RED, RED]),
    ],
)
def test_texture_transforms(panel, transform, expected):
    gltf = Gltf()
    material = textured(gltf, extensions={"KHR_texture_transform": transform})
    assert panel(gltf, material, TEXCOORD_1=gltf.add_array(1 - PANEL_UVS))[0] == expected


def test_a_turned_texture_is_the_extensions_example(read):
    """It takes the image's lower left quarter, turned clockwise."""
    gltf = Gltf()
    transform = {"offset": [0, 1], "rotation": np.pi / 2, "scale": [0.5, 0.5]}
    material = gltf.add(
        "materials", **textured(gltf, extensions={"KHR_texture_transform": transform})
    )
    gltf.add_shape(TRIANGLE, {"TEXCOORD_0": gltf.add_array(TRIANGLE[..., :2])}, material=material)
    np.testing.assert_allclose(read(gltf).uvs[0], [(0, 1), (0, 0.5), (0.5, 1)], atol=1e-6)


@pytest.mark.parametrize(
    ("wrap", "expected"),
    [
        (10497, [GREEN, RED, GREEN, RED]),
        (33071, [RED, RED, GREEN, GREEN]),
        (33648, [RED, RED, GREEN, GREEN]),
    ],
)
def test_wrapping_half_a_texture_beyond_each_side(panel, wrap, expected):
    gltf = Gltf()
    assert panel(gltf, textured(gltf, sampler={"wrapS": wrap}), 2 * PANEL_UVS - 0.5)[0] == expected


@pytest.mark.parametrize(
    ("wrap", "expected"), [(33071, [GREEN] * 4), (33648, [GREEN, RED, RED, GREEN])]
)
def test_wrapping_two_textures_beyond(panel, wrap, expected):
    gltf = Gltf()
    assert panel(gltf, textured(gltf, sampler={"wrapS": wrap}), 2 * PANEL_UVS + 1)[0] == expected


def test_webp(panel):
    gltf = Gltf()
    material = textured(gltf)
    gltf.root["images"] = [{"uri": data_uri(encoded(HALVES, "WEBP"))}]
    gltf.root["textures"] = [{"extensions": {"EXT_texture_webp": {"source": 0}}}]
    gltf.root["extensionsRequired"] = ["EXT_texture_webp"]
    assert panel(gltf, material)[0] == [RED, RED, GREEN, GREEN]


@pytest.mark.parametrize(
    ("base", "expected"),
    [
        ({"baseColorFactor": [0, 0, 0, 1]}, [RED, GREEN]),
        ({}, [RED, GREEN]),
        ({"baseColorTexture": {"index": 0}}, [RED, GREEN]),
        ({"baseColorFactor": [0, 0, 1, 1]}, [[255, 0, 255], [0, 255, 255]]),
    ],
)
def test_light_baked_into_the_emissive_texture(panel, base, expected):
    gltf = Gltf()
    glow = {"emissiveFactor": [1, 1, 1], "emissiveTexture": {"index": gltf.add_texture(HALVES)}}
    assert panel(gltf, glow | {"pbrMetallicRoughness": base})[0][1:3] == expected


def test_a_faint_emission_leaves_the_default_colour(panel):
    gltf = Gltf()
    glow = {"emissiveFactor": [0.2] * 3, "emissiveTexture": {"index": gltf.add_texture(HALVES)}}
    assert panel(gltf, glow)[0] == [WHITE] * 4


def test_specular_glossiness(panel):
    material = {
        "extensions": {"KHR_materials_pbrSpecularGlossiness": {"diffuseFactor": [0, 0, 1, 1]}}
    }
    assert panel(Gltf(), material)[0] == [BLUE] * 4


@pytest.mark.parametrize(
    ("material", "alpha", "is_cut"),
    [
        ({"alphaMode": "MASK"}, 0, True),
        ({"alphaMode": "MASK", "alphaCutoff": 0.9}, 200, True),
        ({"alphaMode": "MASK"}, 200, False),
        ({"alphaMode": "BLEND"}, 0, True),
        ({"alphaMode": "BLEND"}, 60, False),
        ({}, 0, False),
    ],
)
def test_alpha(panel, material, alpha, is_cut):
    gltf, pixels = Gltf(), np.dstack([HALVES, np.where(HALVES[..., 0], alpha, 255)])
    colours, depths = panel(gltf, textured(gltf, pixels) | material)
    assert colours[1:3] == [WHITE if is_cut else RED, GREEN]
    assert depths[1:3] == [5 if is_cut else 2, 2]


@settings(max_examples=15)
@given(st.integers(0, 10**6), st.sampled_from([10497, 33071, 33648]))
def test_a_mask_leaves_the_area_of_its_opaque_texels(tmp_path_factory, seed, wrap):
    rng, gltf = np.random.default_rng(seed), Gltf()
    is_opaque = rng.random((3, 2)) < 0.5
    is_opaque[1] = True, False
    pixels = np.dstack([255 * is_opaque] * 4)
    material = textured(gltf, pixels, {"wrapS": wrap, "wrapT": wrap}) | {"alphaMode": "MASK"}
    shift = rng.uniform(-0.7, 0.2, 2)
    uvs = {"TEXCOORD_0": gltf.add_array(1.5 * PANEL_UVS + shift)}
    gltf.add_shape(PANEL, uvs, material=gltf.add("materials", **material))
    path = gltf.save(tmp_path_factory.getbasetemp() / "mask.gltf")
    u, v = 1.5 * (np.arange(1000) + 0.5) / 1000 + shift[:, None]
    wrapped = {
        10497: lambda x: x % 1,
        33071: lambda x: x.clip(0, 0.99),
        33648: lambda x: 1 - abs(x % 2 - 1),
    }[wrap]
    expected = (
        4 * is_opaque[np.ix_((3 * wrapped(v)).astype(int), (2 * wrapped(u)).astype(int))].mean()
    )
    corners = read_gltf(path, "y", textured=False).corners
    assert trimesh.triangles.area(corners).sum() == pytest.approx(expected, abs=0.02)
    np.testing.assert_array_equal(corners, read_gltf(path, "y").corners)


def test_vertex_alpha_is_masked_too(read):
    gltf = Gltf()
    colours = {
        "COLOR_0": gltf.add_array(np.insert(np.ones((6, 3)), 3, PANEL_UVS[..., 0].ravel(), 1))
    }
    gltf.add_shape(
        PANEL, colours, material=gltf.add("materials", alphaMode="MASK", alphaCutoff=0.75)
    )
    corners = read(gltf).corners
    assert trimesh.triangles.area(corners).sum() == pytest.approx(1, abs=0.02)
    assert corners[..., 0].min() == pytest.approx(0.5, abs=0.01)


@pytest.mark.parametrize(("is_two_sided", "depth"), [(True, 2), (False, 5)])
def test_a_partition_from_behind(tmp_path, is_two_sided, depth):
    gltf = Gltf(room())
    material = gltf.add("materials", **textured(gltf), doubleSided=is_two_sided)
    uvs = {"TEXCOORD_0": gltf.add_array(PANEL_UVS[:, ::-1])}
    gltf.add_shape(PANEL[:, ::-1], uvs, material=material)
    seen = first_view(gltf.save(tmp_path / "a.gltf"))[0]
    assert seen["depth"][16, 16] == pytest.approx(depth, abs=1e-3)
    assert seen["rgb"][16, [13, 18]].tolist() == ([RED, GREEN] if is_two_sided else [WHITE] * 2)


def test_two_sided_triangles_agree_with_embree(read):
    pytest.importorskip("embreex")
    rng, gltf = np.random.default_rng(0), Gltf()
    triangles = rng.uniform(-2, 2, (200, 1, 3)) + rng.normal(0, 0.4, (200, 3, 3))
    gltf.add_shape(triangles, material=gltf.add("materials", doubleSided=True))
    depths = Studio(read(gltf)).capture((0, 0, 4), 0, 0, (64, 64), 90, ["depth"])["depth"]
    x, y = np.meshgrid(*[(np.arange(64) - 31.5) / 32] * 2)
    rays = np.stack([x, -y, -np.ones_like(x)], axis=2).reshape(-1, 3)
    soup = trimesh.Trimesh(**trimesh.triangles.to_kwargs(triangles), process=False)
    points, hit, _ = soup.ray.intersects_location(np.tile((0, 0, 4), (4096, 1)), rays, False)
    expected = np.zeros(4096)
    expected[hit] = 4 - points[:, 2]
    assert len(hit) > 1000
    assert np.mean(abs(depths.ravel() - expected) < 1e-3) > 0.995


def test_a_two_sided_floor_is_walked_on_whichever_way_it_faces(tmp_path):
    gltf = Gltf()
    gltf.add_shape(room()[:, ::-1], material=gltf.add("materials", doubleSided=True))
    seen, info = first_view(gltf.save(tmp_path / "a.gltf"))
    assert (info["distance_to_goal"], seen["depth"][16, 16]) == pytest.approx((4.5, 5), abs=1e-3)


def test_instanced_pillars_stand_where_they_are_put(tmp_path):
    gltf = Gltf(room())
    places = {"TRANSLATION": gltf.add_array([(-2, 0, 0), (2, 0, 0), (2, 0, -2)])}
    node = {"extensions": {"EXT_mesh_gpu_instancing": {"attributes": places}}}
    gltf.add_shape(box((-0.3, 0, -0.3), (0.3, 1.5, 0.3)), node=node)
    gltf.root["extensionsRequired"] = ["EXT_mesh_gpu_instancing"]
    seen, info = first_view(path := gltf.save(tmp_path / "a.gltf"))
    assert (seen["depth"][16, 16], info["distance_to_goal"]) == pytest.approx((5, 4.5), abs=1e-3)
    assert first_view(path, (-2, 0, 2))[0]["depth"][16, 16] == pytest.approx(1.7, abs=1e-3)


def test_instances_are_scaled_turned_and_moved_within_their_node(read):
    gltf = Gltf()
    attributes = {
        "TRANSLATION": gltf.add_array([(0, 0, 5), (0, 0, 0)]),
        "ROTATION": gltf.add_array(
            np.array([QUARTER_TURN, (0, 0, 0, 1)]) * 32767, "i2", normalized=True
        ),
        "SCALE": gltf.add_array([(2, 1, 1), (-1, 1, 1)]),
    }
    node = {
        "translation": [10, 0, 0],
        "extensions": {"EXT_mesh_gpu_instancing": {"attributes": attributes}},
    }
    gltf.add_shape(TRIANGLE, node=node)
    turned, mirrored = [(10, 0, 5), (10, 0, 3), (10, 1, 5)], [(10, 1, 0), (9, 0, 0), (10, 0, 0)]
    np.testing.assert_allclose(read(gltf).corners, [turned, mirrored], atol=1e-4)


def test_only_the_default_scenes_visible_nodes_show(read):
    gltf = Gltf(TRIANGLE + 7)
    child = gltf.add("nodes", mesh=0, rotation=QUARTER_TURN)
    hidden = gltf.add("nodes", mesh=0, extensions={"KHR_node_visibility": {"visible": False}})
    moved = trimesh.transformations.translation_matrix((-7, -7, 7)).T.ravel().tolist()
    parent = gltf.add("nodes", children=[child, hidden], matrix=moved)
    gltf.root["scene"] = gltf.add("scenes", nodes=[parent])
    np.testing.assert_allclose(read(gltf).corners, [[(0, 0, 0), (0, 0, -1), (0, 1, 0)]], atol=1e-5)


@pytest.mark.parametrize(("mode", "order"), [(5, [0, 1, 3, 2]), (6, [0, 1, 2, 3])])
def test_strips_and_fans_face_forwards_and_lines_are_left_out(read, mode, order):
    gltf, square = Gltf(), [(0, 0, 0), (1, 0, 0), (1, 1, 0), (0, 1, 0)]
    gltf.add_shape(square, mode=mode, indices=gltf.add_array(order, "u1"))
    gltf.add_shape(square, mode=1)
    assert trimesh.triangles.cross(read(gltf).corners).tolist() == [[0, 0, 1]] * 2


def test_interleaved_and_sparse_accessors(read):
    gltf = Gltf()
    rows = np.insert(TRIANGLE[0], 0, 9, axis=1).astype("f4")
    sparse = {
        "count": 1,
        "indices": {"bufferView": gltf.add_view(bytes([2])), "componentType": 5121},
        "values": {"bufferView": gltf.add_view(np.float32([0, 4, 0]).tobytes())},
    }
    layout = {"bufferView": gltf.add_view(rows.tobytes(), byteStride=16), "byteOffset": 4}
    points = gltf.add(
        "accessors", **layout, componentType=5126, count=3, type="VEC3", sparse=sparse
    )
    gltf.add_shape(TRIANGLE, {"POSITION": points})
    assert read(gltf).corners.tolist() == [[[0, 0, 0], [1, 0, 0], [0, 4, 0]]]


def test_morph_targets_and_then_joints_pose_a_mesh(read):
    gltf = Gltf()
    joints = [gltf.add("nodes", translation=[0, 0, z]) for z in (1, 3)]
    unbind = np.tile(trimesh.transformations.translation_matrix((5, 0, 0)).T.ravel(), (2, 1))
    skin = gltf.add("skins", joints=joints, inverseBindMatrices=gltf.add_array(unbind))
    attributes = {
        "JOINTS_0": gltf.add_array([(0, 1, 0, 0)] * 3, "u1"),
        "WEIGHTS_0": gltf.add_array([(1, 0, 0, 0), (0.5, 0.5, 0, 0), (0, 1, 0, 0)]),
    }
    node = {"skin": skin, "weights": [0.5], "translation": [99, 0, 0]}
    gltf.add_shape(
        TRIANGLE, attributes, node, targets=[{"POSITION": gltf.add_array([(0, 2, 0)] * 3)}]
    )
    assert read(gltf).corners.tolist() == [[[5, 1, 1], [6, 1, 2], [5, 2, 3]]]


def test_draco(read, monkeypatch):
    draco, gltf = pytest.importorskip("DracoPy"), Gltf()
    ball = trimesh.creation.icosphere(2)
    colours = np.uint8(127 + 127 * ball.vertices)
    data = draco.encode(ball.vertices, ball.faces, 16, generic_attributes={7: colours})
    ids = {"POSITION": draco.decode(data).get_attribute_by_type(0)["unique_id"], "COLOR_0": 7}
    shape = {"count": len(colours), "type": "VEC3"}
    attributes = {
        "POSITION": gltf.add("accessors", componentType=5126, **shape),
        "COLOR_0": gltf.add("accessors", componentType=5121, normalized=True, **shape),
    }
    packed = {"KHR_draco_mesh_compression": {"bufferView": gltf.add_view(data), "attributes": ids}}
    indices = gltf.add("accessors", componentType=5123, count=ball.faces.size, type="SCALAR")
    gltf.add_shape(TRIANGLE, attributes, indices=indices, extensions=packed)
    gltf.root["extensionsRequired"] = [*packed]
    mesh = read(gltf)
    assert trimesh.Trimesh(**trimesh.triangles.to_kwargs(mesh.corners)).volume == pytest.approx(
        ball.volume, rel=1e-3
    )
    np.testing.assert_allclose(mesh.colours, 127 + 127 * mesh.corners, atol=1.1)
    monkeypatch.setitem(sys.modules, "DracoPy", None)
    with pytest.raises(ModuleNotFoundError, match=r"a.gltf .*KHR_draco.*socialnav-env\[compressed"):
        read(gltf)


@pytest.mark.parametrize("name", ["EXT_meshopt_compression", "KHR_meshopt_compression"])
def test_meshopt(read, name):
    codec, gltf = pytest.importorskip("meshopt"), Gltf()
    ball = trimesh.creation.icosphere(1)
    points = np.rint(ball.vertices * 1024).astype(np.int32)
    exponential = points & 0xFFFFFF | -10 << 24  # the mantissa times 2 to the -10
    luma_and_chroma = np.uint8([(100, 50, 256 - 20, 255)] * len(points))
    streams = [
        (codec.encode_gltf_buffer(exponential, "ATTRIBUTES"), 12, "EXPONENTIAL", 5126, "VEC3"),
        (codec.encode_gltf_buffer(luma_and_chroma, "ATTRIBUTES"), 4, "COLOR", 5121, "VEC4"),
        (
            codec.encode_gltf_buffer(np.uint32(ball.faces).ravel(), "TRIANGLES"),
            2,
            "NONE",
            5123,
            "SCALAR",
        ),
    ]
    for data, stride, filter_, component, kind in streams:
        mode, count = (
            ("TRIANGLES", ball.faces.size) if kind == "SCALAR" else ("ATTRIBUTES", len(points))
        )
        gltf.add_view(bytes(data))
        layout = {"byteStride": stride, "count": count, "mode": mode, "filter": filter_}
        packed = gltf.root["bufferViews"][-1] | layout
        view = gltf.add(
            "bufferViews", buffer=1, byteLength=stride * count, extensions={name: packed}
        )
        gltf.add(
            "accessors",
            bufferView=view,
            componentType=component,
            count=count,
            type=kind,
            normalized=kind == "VEC4",
        )
    gltf.add_shape(TRIANGLE, {"POSITION": 0, "COLOR_0": 1}, indices=2)
    gltf.root |= {"extensionsRequired": [name], "buffers": [{"byteLength": 10**4}]}
    mesh = read(gltf)
    np.testing.assert_allclose(mesh.corners.mean(axis=1), ball.triangles_center, atol=1e-3)
    assert (mesh.colours == (170, 80, 70)).all()


@pytest.mark.parametrize(
    ("change", "message"),
    [
        (lambda root: root.update(extensionsRequired=["EXT_novel"]), "requires EXT_novel"),
        (lambda root: root["asset"].update(version="1.0"), "glTF 1.0"),
        (lambda root: root["asset"].update(minVersion="2.1"), "glTF 2.1"),
        (lambda root: root["meshes"][0]["primitives"][0].update(mode=0), "point cloud"),
        (lambda root: root["nodes"][0].update(children=[0]), "cycle"),
        (lambda root: root["nodes"][0].update(mesh=-1), r"meshes\[-1\]"),
        (lambda root: root["accessors"][0].update(count=6), "does not fit"),
        (lambda root: root["bufferViews"][0].update(byteLength=99), "cut short"),
    ],
)
def test_refusals_name_their_cause(read, change, message):
    gltf = Gltf(TRIANGLE)
    change(gltf.root)
    with pytest.raises(ValueError, match=f"a.gltf .*{message}"):
        read(gltf)


def test_an_extension_that_is_only_used_is_passed_over(read):
    gltf = Gltf(TRIANGLE)
    gltf.root |= {"extensionsUsed": ["EXT_novel"], "extensionsRequired": ["KHR_lights_punctual"]}
    assert read(gltf).corners.tolist() == TRIANGLE.tolist()
