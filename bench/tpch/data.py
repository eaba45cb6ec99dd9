"""The tables of TPC-H, a benchmark of the Transaction Processing Performance Council (tpc.org)."""

import subprocess
import sysconfig
from pathlib import Path

TABLES = ["region", "nation", "supplier", "customer", "part", "partsupp", "orders", "lineitem"]


def generate(folder: Path, scale: float) -> None:
    """Writes `folder/<table>.parquet` for each table. Scale 1 has 6 million line items."""
    program = Path(sysconfig.get_path("scripts")) / "tpchgen-cli"
    options = [f"--scale-factor={scale}", f"--output-dir={folder}", "--overwrite", "--quiet"]
    subprocess.run([program, "parquet", *options], check=True)
