from latticework.spec.anomaly import Findings, anomaly
from latticework.spec.operation import History


@anomaly("A2", title="phantom tool")
def phantom_tool(h: History) -> Findings:
    """{i} planned to use {tool}, which was removed or changed before it committed.

    A tool that an agent means to use is gone by the time it commits. One whose schema changed counts as gone.

    A debugger's MCP server swapped its tools when a session began. The agent kept the list from the start of
    its turn, and called a tool that no longer existed.

    Source: https://github.com/NousResearch/hermes-agent/pull/65436
    """
    for i in h:
        tool = i.planned_tool
        if tool in i.read_registry and tool not in i.write_registry:
            yield i, tool
