import subprocess
import sys
import tomllib
from fnmatch import fnmatch
from pathlib import Path

import latticework

ROOT = Path(__file__).parent.parent
SETUPTOOLS = tomllib.loads((ROOT / "pyproject.toml").read_text())["tool"]["setuptools"]


def test_every_source_file_goes_into_the_wheel():
    for top in SETUPTOOLS["package-dir"].values():
        for file in (ROOT / top).rglob("*.*"):
            if "__pycache__" not in file.parts:
                folder = next(each for each in file.parents if (each / "__init__.py").exists())
                assert file.suffix != ".py" or folder == file.parent, f"{file.parent} has no __init__.py"
                globs = ("*.py", *SETUPTOOLS["package-data"]["*"])
                inside = file.relative_to(folder).as_posix()
                assert any(
                    fnmatch(inside, glob) and inside.count("/") == glob.count("/") for glob in globs
                ), file


def test_importing_every_public_name_loads_no_solver():
    code = (
        "import sys; from latticework import *; print({'z3', 'crosshair', 'hypothesis'} & set(sys.modules))"
    )
    assert subprocess.run([sys.executable, "-c", code], capture_output=True, text=True).stdout == "set()\n"


def test_the_lazy_names_are_public():
    assert {name for names in latticework._LAZY.values() for name in names} <= set(latticework.__all__)
