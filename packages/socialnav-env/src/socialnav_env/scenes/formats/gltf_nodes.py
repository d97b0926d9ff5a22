"""Where a glTF file's default scene puts each mesh."""

from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray
from scipy.spatial.transform import Rotation

from socialnav_env.scenes.formats.gltf_document import Document, Entry, extension


class Placement(NamedTuple):
    """A node that shows a mesh."""

    mesh: int
    transforms: NDArray  # (copies, 4, 4)
    weights: tuple[float, ...]  # of its morph targets
    joints: NDArray | None  # (joints, 4, 4), from the mesh's frame to the world's, if it is skinned


def place_meshes(document: Document) -> list[Placement]:
    nodes = document.root.get("nodes", [])
    children = [child for node in nodes for child in node.get("children", ())]
    if len(set(children)) < len(children):
        raise ValueError("a node has two parents")
    roots = sorted(set(range(len(nodes))) - set(children))
    world: dict[int, NDArray] = {}
    pending = [(index, np.eye(4)) for index in roots]
    while pending:
        index, parent = pending.pop()
        node = document.get("nodes", index)
        world[index] = parent @ _local_transform(node)
        pending += [(child, world[index]) for child in node.get("children", ())]
    if len(world) < len(nodes):
        raise ValueError("its nodes form a cycle")

    if document.root.get("scenes"):
        roots = document.get("scenes", document.root.get("scene", 0)).get("nodes", [])
    placements, shown, seen = [], roots[::-1], set()
    while shown:
        node = document.get("nodes", index := shown.pop())
        if index not in seen and extension(node, "KHR_node_visibility").get("visible", True):
            seen.add(index)
            shown += node.get("children", [])[::-1]
            if "mesh" in node:
                placements.append(_place(document, index, world))
    return placements


def _place(document: Document, index: int, world: dict[int, NDArray]) -> Placement:
    node = document.get("nodes", index)
    weights = tuple(node.get("weights") or document.get("meshes", node["mesh"]).get("weights", ()))
    if "skin" in node:  # its joints alone place it
        skin = document.get("skins", node["skin"])
        joints = np.array([world[joint] for joint in skin["joints"]])
        if "inverseBindMatrices" in skin:
            unbind = document.array(skin["inverseBindMatrices"]).reshape(-1, 4, 4).swapaxes(1, 2)
            joints = joints @ unbind[: len(joints)]
        return Placement(node["mesh"], np.eye(4)[None], weights, joints)
    copies = np.eye(4)[None]
    if attributes := extension(node, "EXT_mesh_gpu_instancing").get("attributes"):
        given = {name.lower(): document.array(each) for name, each in attributes.items()}
        copies = _compose(given, len(next(iter(given.values()))))
    return Placement(node["mesh"], world[index] @ copies, weights, None)


def _local_transform(node: Entry) -> NDArray:
    if "matrix" in node:
        return np.array(node["matrix"], float).reshape(4, 4).T
    return _compose(node, 1)[0]


def _compose(parts: Entry, count: int) -> NDArray:
    """(count, 4, 4) matrices that scale, rotate and then translate."""
    matrices = np.tile(np.eye(4), (count, 1, 1))
    if "rotation" in parts:
        matrices[:, :3, :3] = Rotation.from_quat(np.array(parts["rotation"], float)).as_matrix()
    if "scale" in parts:
        matrices[:, :3, :3] *= np.reshape(parts["scale"], (count, 1, 3))
    if "translation" in parts:
        matrices[:, :3, 3] = np.reshape(parts["translation"], (count, 3))
    return matrices
