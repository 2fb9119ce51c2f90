"""Runs a user's Python file, and reports a fault in it at its own line."""

import linecache
import re
import sys
from collections.abc import Iterator
from contextlib import contextmanager
from importlib.machinery import ModuleSpec, SourceFileLoader
from importlib.util import module_from_spec
from pathlib import Path
from types import ModuleType

from latticework.spec.errors import DefinitionError, UsageError, raised_in

NAME = re.compile(r"[A-Za-z][A-Za-z0-9_-]{0,47}")  # of what such a file declares
NAME_HINT = "use up to 48 letters, digits, `-` and `_`, starting with a letter"


@contextmanager
def faults_in(file: str) -> Iterator[None]:
    try:
        yield
    except SyntaxError as error:
        where = error.filename or file, error.lineno or 1
        raise DefinitionError(*where, error.msg, "this is not valid Python") from None
    except (Exception, SystemExit) as error:
        raise raised_in(file, error) from None


@contextmanager
def running(file: Path) -> Iterator[ModuleType]:
    """The file as a module. Until the block ends it can import what lies beside it, as a script can."""
    if not file.is_file():
        raise UsageError(f"{file}: no such file")
    name, folder = f"latticework_script_{len(sys.modules)}", str(file.resolve().parent)
    module = module_from_spec(ModuleSpec(name, SourceFileLoader(name, str(file))))
    module.__file__ = str(file)
    sys.modules[module.__name__] = module
    linecache.checkcache(str(file))
    sys.path.insert(0, folder)
    try:
        with faults_in(str(file)):
            exec(compile(file.read_bytes(), str(file), "exec"), vars(module))
        yield module
    finally:
        sys.path.remove(folder)
