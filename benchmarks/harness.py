"""Graphs, peers' environments, clocks and printing."""

import json
import os
import re
import subprocess
import sys
import time
import venv
from collections.abc import Callable
from pathlib import Path
from typing import Any

import pandas as pd
import psutil
from support import DATA
from system.services import kill_tree

from benchmarks.peaks import peak_memory
from graphlab_spark.cli.planted import write_planted

HERE = Path(__file__).parent
CACHE = Path(os.environ.get("BENCH_CACHE", HERE.parent / ".cache"))
CORES = os.cpu_count() or 1
GENERATED = {
    "100k": (100_000, 1_000_000, 8, 0.6),
    "100k-opposites": (100_000, 1_000_000, 3, 0.05),
    "1m": (1_000_000, 10_000_000, 8, 0.6),
    "10m": (10_000_000, 100_000_000, 8, 0.6),
}
# Peers need other versions of Spark or NumPy than we use.
REQUIREMENTS = {
    "graphframes": ["pyspark==3.5.*", "graphframes-py==0.11.0", "typing_extensions", "numpy<2"],
    # Release 0.8.100 stops on an illegal instruction on some CPUs.
    "grape": ["ensmallen==0.8.88", "pyarrow"],
    "pecanpy": ["pecanpy", "numpy<2", "pandas<3", "pyarrow<21"],
    "pycleora": ["pycleora", "scipy", "pandas", "pyarrow"],
}


def graph_path(name: str) -> Path:
    """A public graph, or a generated one. Files that are already in the cache are used."""
    if name not in GENERATED:
        if not DATA.exists():
            sys.exit(f"This case needs the public graphs, in {DATA}.")
        return DATA / "graphs" / name
    if not (CACHE / "graphs" / name).exists():
        write_planted(CACHE / "graphs" / name, *GENERATED[name])
    return CACHE / "graphs" / name


def table(name: str, which: str) -> pd.DataFrame:
    """`truth` is all the labels, for either kind of graph."""
    which = "labels" if which == "truth" and name not in GENERATED else which
    return pd.read_parquet(graph_path(name) / f"{which}.parquet")


def peer(name: str, *arguments: object, patience: float | None = None) -> Any:
    """Run peers/NAME_peer.py in its own environment, and return the JSON that it prints last."""
    script_path, python = HERE / "peers" / f"{name}_peer.py", peer_python(name)
    return script(script_path, *arguments, python=python, patience=patience)


def peer_python(name: str) -> Path:
    home = CACHE / "peers" / name
    if not (home / "installed").exists():
        venv.create(home, with_pip=True)
        subprocess.run([home / "bin/pip", "install", "--quiet", *REQUIREMENTS[name]], check=True)
        (home / "installed").touch()
    return home / "bin/python"


def script(
    path: Path,
    *arguments: object,
    python: Path | str = sys.executable,
    patience: float | None = None,
) -> Any:
    """Returns None if it was stopped after `patience` seconds."""
    environment = os.environ | {"PYSPARK_PYTHON": str(python), "SPARK_LOCAL_IP": "127.0.0.1"}
    command, pipe = [python, path, *map(str, arguments)], subprocess.PIPE
    process = psutil.Popen(command, env=environment, stdout=pipe, stderr=pipe, text=True)
    try:
        output, errors = process.communicate(timeout=patience)
    except subprocess.TimeoutExpired:
        kill_tree(process)
        return None
    if process.returncode:
        sys.exit(f"{path.name} failed with status {process.returncode}:\n{errors[-3000:]}")
    return json.loads(output.splitlines()[-1])


def timed(function: Callable[..., Any], *args: Any, **keywords: Any) -> tuple[Any, float]:
    started = time.perf_counter()
    return function(*args, **keywords), time.perf_counter() - started


def row(title: str, **figures: Any) -> None:
    def shown(value: Any) -> str:
        return f"{value:,.{3 if value < 1 else 1}f}" if isinstance(value, float) else str(value)

    print(f"{title:<34}", " | ".join(f"{k} {shown(v)}" for k, v in figures.items()), flush=True)


def wanted(title: str) -> bool:
    """BENCH_ONLY is a pattern that picks some rows of a long case."""
    return bool(re.search(os.environ.get("BENCH_ONLY", ""), title))


def job(*arguments: object) -> dict[str, Any]:
    """One command in a new process: its seconds, its manifest and its processes' peaks."""
    with peak_memory() as peaks:
        figures = script(HERE / "one_job.py", *arguments)
    # The driver's own figure is from before it scored the result.
    return figures | {"peaks": {**peaks, "driver_python": figures["driver_peak"]}}
