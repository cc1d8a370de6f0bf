"""Compiling with Numba, and keeping the machine code for later processes.

Numba's own cache watches only the file that defines a function, so it would run old code after a
change to anything that the function calls. Here an entry is named by all that went into it.
"""

import hashlib
import inspect
import logging
import pickle
import sys
from collections.abc import Callable, Iterator
from contextlib import suppress
from functools import cache
from pathlib import Path
from types import CodeType
from typing import Any

import llvmlite
import numba
import numpy as np
from numba.core.caching import NullCache
from numba.core.compiler import CompileResult
from numba.core.serialize import dumps

from spkframe.base.errors import SpkframeError
from spkframe.base.files import cache_folder, delete_unused, replacing

_VERSIONED = {"numba", "llvmlite", "numpy", *sys.stdlib_module_names}
"""Packages whose version stands for their source."""
_SETTINGS = ("BOUNDSCHECK", "DEBUGINFO_DEFAULT", "LOOP_VECTORIZE", "OPT", "SLP_VECTORIZE")
_HERE = Path(__file__).parent
_CHECKSUM_BYTES = hashlib.sha256().digest_size


def compiled(function: Callable) -> Any:
    """`function` in machine code that releases the GIL, made once for each processor."""
    dispatcher = numba.njit(nogil=True, error_model="numpy")(function)
    dispatcher._cache = _MachineCode(function)
    return dispatcher


class _MachineCode(NullCache):
    """One function's compiled versions, a file each. Failing to keep one only costs time."""

    def __init__(self, function: Callable) -> None:
        self.function = function
        # Read now, as the files may be edited or upgraded before the first call.
        _source_digest(function)
        # Operators on lanes are used without being named, so no walk would find their source.
        self.common = [_file_digest(_HERE / name) for name in ("compilation.py", "lanes.py")]

    def load_overload(self, signature: Any, context: Any) -> CompileResult | None:
        context.refresh()
        name = self._file_name(signature, context.codegen())
        for folder in _folders():
            with suppress(OSError):
                entry = (folder / name).read_bytes()
                checksum, code = entry[:_CHECKSUM_BYTES], entry[_CHECKSUM_BYTES:]
                if hashlib.sha256(code).digest() == checksum:
                    with suppress(OSError):
                        (folder / name).touch()
                    return CompileResult._rebuild(context, *pickle.loads(code))
        _announce_compiling()
        return None

    def save_overload(self, signature: Any, result: CompileResult) -> None:
        if result.library.has_dynamic_globals:  # addresses that hold in this process only
            return
        code = dumps(result._reduce())
        name = self._file_name(signature, result.codegen)
        for folder in _folders():
            with suppress(OSError):
                folder.mkdir(parents=True, exist_ok=True)
                with replacing(folder / name, durable=False) as draft:
                    draft.write_bytes(hashlib.sha256(code).digest() + code)
                delete_unused(folder)
                return
        _announce_no_folder()

    def _file_name(self, signature: Any, codegen: Any) -> str:
        versions = sys.version, numba.__version__, llvmlite.__version__, np.__version__
        settings = [getattr(numba.config, name) for name in _SETTINGS]
        sources = [*self.common, *_ingredients(self.function, set())]
        key = repr((versions, settings, codegen.magic_tuple(), signature, sources))
        return f"{self.function.__name__.strip('<>')}-{hashlib.sha256(key.encode()).hexdigest()}"


def _folders() -> Iterator[Path]:
    """Where machine code may lie, best first. One that cannot be written is still read."""
    if numba.config.CACHE_DIR:
        yield Path(numba.config.CACHE_DIR, "spkframe")
    else:
        yield _HERE / "__pycache__" / "compiled"
    with suppress(SpkframeError):
        yield cache_folder("compiled")


def _ingredients(value: Any, seen: set, names: tuple[str, ...] = ()) -> Iterator[str]:
    """The source of each function that `value` can reach, and each constant that they read.

    `names` are those that the code referring to `value` uses: of a module, only they matter.
    """
    if inspect.ismodule(value):
        if value.__name__.partition(".")[0] not in _VERSIONED and (value, names) not in seen:
            seen.add((value, names))
            for name in names:
                yield from _ingredients(vars(value).get(name), seen, names)
    elif isinstance(value, tuple):
        for item in value:
            yield from _ingredients(item, seen, names)
    elif isinstance(value, np.ndarray):
        yield f"{value.dtype}{value.shape}{hashlib.sha256(value.tobytes()).hexdigest()}"
    elif isinstance(value, int | float | complex | str | bytes | np.generic):
        yield repr(value)
    elif inspect.isfunction(function := inspect.unwrap(value)) and function not in seen:
        seen.add(function)
        if function.__module__.partition(".")[0] in _VERSIONED:
            return
        code, names = function.__code__, tuple(_names_in(function.__code__))
        yield f"{function.__module__}.{function.__qualname__}:{code.co_firstlineno}"
        yield _source_digest(function)
        enclosed = [cell.cell_contents for cell in function.__closure__ or ()]
        named = map(function.__globals__.get, names)
        yield from _ingredients((*named, *enclosed, function.__defaults__), seen, names)


def _names_in(code: CodeType) -> Iterator[str]:
    yield from code.co_names
    for inner in filter(inspect.iscode, code.co_consts):
        yield from _names_in(inner)


def _source_digest(function: Callable) -> str:
    """Of the whole file, which also holds any overloads; or of the code, if typed at a prompt."""
    code = function.__code__
    if Path(code.co_filename).is_file():
        return _file_digest(Path(code.co_filename))
    return repr((code.co_code, code.co_consts, code.co_names))


@cache
def _file_digest(path: Path) -> str:
    return hashlib.sha256(path.read_bytes()).hexdigest()


@cache
def _announce_compiling() -> None:
    logging.getLogger("spkframe").warning("Compiling for this processor, this time only.")


@cache
def _announce_no_folder() -> None:
    logging.getLogger("spkframe").warning(
        "The compiled code cannot be kept after all; set SPKFRAME_CACHE to a writable folder."
    )
