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
_IMPORT = re.compile(r"^from (socialnav_env\S+) import (\([^)]*\)|.*)", re.MULTILINE)


@functools.cache
def _read_module(module: str) -> tuple[bytes, list[str]]:
    """A module's source, and the names that it imports from this package, which may be modules."""
    path = _PACKAGE.joinpath(*module.split(".")[1:])
    path = path / "__init__.py" if path.is_dir() else path.with_suffix(".py")
    if not module.startswith(f"{_PACKAGE.name}.") or not path.is_file():
        return b"", []
    source, imports = path.read_bytes(), []
    for parent, names in _IMPORT.findall(source.decode()):
        imports.append(parent)
        if _PACKAGE.joinpath(*parent.split(".")[1:]).is_dir():
            imports += [f"{parent}.{name}" for name in re.findall(r"\w+", names)]
    return source, imports


def modules_behind(module: str) -> list[str]:
    """A module of this package, and all that it imports from the package at any depth."""
    found = [module]
    for name in found:
        found += [each for each in dict.fromkeys(_read_module(name)[1]) if each not in found]
    return found


@functools.cache
def source_digest(module: str) -> str:
    """A hash of the source of `modules_behind(module)`."""
    sources = (_read_module(name)[0] for name in modules_behind(module))
    return hashlib.sha256(b"".join(sources)).hexdigest()[:16]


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

    def is_empty(self) -> bool:
        """Whether the function has no machine code here, for any types or processor."""
        return not Path(self._cache_file._index_path).exists()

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
