"""Every `sh` and `python` example of the manual runs, in order, on small generated files."""

import io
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
        if name == "new":
            posts = posts.drop("lat", "lon")
        posts.write_csv(folder / f"{name}.csv")
        if name == "posts":
            is_tagged = pl.col("id") % 3 == 0
            partly = posts.with_columns(pl.when(is_tagged).then(pl.col("lat", "lon")))
            partly.write_csv(folder / "partly.csv")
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


def test_the_readme_shows_what_its_first_command_prints(cli, monkeypatch):
    monkeypatch.chdir(ROOT)
    readme = Path("README.md").read_text()
    command = re.search(r"\.venv/bin/geolect ([^#]+)", readme)[1]
    heading, *shown = re.search(r"```text\n(.*?)\n```", readme, re.DOTALL)[1].splitlines()
    status, output, _ = cli(*command.split())
    assert status == 0
    rows = pl.read_csv(io.StringIO(output)).select(heading.split()).rows()
    printed = [[value for value in row if value is not None] for row in rows]
    for line in shown:
        assert re.split(r"  +", line) in printed


def anchors(page):
    headings = re.findall(r"^#+ (.+)", page.read_text(), re.MULTILINE)
    return {re.sub(r"[^\w -]", "", heading).lower().replace(" ", "-") for heading in headings}


@pytest.mark.parametrize("page", [*PAGES, *ROOT.glob("*.md")], ids=lambda page: page.name)
def test_links_lead_somewhere(page):
    for name, anchor in re.findall(r"\]\((?!https?:)([^)#]*)#?([^)]*)\)", page.read_text()):
        target = page.parent / name if name else page
        assert target.exists(), name
        assert not anchor or anchor in anchors(target), f"{name}#{anchor}"
