"""OBJ and PLY files as scanners and editors write them, against hand arithmetic and trimesh."""

import struct

import numpy as np
import pytest
import shapely
import trimesh
from buildings import BLUE, GREEN, HALVES, RED, encoded, first_view, room, write_obj, z_up
from hypothesis import given
from hypothesis import strategies as st

from socialnav_env.scenes.formats.obj import read_obj
from socialnav_env.scenes.formats.ply import read_ply

SQUARE = "v -1 0 0\nv 1 0 0\nv 1 2 0\nv -1 2 0\nvt 0 0\nvt 1 0\nvt 1 1\nvt 0 1\nvn 0 0 1\n"
QUARTERS = np.uint8([[RED, GREEN], [BLUE, BLUE]]).repeat(8, axis=0).repeat(8, axis=1)


@pytest.fixture
def obj(tmp_path):
    def read(text, mtl=None, textured=True):
        (tmp_path / "a.obj").write_bytes(text.encode())
        if mtl:
            (tmp_path / "a.mtl").write_text(mtl)
        return read_obj(tmp_path / "a.obj", textured)

    return read


@pytest.mark.parametrize(
    ("name", "options"),
    [("a.obj", {}), ("a.ply", {"encoding": "ascii"}), ("a.ply", {"encoding": "binary"})],
)
def test_what_trimesh_writes_is_read_back(tmp_path, name, options):
    ball = trimesh.creation.icosphere(2)
    ball.visual.vertex_colors = np.random.default_rng(0).integers(256, size=(162, 3), dtype="u1")
    ball.export(tmp_path / name, **options)
    mesh = (read_obj if name == "a.obj" else read_ply)(tmp_path / name)
    np.testing.assert_allclose(mesh.corners, ball.triangles, atol=1e-6)
    np.testing.assert_array_equal(mesh.colours, ball.visual.vertex_colors[ball.faces, :3])


def test_a_textured_z_up_scan_looks_right_from_inside(tmp_path):
    path = write_obj(tmp_path / "My Scan.OBJ", z_up(room()))
    panel = "v -1 0 0\nv 1 0 0\nv 1 0 2\nv -1 0 2\nvt 0 0\nvt 1 0\nvt 1 1\nvt 0 1\n"
    text = f"mtllib My Scan.mtl\n{path.read_text()}{panel}usemtl m 0\nf -1/4 -2/3 -3/2 -4/1\n"
    path.write_text(text)
    mtl = "newmtl m 0\n\tKd 0 0 0\n\tmap_Kd -bm 1.0 C:\\scans\\Texture 0.PNG\n"
    (tmp_path / "My Scan.mtl").write_text(mtl)
    (tmp_path / "texture 0.png").write_bytes(encoded(QUARTERS))
    seen, info = first_view(path)
    assert seen["rgb"][[10, 10, 22], [11, 20, 11]].tolist() == [RED, GREEN, BLUE]
    assert seen["depth"][16, 16] == pytest.approx(2, abs=1e-3)
    assert info["distance_to_goal"] > 5


@pytest.mark.parametrize(
    "text",
    [
        SQUARE + "f 1 2 3 4",
        SQUARE + "f 1/1/1 2/2/1 3/3/1\ng other\ns off\nf 1//1 3//1 4//1\nl 1 2\n",
        SQUARE + "f -4 -3 \\\n -2 -1 # a comment\nv 9 9 9\n",
        "\ufeff" + (SQUARE + "f 1/ 2/ 3/ 4/\n").replace("\n", " \r\n ").replace("v ", "v\t"),
        (SQUARE + "f 1 2 3 4\n").replace("\n", "\r").replace("v 1 2 0", "v +1. 2e0 -0 1.0"),
    ],
)
def test_an_objs_spellings(obj, text):
    expected = [[[-1, 0, 0], [1, 0, 0], [1, 2, 0]], [[-1, 0, 0], [1, 2, 0], [-1, 2, 0]]]
    assert sorted(obj(text).corners.tolist()) == expected


def test_an_objs_colours(obj):
    faces = "usemtl red\nf 1 2 3\nusemtl grey\nf 1 3 4\n"
    mesh = obj(f"mtllib a.mtl\n{SQUARE}{faces}", "newmtl grey\nKd 0.2\nnewmtl red\nKd 1 0 0\n")
    assert mesh.colours[:, 0].tolist() == [RED, [51, 51, 51]]
    in_bytes = "v 0 0 0 255 0 0\nv 1 0 0 0 255 0\nv 0 1 0 0 0 255\nf 1 2 3\n"
    assert obj(in_bytes).colours.tolist() == [[RED, GREEN, BLUE]]


def test_an_objs_texture_options_and_mask(obj, tmp_path):
    (tmp_path / "t.png").write_bytes(encoded(HALVES))
    (tmp_path / "mask.png").write_bytes(encoded(HALVES[..., 0]))
    text = f"mtllib a.mtl\n{SQUARE}usemtl m\nf 1/1 2/2 3/3 4/4\n"
    mesh = obj(text, "newmtl m\nmap_Kd -s 2 3 1 -o 0.5 0 0 t.png\n")
    assert mesh.uvs[0].tolist() == [[0.5, 1], [2.5, 1], [2.5, -2]]
    corners = obj(text, "newmtl m\nmap_Kd t.png\nmap_d mask.png\n", textured=False).corners
    assert (trimesh.triangles.area(corners).sum(), corners[..., 0].max()) == pytest.approx(
        (2, 0), abs=0.01
    )


def test_missing_materials_matter_only_for_rgb(obj):
    text = f"mtllib a.mtl\n{SQUARE}usemtl m\nf 1/1 2/2 3/3\n"
    for mtl, missing in ((None, "a.mtl"), ("newmtl m\nmap_Kd gone.jpg\n", "gone.jpg")):
        assert len(obj(text, mtl, textured=False)) == 1
        with pytest.raises(ValueError, match=f"a.obj .*{missing}"):
            obj(text, mtl)


@given(st.integers(0, 10**6))
def test_a_concave_face_is_covered_exactly(tmp_path_factory, seed):
    rng = np.random.default_rng(seed)
    count = rng.integers(4, 12)
    angles, radii = np.linspace(0, 2 * np.pi, count, endpoint=False), rng.uniform(0.2, 3, count)
    outline = np.stack([np.cos(angles), np.sin(angles)], axis=1) * radii[:, None]
    path = tmp_path_factory.getbasetemp() / "concave.obj"
    face = " ".join(map(str, range(1, count + 1)))
    path.write_text("".join(f"v {x} {y} 0\n" for x, y in outline) + f"f {face}")
    areas = trimesh.triangles.cross(read_obj(path).corners)[:, 2] / 2
    assert areas.min() > -1e-4
    assert areas.sum() == pytest.approx(shapely.Polygon(outline).area, rel=1e-4)


@pytest.mark.parametrize(
    ("text", "message"),
    [
        (SQUARE, "point cloud, with 4 points"),
        (SQUARE + "f 1 2 5", "not among its 4"),
        (SQUARE + "f 0 1 2", "not among its 4"),
        (SQUARE + "f 1/9 2/1 3/1", "'vt' that is not among"),
        (SQUARE + "f 1 2 3\nf 1 2", "'f 1 2' has under three"),
        (SQUARE + "v 1 2\nf 1 2 3", "'v 1 2' has too few"),
        (SQUARE + "v 1,5 2,0 0\nf 1 2 3", "'1,5'"),
        (SQUARE + "v nan 0 0\nf 1 2 5", "not finite"),
        (SQUARE + "f 1 2 3\nsurf 0 1 0 1 1 2 3 4", "'surf'"),
        ("<html>Not found</html>", "no triangles"),
    ],
)
def test_an_obj_is_refused_by_its_cause(obj, text, message):
    with pytest.raises(ValueError, match=f"a.obj .*{message}"):
        obj(text)


def ply(encoding, declarations, rows):
    """`rows` are pairs of a `struct` format and its values."""
    header = "\r\n".join(
        ["ply", f"format {encoding} 1.0", *declarations.split(";"), "end_header\r\n"]
    )
    if encoding == "ascii":
        return (
            header + "".join(" ".join(map(str, values)) + "\r\n" for _, values in rows)
        ).encode()
    order = ">" if "big" in encoding else "<"
    return header.encode() + b"".join(struct.pack(order + kinds, *values) for kinds, values in rows)


XYZ = "element vertex 4;property double x;property double y;property double z"
POINTS = [("3d", point) for point in ((0, 0, 0), (1, 0, 0), (1, 1, 0), (0, 1, 0))]
INDICES = "property list uchar int vertex_indices"
ENCODINGS = ["ascii", "binary_little_endian", "binary_big_endian"]


@pytest.mark.parametrize("encoding", ENCODINGS)
def test_a_ply_of_mixed_faces_with_their_own_colours(tmp_path, encoding):
    colours = "property float red;property float green;property float blue"
    declarations = (
        f"comment é;{XYZ};element face 2;{INDICES};{colours};element edge 0;property int a"
    )
    faces = [("B3i3f", (3, 0, 1, 2, 1, 0, 0)), ("B4i3f", (4, 3, 2, 1, 0, 0, 0, 1))]
    (path := tmp_path / "a.ply").write_bytes(ply(encoding, declarations, POINTS + faces))
    mesh = read_ply(path)
    assert trimesh.triangles.cross(mesh.corners)[:, 2].tolist() == [1, -1, -1]
    assert mesh.colours[:, 0].tolist() == [RED, BLUE, BLUE]
    path.write_bytes(path.read_bytes()[:-5])
    with pytest.raises(ValueError, match=r"a.ply .*cut short within its 2 'face' rows"):
        read_ply(path)


@pytest.mark.parametrize("encoding", ENCODINGS)
def test_meshlabs_textured_ply(tmp_path, encoding):
    names = "comment TextureFile one.png;comment TextureFile two 2.png"
    texturing = "property list uchar float texcoord;property int texnumber"
    faces = [("B3iB6fi", (3, 0, 1, 2, 6, 0, 0, 1, 0, 1, 0.75, number)) for number in (1, 0)]
    path = tmp_path / "a.ply"
    path.write_bytes(
        ply(encoding, f"{names};{XYZ};element face 2;{INDICES};{texturing}", POINTS + faces)
    )
    for name, colour in (("one.png", RED), ("two 2.png", BLUE)):
        (tmp_path / name).write_bytes(encoded([[colour]]))
    mesh = read_ply(path)
    assert [mesh.textures[each][0, 0].tolist() for each in mesh.texture_ids] == [BLUE, RED]
    assert mesh.uvs[0].tolist() == [[0, 1], [1, 1], [1, 0.25]]


@pytest.mark.parametrize(
    ("declarations", "rows", "message"),
    [
        (XYZ, [], "point cloud, with 4 points"),
        (f"{XYZ};element face 0;{INDICES}", [], "point cloud"),
        (f"{XYZ};element face 20000000;{INDICES}", [], "the most is 10,000,000"),
        (f"{XYZ};element face 1;{INDICES}", [("", (3, 0, 1, 4))], "not among its 4"),
        (f"{XYZ};element face 1;{INDICES}", [("", (3, 0, 1, 2))] * 2, "more than its header"),
        (f"{XYZ};element face 1;{INDICES}", [("", (3, 0, "x", 2))], "not a number"),
        (f"{XYZ};element tristrips 1;{INDICES}", [], "tristrips"),
        (f"{XYZ};property half w", [], "line 7 .*half"),
    ],
)
def test_a_ply_is_refused_by_its_cause(tmp_path, declarations, rows, message):
    (tmp_path / "a.ply").write_bytes(ply("ascii", declarations, POINTS + rows))
    with pytest.raises(ValueError, match=f"a.ply .*{message}"):
        read_ply(tmp_path / "a.ply")
