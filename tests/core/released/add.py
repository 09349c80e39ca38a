"""Save a small model of each method, with its answers, under the current format's number."""

import sys
import tempfile
import zipfile
from pathlib import Path

import polars as pl

import geolect
from geolect.core.migrations import FORMAT_VERSION

sys.path.insert(0, str(Path(__file__).parents[2]))
import lisbon

SMALL = {"geonn": ["width=16"], "fasttext": ["dim=8", "grid=12"], "fusion": []}
TEXTS = ["", "TOWER!", "#castles", "nice day ||| old town", "with friends at the Stadium 🎉"]

posts = lisbon.posts(400)
folder = Path(__file__).parent / str(FORMAT_VERSION)
folder.mkdir(exist_ok=True)
for method in geolect.METHODS:
    if (folder / f"{method}.zip").exists():
        continue
    model = geolect.create(method, SMALL.get(method, ["grid=12"]))
    model.fit(posts["text"], posts["lat", "lon"], authors=posts["author"], labels=posts["district"])
    expected = pl.DataFrame({"text": TEXTS}).hstack(model.locate(TEXTS))
    with (
        tempfile.TemporaryDirectory() as scratch,
        zipfile.ZipFile(folder / f"{method}.zip", "w", zipfile.ZIP_DEFLATED) as archive,
    ):
        model.save(path := Path(scratch, "model.geolect"))
        archive.write(path, path.name)
        archive.writestr("expected.csv", expected.write_csv())
