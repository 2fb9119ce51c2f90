from latticework.spec.anomaly import Findings, anomaly
from latticework.spec.operation import History


@anomaly("A2", title="phantom tool")
def phantom_tool(h: History) -> Findings:
    """{i} planned to use {tool}, which was removed or changed before it committed.

    A tool is named with its signature, so a tool whose schema changed is a different tool.
    """
    for i in h:
        tool = i.planned_tool
        if tool in i.read_registry and tool not in i.write_registry:
            yield i, tool
