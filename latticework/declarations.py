"""Sees each declaration as a user's file makes it, so that none can be lost without a word.

The catalogue finds a declaration through its name in the file. One that is shadowed, or made in a loop, a
list or a function, may have no name left when the file has run.
"""

import ast
import sys
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from types import FrameType, ModuleType

from latticework.models.machine import Action, Machine
from latticework.models.protocol import Protocol
from latticework.proofs.driver import Driver
from latticework.proofs.model import Claim, Model
from latticework.spec.anomaly import Anomaly, Detector
from latticework.spec.errors import DefinitionError
from latticework.spec.immutable import Record
from latticework.spec.levels import Guard, Level
from latticework.spec.operation import Operation

Made = list[tuple[object, int]]  # each declaration, and the line of the file that was running
_CONSTRUCTORS = {
    kind.__init__.__code__ for kind in (Anomaly, Detector, Guard, Level, Machine, Model, Protocol)
}
_EXAMPLES = {Level: "`mine = level(...)`", Model: "`mine = Model(...)`", Protocol: "`mine = Protocol(...)`"}


@contextmanager
def watching(file: Path) -> Iterator[Made]:
    """What the file declares during the block, and not what the modules that it imports declare."""
    made: Made = []

    def on_call(frame: FrameType, *_: object) -> None:
        if frame.f_code in _CONSTRUCTORS:
            top = frame
            while top.f_code.co_name != "<module>" and top.f_back:
                top = top.f_back
            if top.f_code.co_filename == str(file):
                made.append((frame.f_locals["self"], top.f_lineno))

    before = sys.gettrace()
    sys.settrace(on_call)
    try:
        yield made
    finally:
        sys.settrace(before)


def refuse_lost(file: Path, module: ModuleType, made: Made) -> None:
    named = [*vars(module).values()]
    guards = [guard for each in named if isinstance(each, Level) for guard in each.guards]
    kept = {id(each) for each in (*named, *guards)}
    for each, line in made:
        if id(each) not in kept and not isinstance(each, Machine):
            example = _EXAMPLES.get(type(each), "a `def` outside any other")
            hint = f"give it a name that nothing else in the file has, as with {example}"
            raise DefinitionError(str(file), line, f"this {type(each).__name__.lower()} is not kept", hint)
    if any(isinstance(each, Machine | Model | Protocol) for each, _ in made):
        _refuse_unused(file, module, {line for each, line in made if isinstance(each, Machine)})


def _is_a_state(parameter: ast.arg, module: ModuleType) -> bool:
    annotation = vars(module).get(ast.unparse(parameter.annotation)) if parameter.annotation else None
    is_record = isinstance(annotation, type) and issubclass(annotation, Record)
    return parameter.arg == "s" or (is_record and annotation is not Operation)


def _refuse_unused(file: Path, module: ModuleType, machines: set[int]) -> None:
    """An action or an invariant that is written, and then left off its list, is a pass that means nothing."""
    tree = ast.parse(file.read_bytes())
    used = {
        node.id for node in ast.walk(tree) if isinstance(node, ast.Name) and isinstance(node.ctx, ast.Load)
    }
    defined: set[str] = set()
    for node in tree.body:
        match node:
            case ast.FunctionDef(name, ast.arguments(args=[first, *_])) if _is_a_state(first, module):
                if name in defined:
                    raise DefinitionError(str(file), node.lineno, f"`{name}` is defined twice", "rename one")
                defined.add(name)
                hint = "list it as an action, a guard, an invariant, a goal or a lemma, or delete it"
            case ast.ClassDef(name) if isinstance(made := vars(module).get(name), type) and issubclass(
                made, Driver
            ):
                hint = f"add `driver={name}` to the model"
            case ast.Assign([ast.Name(name)]) if isinstance(vars(module).get(name), Machine | Action | Claim):
                hint = "only what is part of a `Model` or a `Protocol` is checked"
            case ast.Expr() if any(node.lineno <= line <= (node.end_lineno or 0) for line in machines):
                problem, hint = "this machine is not kept", "`extended` and `replacing` return a new machine"
                raise DefinitionError(str(file), node.lineno, problem, hint)
            case _:
                continue
        if name not in used:
            raise DefinitionError(
                str(file), node.lineno, f"nothing uses `{name}`, so nothing would check it", hint
            )
