"""Small scene files, written without the package's own writers, and first views of them."""

import base64
import io
import json

import gymnasium as gym
import numpy as np
import trimesh
from PIL import Image

RED, GREEN, BLUE, WHITE = [255, 0, 0], [0, 255, 0], [0, 0, 255], [255, 255, 255]
HALVES = np.uint8([[RED] * 8 + [GREEN] * 8] * 16)
# Two metres square, facing the camera of `first_view` from two metres away.
PANEL = np.array([(-1, 0, 0), (1, 0, 0), (1, 2, 0), (-1, 2, 0)], float)[[(0, 1, 2), (0, 2, 3)], :]
PANEL_UVS = (PANEL[..., :2] * (1, -1) + (1, 2)) / 2


def box(low, high):
    return np.array(trimesh.creation.box(bounds=(low, high)).triangles)


def room(width=6, depth=6, height=2.5):
    """Its triangles face inwards."""
    return box((-width / 2, 0, -depth / 2), (width / 2, height, depth / 2))[:, ::-1]


def z_up(points):
    return points[..., [0, 2, 1]] * (1, -1, 1)


def encoded(pixels, kind="PNG"):
    Image.fromarray(np.uint8(pixels)).save(file := io.BytesIO(), kind, lossless=True)
    return file.getvalue()


def data_uri(data):
    return "data:application/octet-stream;base64," + base64.b64encode(data).decode()


class Gltf:
    """`root` is its JSON. Each `add_` method returns an index."""

    def __init__(self, *shapes):
        self.root, self.data = {"asset": {"version": "2.0"}, "scenes": [{"nodes": []}]}, b""
        for shape in shapes:
            self.add_shape(shape)

    def add(self, kind, **entry):
        self.root.setdefault(kind, []).append(entry)
        return len(self.root[kind]) - 1

    def add_view(self, data, **entry):
        start, self.data = len(self.data), self.data + data + bytes(-len(data) % 4)
        return self.add("bufferViews", buffer=0, byteOffset=start, byteLength=len(data), **entry)

    def add_array(self, values, kind="f4", **entry):
        values = np.array(values).astype(kind)
        values = values.reshape(-1, values.shape[-1] if values.ndim > 1 else 1)
        width = values.shape[1]
        return self.add(
            "accessors",
            bufferView=self.add_view(values.tobytes()),
            componentType={"i1": 5120, "u1": 5121, "i2": 5122, "u2": 5123, "f4": 5126}[kind],
            count=len(values),
            type={1: "SCALAR", 16: "MAT4"}.get(width, f"VEC{width}"),
            **entry,
        )

    def add_texture(self, pixels, **sampler):
        image = self.add("images", uri=data_uri(encoded(pixels)))
        return self.add("textures", source=image, sampler=self.add("samplers", **sampler))

    def add_shape(self, points, attributes=None, node=None, **primitive):
        attributes = {"POSITION": self.add_array(points)} | (attributes or {})
        mesh = self.add("meshes", primitives=[{"attributes": attributes, **primitive}])
        self.root["scenes"][0]["nodes"].append(index := self.add("nodes", mesh=mesh, **node or {}))
        return index

    def save(self, path):
        path.parent.mkdir(parents=True, exist_ok=True)
        buffer = {"byteLength": len(self.data), "uri": data_uri(self.data)}
        buffers = [buffer, *self.root.get("buffers", ())]
        path.write_text(json.dumps(self.root | {"buffers": buffers}))
        return path


def write_obj(path, triangles):
    lines = [f"v {x} {y} {z}" for x, y, z in triangles.reshape(-1, 3)]
    lines += [f"f {i} {i + 1} {i + 2}" for i in range(1, len(lines), 3)]
    path.write_text("\n".join(lines) + "\n")
    return path


def write_labelled(path, parts, mesh_frame=z_up, label_frame=z_up):
    """Gibson's layout, from Y-up triangles by label. Instances count from 1."""
    triangles = np.concatenate([*parts.values()])
    Gltf(mesh_frame(triangles)).save(path)
    labels = trimesh.Trimesh(**trimesh.triangles.to_kwargs(label_frame(triangles)), process=False)
    counts = [len(part) for part in parts.values()]
    labels.face_attributes["object_id"] = np.arange(1, len(parts) + 1, dtype="i4").repeat(counts)
    labels.export(path.with_name(f"{path.stem}_semantic.ply"))
    objects = [{"id": id_, "class_": name} for id_, name in enumerate(parts, 1)]
    path.with_suffix(".scn").write_text(json.dumps({"objects": objects}))
    return path


def write_map(path, greys, image="map.pgm", **changes):
    """`greys` has its top row first. A change of None leaves the key out."""
    Image.fromarray(greys).save(path.with_name(image))
    fields = {"image": image, "resolution": 0.05, "origin": [0, 0, 0], "negate": 0}
    fields |= {"occupied_thresh": 0.65, "free_thresh": 0.25} | changes
    path.write_text("".join(f"{k}: {v}\n" for k, v in fields.items() if v is not None))
    return path


def episode(scene, start=(0, 0, 2), goal=(0, 0, -2.5), **changes):
    """It faces -Z."""
    pose = {"start_position": list(start), "start_rotation": [0, 0, 0, 1]}
    return {"scene_id": scene.name, **pose, "goals": [{"position": list(goal)}]} | changes


def write_episodes(path, episodes, **tables):
    path.write_text(json.dumps({"episodes": episodes, **tables}))
    return path


def first_view(scene, start=(0, 0, 2), goal=(0, 0, -2.5), **arguments):
    """The observation, 32 pixels square and with depth in metres, and `info`."""
    episodes = write_episodes(scene.with_name("view.json"), [episode(scene, start, goal)])
    camera = {"sensors": ("rgb", "depth"), "resolution": 32, "min_depth": 0, "max_depth": 10}
    env = gym.make("PointNav-v0", scenes=scene, episodes=episodes, **camera | arguments)
    seen, info = env.reset(options={"episode": 0})
    if "depth" in seen:
        seen["depth"] = 10 * seen["depth"][..., 0]
    return seen, info
