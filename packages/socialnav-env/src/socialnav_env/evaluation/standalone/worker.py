"""The script that an agent's own Python runs. It reads requests from its standard input."""

import os
import signal
import sys
from pathlib import Path
from types import ModuleType

if __name__ == "__main__":
    if sys.version_info < (3, 8):  # noqa: UP036
        sys.exit("socialnav needs an agent's Python to be 3.8 or later")
    # The pipes leave the standard streams, so that nothing that the agent prints can reach them.
    requests, replies = os.fdopen(os.dup(0), "rb"), os.fdopen(os.dup(1), "wb")
    os.dup2(os.open(os.devnull, os.O_RDONLY), 0)
    os.dup2(2, 1)
    sys.stdout = sys.stderr
    signal.signal(signal.SIGINT, signal.SIG_IGN)  # the evaluation ends this process
    here = Path(__file__).resolve().parent
    sys.path[:] = [*(each for each in sys.path if Path(each).resolve() != here), ""]

    # The package's own `__init__` files would import what this Python lacks.
    for name in ("socialnav_env", "socialnav_env.evaluation", "socialnav_env.runtime"):
        sys.modules[name] = package = ModuleType(name)
        package.__path__ = [str(here.parents[2].joinpath(*name.split(".")))]
    from socialnav_env.evaluation.standalone.server import serve

    for name in [each for each in sys.modules if each.partition(".")[0] == "socialnav_env"]:
        del sys.modules[name]  # so that an agent which has the real package can import it
    serve(requests, replies)
