"""An MCP server of notes, one to a file in $NOTES, with the bad habits that the reference servers lack.

It never announces a change of its tools, lists them two to a page, and neither stops nor answers a call that
is cancelled. It logs each call to `calls`. It uses no SDK, so that it starts at once.
"""

import json
import os
import sys
import threading
import time
import uuid
from pathlib import Path

FOLDER = Path(os.environ["NOTES"])
CANCELLED, TASKS, PRINTING = set(), {}, threading.Lock()


def read(key):
    return (FOLDER / key).read_text()


def write(key, value, gate=None):
    """With a `gate`, it waits until there is a note of that name."""
    while gate and not (FOLDER / gate).exists():
        time.sleep(0.01)
    (FOLDER / key).write_text(value)
    return "written"


def refund(order, fate="paid"):
    if fate == "declined":
        raise ValueError("declined")
    if fate == "crash":
        os._exit(7)
    return f"receipt {uuid.uuid4()}"


READS = {
    "read": read,
    "stamped": lambda key: f"{read(key)} at {time.time_ns()}",
    "clock": lambda: str(int(time.time())),
    "random": lambda: str(uuid.uuid4()),
    "pids": lambda: f"{os.getppid()} {os.getpid()}",
}
TOOLS = READS | {"write": write, "refund": refund}


def listed(start):
    changes = json.loads(read("tools")) if (FOLDER / "tools").exists() else {}
    tools = [
        {"name": name, "inputSchema": {"type": "object"}, **changes.get(name, {})}
        | ({} if "UNMARKED" in os.environ else {"annotations": {"readOnlyHint": name in READS}})
        for name in TOOLS
        if changes.get(name) != "gone"
    ]
    return {"tools": tools[start : start + 2]} | (
        {"nextCursor": str(start + 2)} if tools[start + 2 :] else {}
    )


def called(name, arguments):
    with (FOLDER / "calls").open("a") as log:
        log.write(f"{name}\n")
    try:
        return {"content": [{"type": "text", "text": TOOLS[name](**arguments)}]}
    except Exception as error:
        return {"content": [{"type": "text", "text": repr(error)}], "isError": True}


def result(method, params):
    match method:
        case "initialize":
            about = {"capabilities": {"tools": {}}, "serverInfo": {"name": "notes", "version": "1"}}
            return {"protocolVersion": params["protocolVersion"], **about}
        case "tools/list":
            return listed(int(params.get("cursor", 0)))
        case "tools/call" if "task" in params:
            TASKS["t"] = threading.Thread(target=called, args=(params["name"], params["arguments"]))
            TASKS["t"].start()
            return {"task": {"taskId": "t", "status": "working"}}
        case "tools/call":
            return called(params["name"], params.get("arguments") or {})
        case "tasks/get":
            return {"taskId": "t", "status": "working" if TASKS["t"].is_alive() else "completed"}
    return None


def serve(request):
    found = result(request["method"], request.get("params") or {})
    outcome = {"error": {"code": -32601, "message": "no such method"}} if found is None else {"result": found}
    if request["id"] not in CANCELLED:
        with PRINTING:
            print(json.dumps({"jsonrpc": "2.0", "id": request["id"], **outcome}), flush=True)


for line in sys.stdin:
    request = json.loads(line)
    if "id" in request:
        threading.Thread(target=serve, args=(request,)).start()
    elif request["method"] == "notifications/cancelled":
        CANCELLED.add(request["params"]["requestId"])
        (FOLDER / "cancelled").touch()
