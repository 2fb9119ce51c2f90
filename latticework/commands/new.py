"""`latticework new anomaly NAME` and `latticework new machine NAME`: write a starting file."""

import argparse
import builtins
import keyword
import shlex
import sys
from importlib.resources import files
from pathlib import Path
from string import Template

from latticework.extensions import load
from latticework.runtimes import output
from latticework.scripts import NAME, NAME_HINT
from latticework.spec.errors import UsageError

# The starting file's own names, which its definition must not hide.
_RESERVED = {"anomaly", "detector", "guard", "level", "reads_first", "stronger", "latticework"}


def configure(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("what", choices=["anomaly", "machine"])
    parser.add_argument("name", metavar="NAME", help="such as unread-write, or job-queue")
    parser.add_argument("--out", type=Path, default=Path(), metavar="DIR", help="default: this folder")


def run(args: argparse.Namespace) -> int:
    name, what = args.name, args.what
    _check_name(name, what)
    function = name.lower().replace("-", "_")
    # A machine's file is imported by its tests, and must not hide a module of Python's.
    hides = function in sys.stdlib_module_names if what == "machine" else hasattr(builtins, function)
    if keyword.iskeyword(function) or function in _RESERVED or hides:
        function += f"_{what}"
    file = args.out / f"{function}.py"
    template = Template(files(__package__).joinpath(f"new_{what}.txt").read_text(encoding="utf-8"))
    output.require_replaceable(file, lambda _: False)  # a starting file is the user's from the start
    args.out.mkdir(parents=True, exist_ok=True)
    output.write(file, [output.encoded(template.substitute(name=name, function=function, file=file.name))])
    only = ["--only", f"*{name}*"] if what == "anomaly" else []
    print(f"Wrote {file}. Edit it, and then run:\n")
    print(f"  {shlex.join(['latticework', 'verify', '--with', str(file), *only])}")
    return 0


def _check_name(name: str, what: str) -> None:
    if what == "anomaly":
        if not NAME.fullmatch(f"no-{name}") or not NAME.fullmatch(name):
            raise UsageError(f"{name!r} cannot be the name of an anomaly; {NAME_HINT}")
        if name.lower() in map(str.lower, load().anomalies):
            raise UsageError(f"there is already an anomaly named `{name}`")
        return
    from latticework.machines.loading import taken_names  # which loads the solver

    if not NAME.fullmatch(name):
        raise UsageError(f"{name!r} cannot be the name of a machine; {NAME_HINT}")
    if name.lower() in taken_names(load()):
        raise UsageError(f"the name `{name}` is taken by something that Latticework ships; choose another")
