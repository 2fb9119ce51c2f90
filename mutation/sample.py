"""Draws a seeded sample of Cosmic Ray's mutants of the code that decides."""

import ast
from collections import Counter, defaultdict
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass
from difflib import SequenceMatcher
from fnmatch import fnmatchcase
from hashlib import sha256
from pathlib import Path

from cosmic_ray.ast import ast_nodes, get_ast
from cosmic_ray.mutating import mutate_code
from cosmic_ray.operators.operator import Operator
from cosmic_ray.plugins import get_operator, operator_names

# A file belongs to the first part that names it.
PARTS = {
    "cores": ("runtimes/core/*.py", "runtimes/*/core.py"),
    "commit path": ("runtimes/engine/*.py", "runtimes/*/transaction.py", "runtimes/gated/calls.py"),
    "guards": ("models/guards.py", "models/protocols/*.py"),
    "stores": ("runtimes/stores/*.py",),
    "detectors": ("runtimes/detectors/*.py",),
}


@dataclass(frozen=True)
class Mutant:
    part: str
    path: str
    function: str
    lines: range  # counted from 1
    old: str  # the text of those lines
    new: str
    id: str  # of its line, a dash, and of the change. Edits of other lines leave it alone.

    def __str__(self) -> str:
        old, new = (" ".join(text.split()) for text in (self.old, self.new))
        return f"{self.id} {self.path}:{self.lines[0]} {self.function}\n    - {old}\n    + {new}"


@dataclass(frozen=True)
class _Line:
    path: str
    function: str
    name: str
    changes: Sequence[tuple[int, Operator, int]]  # the column, the operator and its occurrence in the file


def files(root: Path) -> dict[str, str]:
    """The part of each file."""
    found: dict[str, str] = {}
    for part, globs in PARTS.items():
        for path in sorted(each for glob in globs for each in root.glob(glob)):
            found.setdefault(path.relative_to(root).as_posix(), part)
    return found


def draw(root: Path, size: int, seed: int, within: str = "*") -> list[Mutant]:
    """One mutant on each of `size` lines.

    Drawn by mutant, most would be among the eleven replacements of each `+` or `|`, which merely crash.
    Each line is ranked by its own text, so an edit moves at most one mutant in and one out for each line.
    """
    parts = files(root)
    sources = {path: (root / path).read_text(encoding="utf-8") for path in parts if fnmatchcase(path, within)}
    lines = [line for path, source in sources.items() for line in _lines(path, source)]
    chosen: list[Mutant] = []
    for line in sorted(lines, key=lambda line: _hash(seed, line.name)):
        if len(chosen) == size:
            break
        mutant = next(_mutants(parts[line.path], line, sources[line.path], seed), None)
        if mutant and not any(_overlap(mutant, other) for other in chosen):
            chosen.append(mutant)
    return chosen


def lapsed(root: Path, ids: Iterable[str]) -> list[str]:
    """The ids that no sample can have, as their lines have changed or gone."""
    sources = {path: (root / path).read_text(encoding="utf-8") for path in files(root)}
    lines = {_line_id(name) for path in sources for _, name in _names(path, sources[path]).values()}
    return [each for each in ids if each.partition("-")[0] not in lines]


def planted(source: str, mutants: Iterable[Mutant]) -> str:
    lines = source.splitlines(keepends=True)
    for mutant in sorted(mutants, key=lambda mutant: -mutant.lines.start):
        lines[mutant.lines.start - 1 : mutant.lines.stop - 1] = [mutant.new]
    return "".join(lines)


def _lines(path: str, source: str) -> Iterator[_Line]:
    syntax, texts = ast.parse(source), source.splitlines()
    annotations, nodes = list(_annotations(syntax)), list(ast_nodes(get_ast(source)))
    changes = defaultdict(list)
    for kind in map(get_operator, sorted(operator_names())):
        if kind.arguments():  # these need the names of variables
            continue
        operator = kind()
        starts = (start for node in nodes for start, _ in operator.mutation_positions(node))
        for occurrence, start in enumerate(starts):
            if not any(first <= start < last for first, last in annotations):
                changes[start[0]].append((start[1], operator, occurrence))
    names = _names(path, source)
    for number in sorted(changes):
        indent = len(texts[number - 1]) - len(texts[number - 1].lstrip())
        placed = [(column - indent, operator, nth) for column, operator, nth in changes[number]]
        yield _Line(path, *names[number], placed)


def _names(path: str, source: str) -> dict[int, tuple[str, str]]:
    """Each line's function, and its name: path, function, text, and its place among its namesakes."""
    functions, seen, names = dict(_functions(ast.parse(source), "")), Counter[str](), {}
    for number, text in enumerate(source.splitlines(), 1):
        function = functions.get(number, "")
        seen[name := f"{path} {function} {text.strip()}"] += 1
        names[number] = function, f"{name} {seen[name]}"
    return names


def _line_id(name: str) -> str:
    return _hash(name)[:8]


def _mutants(part: str, line: _Line, source: str, seed: int) -> Iterator[Mutant]:
    def rank(change: tuple[int, Operator, int]) -> tuple[str, str]:
        column, operator, _ = change
        return _hash(seed, line.name, column), _hash(seed, line.name, type(operator).__name__)

    before = source.splitlines(keepends=True)
    for _, operator, occurrence in sorted(line.changes, key=rank):
        mutated = mutate_code(source, operator, occurrence)
        try:
            if ast.dump(ast.parse(mutated)) == ast.dump(ast.parse(source)):
                continue
        except SyntaxError:  # no program, so no bug
            continue
        after = mutated.splitlines(keepends=True)
        edits = [each for each in SequenceMatcher(None, before, after).get_opcodes() if each[0] != "equal"]
        (_, start, _, new_start, _), (_, _, stop, _, new_stop) = edits[0], edits[-1]
        old, new = "".join(before[start:stop]), "".join(after[new_start:new_stop])
        name = f"{_line_id(line.name)}-{_hash(''.join(new.split()))[:3]}"
        yield Mutant(part, line.path, line.function, range(start + 1, stop + 1), old, new, name)


def _annotations(syntax: ast.AST) -> Iterator[tuple[tuple[int, int], tuple[int, int]]]:
    for node in ast.walk(syntax):
        if found := getattr(node, "annotation", None) or getattr(node, "returns", None):
            yield (found.lineno, found.col_offset), (found.end_lineno, found.end_col_offset)


def _functions(node: ast.AST, prefix: str) -> Iterator[tuple[int, str]]:
    """Each line with the function or class that it is in, the innermost last."""
    for child in ast.iter_child_nodes(node):
        name = prefix
        if isinstance(child, ast.FunctionDef | ast.AsyncFunctionDef | ast.ClassDef):
            name = f"{prefix}.{child.name}".removeprefix(".")
            first = min(each.lineno for each in (child, *child.decorator_list))
            yield from ((number, name) for number in range(first, (child.end_lineno or first) + 1))
        yield from _functions(child, name)


def _overlap(one: Mutant, other: Mutant) -> bool:
    return one.path == other.path and not set(one.lines).isdisjoint(other.lines)


def _hash(*parts: object) -> str:
    return sha256(repr(parts).encode()).hexdigest()
