import re
import subprocess
import sys
from pathlib import Path

DEMO = Path(__file__).parents[2] / "examples" / "demo.py"


def test_the_demo_shows_cells_going_pending_and_coming_back_unasked(tmp_path):
    finished = subprocess.run(
        [sys.executable, DEMO], cwd=tmp_path, capture_output=True, text=True, timeout=300
    )
    assert (finished.returncode, finished.stderr) == (0, "")
    output = finished.stdout
    assert re.findall(r"^(fresh|pending) +(\d+)$", output, re.MULTILINE) == [
        ("fresh", "1980000"),
        ("pending", "20000"),
        ("fresh", "2000000"),
    ]
    assert "REFRESH" not in re.sub(r"Notice: .*", "", output)
    automatic = re.findall(r"^\d+ +(\w+) .* auto +succeeded", output, re.MULTILINE)
    assert {"column_refresh", "view_refresh"} <= set(automatic)
    assert output.endswith("The view equals its query, computed from scratch.\n")
