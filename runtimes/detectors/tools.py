"""The anomaly of a tool that is gone by the commit."""

from latticework.runtimes.detectors.arrays import ints, where
from latticework.runtimes.detectors.blame import Blame, on_table
from latticework.runtimes.detectors.table import Table


@on_table("A2")
def phantom_tool(table: Table) -> Blame:
    tool, then, now = map(table.column, ("planned_tool", "read_registry", "write_registry"))
    tools, registries = table.meanings("planned_tool"), table.meanings("read_registry")
    blamed = [
        i
        for i in where(then != now).tolist()
        if tools[tool[i]] in registries[then[i]] and tools[tool[i]] not in registries[now[i]]
    ]
    return Blame((ints(blamed),), finding=lambda i: (i, i.planned_tool))
