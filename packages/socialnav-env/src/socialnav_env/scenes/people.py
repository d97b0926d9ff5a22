"""The people's meshes: a set of appearances, each posed through one walk cycle."""

from functools import cache

import numpy as np
from numpy.typing import NDArray

from socialnav_env.scenes import shapes
from socialnav_env.scenes.categories import PERSON
from socialnav_env.scenes.mesh import Mesh
from socialnav_env.scenes.shapes import Material, Shape, X, Y, Z, ball, join, lathe, moved, turned
from socialnav_env.scenes.textures import FACES

LOOKS = 16
FRAMES = 12
STRIDE_M = 1.2  # the ground covered by one cycle, which is two steps

_SKINS = (0xF6D3B8, 0xC68E65, 0xEBBD9A, 0x8A5A3C, 0xDDAA80, 0x66422E, 0xF2C9B0)
_HAIRS = (0x4A3222, 0x1E1A19, 0xC9A15E, 0x241C18, 0x8C4524, 0x2B2320, 0xB4B0AA)
_TOPS = (
    0xC8473C, 0xF0C24B, 0x3F74B5, 0xF2F0EA, 0x3E8E6B, 0xE58BA0, 0x34405E, 0xE5843C,
    0x8FB8DC, 0x7D54A0, 0x6B7648, 0x2FA3A8, 0x8C2F42, 0xD9C7A3, 0x4A4C52, 0x5667C9,
)  # fmt: skip
_BOTTOMS = (0x3A5278, 0x2B2D33, 0xB59F78, 0x5F7FA6, 0x55483E)
_SHOES = (0x26221F, 0xECECE8, 0x6A4328)

# A body is modelled 1.75 m tall, facing +Z, then scaled and turned. Heights of its joints:
_MODEL_HEIGHT, _SHOULDER, _ELBOW, _HIP, _KNEE = 1.75, 1.4, 1.13, 0.92, 0.5
# Each limb is an upper bone and a lower one, and bone 0 is the trunk with the head.
_LIMB_JOINTS = ((_HIP, _KNEE), (_HIP, _KNEE), (_SHOULDER, _ELBOW), (_SHOULDER, _ELBOW))


def person_mesh(look: int, frame: int) -> Mesh:
    """A person with their feet at the origin, facing −Z. Frame 0 also serves for standing."""
    return _walk_cycle(look)[frame]


@cache
def _walk_cycle(look: int) -> tuple[Mesh, ...]:
    body = _body(look)
    height = (1.69, 1.56)[look % 2] + 0.014 * (look * 3 // 2 % 8)
    meshes = []
    for frame in range(FRAMES):
        shape = _posed(body, 2 * np.pi * frame / FRAMES)
        shape[Y] -= shape[Y].min()
        shape[shapes.POSITION] *= height / _MODEL_HEIGHT
        side, up, front = shape[shapes.NORMAL]
        shape[shapes.COLOUR] *= 0.82 + 0.18 * up + 0.09 * side + 0.14 * np.abs(front)
        count = shape.shape[1] // 3
        meshes.append(
            shapes.to_mesh(turned(shape, Y, np.pi), np.full(count, PERSON), np.zeros(count))
        )
    return tuple(meshes)


def _posed(body: Shape, phase: float) -> Shape:
    """Bends the lower bones about their joints, then swings whole limbs. Positive is backwards."""
    swing, passing = np.sin(phase), np.cos(phase)
    # A knee bends while its leg comes forward, but not in frame 0.
    lift = 0.55 * min(1, 3 * abs(np.sin(phase / 2)))
    swings = (0.33 * swing, -0.33 * swing, -0.22 * swing + 0.1, 0.22 * swing + 0.1)
    bends = (
        lift * max(0, 0.5 * swing - passing),
        lift * max(0, passing - 0.5 * swing),
        -0.2 - 0.05 * swing,
        -0.2 + 0.05 * swing,
    )
    bone = body[shapes.PART].astype(int)
    rotations = np.zeros((2, 2, 9))  # (lower joint or upper, height or angle, bone)
    for limb, (upper, lower) in enumerate(_LIMB_JOINTS):
        rotations[0, :, 2 * limb + 2] = lower, bends[limb]
        rotations[1, :, 2 * limb + 1 : 2 * limb + 3] = [[upper], [swings[limb]]]
    for heights, angles in rotations:
        body = _pivoted(body, heights[bone], angles[bone])
    return body


def _pivoted(shape: Shape, height: NDArray, angle_rad: NDArray) -> Shape:
    shape = turned(shape, X, angle_rad)
    shape[Y] += height * (1 - np.cos(angle_rad))
    shape[Z] -= height * np.sin(angle_rad)
    return shape


def _body(look: int) -> Shape:
    """A standing body whose PART channel holds each corner's bone."""
    slight = look % 2 == 1
    girth = (0.94, 1.0, 1.1)[look % 3]
    skin = Material(_SKINS[look % len(_SKINS)])
    top = Material(_TOPS[look], ("weave", "stripes", "weave", "weave", "plaid")[look % 5], 0.3)
    bottom = Material(_BOTTOMS[look % len(_BOTTOMS)], "weave", 0.3)
    skirt = look % 4 == 1
    hips, waist, chest = (0.165, 0.13, 0.155) if slight else (0.16, 0.155, 0.178)
    oval = (girth**0.5, 0.7 * girth)

    trunk = [(hips + 0.006, 0.95), (waist, 1.1), (chest, 1.29), (chest, 1.4), (0.8 * chest, 1.45)]
    trunk.append((0.045, 1.495))
    seat = [(0, 0.6), (0.235, 0.56), (0.2, 0.8)] if skirt else [(0, 0.8), (hips, 0.86)]
    bones = [
        [
            lathe(trunk, top, 8, stretch=oval, squareness=0.3),
            lathe([*seat, (hips, 0.97)], bottom, 8, stretch=(oval[0], oval[1] + 0.2 * skirt)),
            *_head(look, skin, slight),
        ]
    ]
    for x in (-0.082, 0.082):
        leg = skin if skirt else bottom
        calf = 0.05 if skirt else 0.062
        thigh = [(calf, _KNEE - 0.03), (0.07 if skirt else 0.088 * girth, _HIP - 0.02)]
        shin = [(0.72 * calf, 0.06), (calf, 0.36), (calf, _KNEE + 0.03)]
        shoe = [(0, 0), (1, 0), (0.92, 0.05), (0, 0.1)]
        shoes = Material(_SHOES[look % len(_SHOES)])
        bones.append([lathe(thigh, leg, 6, (x, 0, 0))])
        bones.append(
            [lathe(shin, leg, 6, (x, 0, 0)), lathe(shoe, shoes, 6, (x, 0, 0.045), (0.05, 0.14))]
        )
    for side in (-1, 1):
        at = (side * (chest * oval[0] + 0.022), 0, 0)
        sleeve = [(0.043, _ELBOW - 0.02), (0.05, 1.35), (0.04, 1.41), (0, 1.45)]
        upper_arm = lathe(sleeve, top, 6, at)
        upper_arm[X] -= side * 0.55 * np.maximum(upper_arm[Y] - 1.35, 0)  # slopes into the trunk
        forearm = [(0.027, 0.89), (0.037, _ELBOW + 0.02)]
        hand = ball((at[0], 0.845, 0), (0.024, 0.075, 0.042), skin, 6)
        bones.append([upper_arm])
        bones.append([lathe(forearm, top if look % 3 else skin, 6, at), hand])
    joined = [join(parts) for parts in bones]
    for number, bone in enumerate(joined):
        bone[shapes.PART] = number
    return join(joined)


def _head(look: int, skin: Material, slight: bool) -> list[Shape]:
    face = skin._replace(texture=FACES[(1, 1, 2)[look % 3] if slight else (0, 3, 2)[look % 3]])
    hair = Material(_HAIRS[look % len(_HAIRS)], "weave", 0.15)
    skull = [(0, 1.5), (0.055, 1.52), (0.082, 1.59), (0.086, 1.67), (0, 1.735)]
    crown = [(0.06, -0.012), (0.097, -0.005), (0.096, 0.045), (0.06, 0.092), (0, 0.105)]
    cap = lathe(crown, hair, 10, stretch=(0.98, 1.1))
    parts = [
        lathe([(0.048, 1.46), (0.044, 1.55)], skin._replace(texture="weave", repeat_m=0.1), 6),
        lathe(skull, face, 10, (0, 0, 0.012), (1, 1.12)),
        moved(turned(cap, X, -0.55), y=1.645, z=0.005),
    ]
    if slight and look % 8 == 3:
        parts.append(ball((0, 1.68, -0.12), (0.05, 0.05, 0.05), hair, 6))
    elif slight:
        length = 1.4 if look % 4 == 1 else 1.52
        fall = [(0, length), (0.1, length), (0.1, 1.68)]
        parts.append(lathe(fall, hair, 8, (0, 0, -0.035), (1.04, 0.85)))
    return parts
