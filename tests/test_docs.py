"""Runs every example in the manual that needs no cluster."""

import re
import shlex
from pathlib import Path

import pytest

from graphlab_spark.cli import main
from graphlab_spark.cli.planted import write_planted
from graphlab_spark.cli.reference import reference

ROOT = Path(__file__).parents[1]
EXAMPLE = re.compile(r"^```(python|sh|toml)\n(.*?)^```", re.MULTILINE | re.DOTALL)
PAGES = [
    page
    for page in (ROOT / "README.md", *sorted(ROOT.glob("docs/*.md")))
    if EXAMPLE.search(page.read_text())
]


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_the_examples_run(spark, page, tmp_path):
    write_planted(tmp_path, 2000, 20_000, classes=3, homophily=0.8)
    names = {"spark": spark, "__name__": "__main__"}
    # Spark's JVM keeps the directory that it started in, so the examples get full paths.
    for language, code in EXAMPLE.findall(page.read_text()):
        code = (
            re.sub(r"\b(edges|labels)\.parquet", rf"{tmp_path}/\g<0>", code)
            if language != "toml"
            else code
        )
        if language == "python":
            code = code.replace('out="', f'out="{tmp_path}/')
            exec(compile(code, page.name, "exec", dont_inherit=True), names)
        elif language == "toml":
            (tmp_path / "example.toml").write_text(code)
            assert main(["run", f"{tmp_path}/example.toml", "--set", f"root={tmp_path}"]) == 0
        else:
            for line in code.splitlines():
                line = re.sub(r"(--(?:out|graph|corpus|vectors)) ", rf"\1 {tmp_path}/", line)
                assert main(shlex.split(line, comments=True)[1:]) == 0


def test_the_reference_is_current():
    assert (ROOT / "docs/reference.md").read_text() == reference(), "run scripts/reference"
