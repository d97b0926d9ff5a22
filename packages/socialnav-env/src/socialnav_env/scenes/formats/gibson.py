"""Gibson's labels, from 3DSceneGraph: `Name.scn` names the objects of `Name_semantic.ply`."""

import json
from pathlib import Path

from socialnav_env.scenes.formats.files import require_content


def read_scn(path: Path) -> list[tuple[int, str]]:
    """Each object's instance and label."""
    data = require_content(path).read_bytes()
    try:
        objects = json.loads(data)["objects"]
        return [(int(each["id"]), str(each["class_"])) for each in objects if each]
    except (ValueError, KeyError, TypeError, OverflowError) as error:
        raise ValueError(
            f"{path} is not a Gibson .scn file of 'objects' with an 'id' and a 'class_': {error!r}"
        ) from error
