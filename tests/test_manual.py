"""Every `sh` and `python` example of the manual runs, in order, on small generated files."""

import json
import os
import re
import shlex
import shutil
import subprocess
import sys
from datetime import datetime, timedelta
from pathlib import Path

import lisbon
import polars as pl
import pytest

import geolect

ROOT = Path(__file__).parents[1]
PAGES = sorted(ROOT.glob("docs/*.md"))
EXAMPLE = re.compile(r"^```(sh|python)\n(.*?)^```", re.DOTALL | re.MULTILINE)


@pytest.fixture(scope="module")
def files(tmp_path_factory):
    folder = tmp_path_factory.mktemp("manual")
    for seed, (name, count) in enumerate({"posts": 2000, "test": 400, "new": 400}.items()):
        times = [datetime(2020, 1, 1) + timedelta(days=row % 50) for row in range(count)]
        posts = lisbon.posts(count, seed).with_row_index("id").with_columns(time=pl.Series(times))
        posts.drop(["lat", "lon"] * (name == "new")).write_csv(folder / f"{name}.csv")
    (folder / "districts.geojson").write_text(json.dumps(lisbon.squares(*lisbon.SPOTS)))
    posts = geolect.read(folder / "posts.csv")
    model = geolect.Fusion().fit(posts["text"], posts["lat", "lon"], authors=posts["author"])
    model.save(folder / "model.geolect")
    return folder


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_examples_run(page, files, cli, tmp_path, monkeypatch):
    monkeypatch.chdir(shutil.copytree(files, tmp_path / "work"))
    monkeypatch.setenv("PATH", str(Path(sys.executable).parent), prepend=os.pathsep)
    names = {}
    for language, code in EXAMPLE.findall(page.read_text()):
        if "pyspark" in code:  # Java keeps the folder that it started in, so it gets a new process
            if shutil.which("java"):
                monkeypatch.setenv("SPARK_LOCAL_IP", "127.0.0.1")
                subprocess.run([sys.executable, "-c", code], check=True)
            continue
        if language == "python":
            exec(compile(code, page.name, "exec"), names)
            continue
        for line in code.replace("\\\n", " ").splitlines():
            words = shlex.split(line, comments=True)
            if words[:1] == ["geolect"] and not {"|", ">", "<", "&&"} & set(words):
                status, _, messages = cli(*words[1:])
                assert status == 0, f"{line}\n{messages}"
            else:
                subprocess.run(["bash", "-o", "pipefail", "-c", line], check=True)


@pytest.mark.parametrize("page", [*PAGES, *ROOT.glob("*.md")], ids=lambda page: page.name)
def test_links_lead_somewhere(page):
    targets = re.findall(r"\]\((?!https?:|#)([^)#]+)", page.read_text())
    assert [target for target in targets if not (page.parent / target).exists()] == []
