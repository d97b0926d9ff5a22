"""A simulator's lasting state as the bytes of an `.npz` file."""

import io
import json
import zipfile

import numpy as np

from socialnav_env.sim.settings import PLACE_SETTINGS
from socialnav_env.sim.simulator import Simulator
from socialnav_env.sim.state import LASTING, with_room_for

FORMAT_VERSION = 1


def _identity(simulator: Simulator) -> dict:
    settings = {k: v for k, v in simulator.settings.as_dict().items() if k not in PLACE_SETTINGS}
    sizes = {"num_envs": len(simulator.all_envs), "num_episodes": len(simulator.dataset)}
    return json.loads(json.dumps({"format_version": FORMAT_VERSION, **sizes, **settings}))


def save(simulator: Simulator) -> bytes:
    arrays = {name: getattr(simulator.state, name) for name in LASTING}
    arrays |= simulator.schedule.as_arrays() | {"identity": json.dumps(_identity(simulator))}
    file = io.BytesIO()
    np.savez_compressed(file, **arrays)
    return file.getvalue()


def load(simulator: Simulator, data: bytes) -> None:
    try:
        arrays = dict(np.load(io.BytesIO(data)))
        identity = json.loads(arrays["identity"].item())
    except (ValueError, KeyError, EOFError, TypeError, zipfile.BadZipFile) as error:
        raise ValueError(f"these bytes are not a state from save_state(): {error}") from error
    for name, value in _identity(simulator).items():
        if identity.get(name) != value:
            raise ValueError(
                f"the state was saved with {name}={identity.get(name)!r}, not {value!r}"
            )
    arrays["robots"]["slot"] = simulator.make_resident(arrays["robots"]["episode"])
    simulator.schedule.restore(arrays)
    simulator.state = with_room_for(simulator.state, arrays["target_routes"].shape[1])
    for name in LASTING:
        getattr(simulator.state, name)[tuple(map(slice, arrays[name].shape))] = arrays[name]
