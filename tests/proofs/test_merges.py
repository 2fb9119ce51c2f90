import json
import subprocess
import sys

UNREAD = """
from latticework import anomaly

@anomaly("unread-pred")
def unread_pred(h):
    '{i} depends on {j}, whose write of {cell} it did not read.'
    for i in h:
        for j in h:
            for cell in i.read_set & j.write_set:
                if j.id in i.preds and len(j.write_set) == 1 and i.read_values[cell] != j.write_values[cell]:
                    yield i, j, cell
"""


def test_what_only_a_merge_can_do_is_not_called_prevented(tmp_path):
    (tmp_path / "mine.py").write_text(UNREAD)
    options = ["--with", "mine.py", "--only", "*/pinned/unread-pred/*", "--json", "-"]
    run = subprocess.run(
        [sys.executable, "-m", "latticework", "verify", *options], cwd=tmp_path, capture_output=True
    )
    [found] = json.loads(run.stdout)["obligations"]
    assert found["id"] == "admits/pinned/unread-pred/z3-bmc"
    assert found["detail"] == "The real pinned took the same steps, through the same states."
