"""What stored code calls as it is unpickled. Databases hold these names, so they must stay."""

import functools
import linecache
import marshal
from types import CodeType
from typing import Any

# By file name. Lines that belong to no stored code are blank.
_sources: dict[str, list[str]] = {}


def restore_cached(function: Any, parameters: dict[str, Any]) -> Any:
    """Put a function back under `functools.lru_cache`."""
    return functools.lru_cache(**parameters)(function)


def restore_code(marshaled: bytes, source: list[str]) -> CodeType:
    """Load code, and have tracebacks quote it as it was stored, whatever its file now holds."""
    code: CodeType = marshal.loads(marshaled)
    lines = _sources.setdefault(code.co_filename, [])
    linecache.cache[code.co_filename] = (0, None, lines, code.co_filename)
    first = code.co_firstlineno - 1
    lines += ["\n"] * (first - len(lines))
    lines[first : first + len(source)] = source
    return code
