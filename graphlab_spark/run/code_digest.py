"""A hash of a job's code, so that state which other code saved is never resumed.

Pickle names a function or a class and leaves out its body. Here, the user's functions and classes
stand for their bytecode and for all that it refers to. An installed library stands for its version.
"""

import dis
import hashlib
import sys
import sysconfig
from collections.abc import Iterator
from contextlib import suppress
from functools import cache, cached_property
from pathlib import Path
from types import CodeType, FunctionType, ModuleType
from typing import Any

from joblib.hashing import NumpyHasher

_OURS = Path(__file__).parents[1]
# What Python keeps on a class for its own use.
_BOOKKEEPING = {"_abc_impl", "__dict__", "__weakref__", "__slotnames__", "__doc__"}
_BOOKKEEPING |= {"__annotations__", "__dataclass_fields__", "__firstlineno__", "__orig_bases__"}


def digest(value: object, *methods: object) -> str:
    """Hash a value with its code. The packages of `methods` are read even if they are installed."""
    return _CodeHasher({_package(type(method).__module__) for method in methods}).hash(value)


@cache
def of_this_package() -> str:
    """A checkout changes without a new version number."""
    sources = (path.read_bytes() for path in sorted(_OURS.rglob("*.py")))
    return hashlib.sha256(b"".join(sources)).hexdigest()


class _CodeHasher(NumpyHasher):
    def __init__(self, packages: set[str]) -> None:
        super().__init__()
        self._packages = packages
        self._seen: dict[int, Any] = {}

    def save(self, value: Any) -> None:
        try:
            super().save(self._described(value))
        except Exception:  # A lock or a session has no value to compare.
            super().save(type(value).__qualname__)

    def _described(self, value: Any) -> Any:
        if isinstance(value, CodeType):
            return ["code", value.co_code, value.co_consts, value.co_names]
        if isinstance(value, ModuleType):
            return ["module", value.__name__, self._version(value.__name__)]
        if isinstance(value, property):
            return ["property", value.fget]
        if isinstance(value, cached_property):
            return ["property", value.func]
        if isinstance(value, frozenset):
            return set(value)  # joblib sorts a set.
        if not isinstance(value, FunctionType | type):
            # Numba's kernels, static methods and cached functions all wrap a plain function.
            return ["wrapper", value.__wrapped__] if hasattr(value, "__wrapped__") else value
        module = _module_of(value)
        name: list[Any] = [module, value.__qualname__, self._version(module)]
        if id(value) in self._seen:
            return name
        if isinstance(value, type) and self._is_users(module):
            self._seen[id(value)] = value
            members = {k: v for k, v in vars(value).items() if k not in _BOOKKEEPING}
            return [*name, list(value.__bases__), members]
        if isinstance(value, FunctionType):
            self._seen[id(value)] = value
            # A library's decorator holds the user's function in its closure.
            name.append(list(_closure(value)))
            if self._is_users(module):
                defaults = [value.__defaults__, value.__kwdefaults__]
                return [*name, value.__code__, defaults, self._referred_to(value)]
        return name

    def _referred_to(self, function: FunctionType) -> dict[str, Any]:
        """The globals that a function names, and what it names in the user's other modules."""
        names = {name for code in _bodies(function.__code__) for name in code.co_names}
        found = {name: function.__globals__[name] for name in names & function.__globals__.keys()}
        pending = [*found.values(), *_closure(function), *_imported(function)]
        visited = set()
        while pending:
            module = pending.pop()
            if isinstance(module, ModuleType) and module not in visited:
                visited.add(module)
                for name in names & vars(module).keys() if self._is_users(module.__name__) else ():
                    found[f"{module.__name__}.{name}"] = vars(module)[name]
                    pending.append(vars(module)[name])
        return found

    def _is_users(self, module: str) -> bool:
        package = _package(module)
        if package == _OURS.name or package in sys.stdlib_module_names:
            return False
        file = getattr(sys.modules.get(package), "__file__", None) or ""
        installed = file.startswith(sysconfig.get_path("purelib")) or "-packages/" in file
        return package in self._packages or not installed

    def _version(self, module: str) -> str:
        package = sys.modules.get(_package(module))
        return str(vars(package).get("__version__", "")) if package else ""


def _package(module: str) -> str:
    return module.partition(".")[0]


def _module_of(value: Any) -> str:
    """Where the code is. `functools.wraps` gives a wrapper the module of what it wraps."""
    return str(getattr(value, "__globals__", {}).get("__name__") or value.__module__)


def _closure(function: FunctionType) -> Iterator[Any]:
    for cell in function.__closure__ or ():
        with suppress(ValueError):  # The cell is still empty.
            yield cell.cell_contents


def _imported(function: FunctionType) -> Iterator[ModuleType]:
    """The modules that a function imports in its body, which leave no global."""
    for code in _bodies(function.__code__):
        steps = [step for step in dis.get_instructions(code) if step.opname != "EXTENDED_ARG"]
        # Python pushes the number of leading dots and the names to take, and then imports.
        for dots, taken, step in zip(steps, steps[1:], steps[2:], strict=False):
            if step.opname == "IMPORT_NAME":
                with suppress(ImportError):
                    scope = function.__globals__
                    yield __import__(step.argval, scope, None, taken.argval, dots.argval)


def _bodies(code: CodeType) -> Iterator[CodeType]:
    yield code
    for constant in code.co_consts:
        if isinstance(constant, CodeType):
            yield from _bodies(constant)
