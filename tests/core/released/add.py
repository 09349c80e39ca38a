"""Save a small model of each method, and its answers, under the current format's number.

Run it with the code of the release that first writes that format. It replaces no file.
"""

import json
import sys
import tempfile
import zipfile
from pathlib import Path

import geolect
from geolect.core.migrations import FORMAT_VERSION

sys.path.insert(0, str(Path(__file__).parents[2]))
import lisbon

SMALL = {"geonn": ["width=16"], "fasttext": ["dim=8", "grid=12"], "fusion": []}
TEXTS = ["", "TOWER!", "#castles", "nice day ||| old town", "with friends at the Stadium 🎉"]
TEXTS += ["wholly unheard", "castle or tower or stadium", *lisbon.posts(8, seed=7)["text"]]
AUTHORS = [f"writer{row % 4}" if row else "alone" for row in range(len(TEXTS))]
QUESTIONS = [{}, {"authors": AUTHORS}]
QUESTIONS_OF_A_DISTRIBUTION = [
    {"top": 3},
    {"top": 2, "authors": AUTHORS},
    {"top": 2, "within": "38.70,-9.20,38.80,-9.10"},
    {"max_radius_km": 3},
]


def write_answers(model, path, **shared):
    questions = QUESTIONS + (QUESTIONS_OF_A_DISTRIBUTION if hasattr(model, "places_") else [])
    asked = [{"texts": TEXTS} | question for question in questions]
    asked += [question | shared for question in asked[:3] if shared]
    cases = [
        {"asked": one, "answer": model.locate(**one).to_dict(as_series=False)} for one in asked
    ]
    lines = ",\n".join(json.dumps(case, ensure_ascii=False) for case in cases)
    path.write_text(f"[\n{lines}\n]\n", "utf-8")


def add(path, model, **shared):
    if path.exists():
        return
    with (
        tempfile.TemporaryDirectory() as scratch,
        zipfile.ZipFile(path, "w", zipfile.ZIP_DEFLATED) as archive,
    ):
        model.save(saved := Path(scratch, "model.geolect"))
        archive.write(saved, saved.name)
    write_answers(model, path.with_suffix(".json"), **shared)


def main(folder):
    folder.mkdir(exist_ok=True)
    posts = lisbon.posts(400)
    columns = posts["text"], posts["lat", "lon"]
    for method in geolect.METHODS:
        model = geolect.create(method, SMALL.get(method, ["grid=12"]))
        model.fit(*columns, authors=posts["author"], labels=posts["district"])
        add(folder / f"{method}.zip", model)

    half = posts["district"].scatter(range(0, len(posts), 2), None)
    also = {"profile_location": half, "lang": ["pt", "en"] * (len(posts) // 2)}
    model = geolect.Fusion().fit(*columns, authors=posts["author"], also=also)
    profiles = [[None, *lisbon.SPOTS][row % 6] for row in range(len(TEXTS))]
    asked = {"profile_location": profiles, "lang": ["pt"] * len(TEXTS)}
    add(folder / "fusion-with-profiles.zip", model, also=asked)


if __name__ == "__main__":
    main(Path(sys.argv[1]) if sys.argv[1:] else Path(__file__).parent / str(FORMAT_VERSION))
