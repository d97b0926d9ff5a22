"""Numba's cache of machine code, in a folder of our choosing, which need not be writable."""

import contextlib
import functools
import hashlib
import re
from pathlib import Path
from typing import Any

from numba.core import caching

from socialnav_env.runtime.disk_cache import cache_folder, warn_unwritable

_PACKAGE = Path(__file__).parents[1]


@functools.cache
def source_digest(module: str) -> str:
    """A hash of a module of this package and of all that it imports from the package."""
    path = _PACKAGE.joinpath(*module.split(".")[1:]).with_suffix(".py")
    source = path.read_bytes() if path.is_file() else b""
    imports = re.findall(rb"^from (socialnav_env\S+) import", source, re.MULTILINE)
    inherited = "".join(source_digest(name.decode()) for name in imports)
    return hashlib.sha256(source + inherited.encode()).hexdigest()[:16]


class _Locator(caching.UserProvidedCacheLocator):
    @classmethod
    def from_function(cls, function: Any, file: str) -> Any:
        locator = cls(function, file)
        # Numba notices edits to the function's own file only, so the folder's name covers the rest.
        locator._cache_path = str(cache_folder() / "kernels" / source_digest(function.__module__))
        return locator


class _Store(caching.CompileResultCacheImpl):
    _locator_classes = (_Locator,)


class KernelCache(caching.FunctionCache):
    _impl_class = _Store

    def load_overload(self, *arguments: Any) -> Any:
        try:
            return super().load_overload(*arguments)
        except Exception:  # unpickling a damaged file can raise anything
            with contextlib.suppress(OSError):
                self.flush()  # empties the index, which saving would read again
            return None

    def save_overload(self, *arguments: Any) -> None:
        try:
            super().save_overload(*arguments)
        except OSError as error:
            warn_unwritable(error)
        except Exception:  # the index is damaged, and `load_overload` could not replace it
            warn_unwritable(OSError(None, "a damaged file cannot be replaced"))
