"""`geolect demo`."""

import shlex
from pathlib import Path
from typing import Annotated

from cyclopts import Parameter

from geolect.cli.printing import show_figures, show_table
from geolect.methods.registry import BUILT_IN, DEFAULT_METHOD, create, load
from geolect.runtime.feedback import log

_HELD_OUT = 5_000
_TRAINING = 100_000
_SHOWN = 8
_POSTS = [
    "Paiporta is under water, stay away from the ravine",
    "No power in Asheville since Friday",
    "Tornado warning for Paris, TX",
    "#PrayForLahaina",
    "Hochwasser in Passau",
    "今朝、仙台で地震がありました",
    "what a nice day",
]
_RADII_KM = (161, 30, 500, 1000)


def run(*, folder: Annotated[Path, Parameter(alias="-o")] = Path()) -> None:
    """Locate a few posts with no training. Then train a model, and score it on unseen data.

    Parameters
    ----------
    folder
        Where to leave the model and its report. By default, the current folder.
    """
    import numpy as np
    import polars as pl

    from geolect.evaluation.outcomes import outcomes
    from geolect.evaluation.scoring import summarise
    from geolect.geo.towns import towns
    from geolect.io import check_output
    from geolect.views.report import Subject, model_report

    folder.mkdir(parents=True, exist_ok=True)
    model_path, report_path = folder / "geolect-demo.geolect", folder / "geolect-demo.html"
    for path in (model_path, report_path):
        check_output(path, [])

    gazetteer = load(BUILT_IN)
    located = gazetteer.locate(_POSTS).select(
        post=pl.Series(_POSTS),
        place=pl.coalesce(pl.format("{}, {}", "nearest_town", "nearest_country"), pl.lit("none")),
        radius_km=pl.col("radius_km").round().cast(int),
    )
    print("\nPosts located by the places that they name, with no training\n")
    show_table(located)
    print(f"\n{gazetteer.scope}\nFor your own: geolect locate {BUILT_IN} posts.csv\n", flush=True)

    log.info(
        "With coordinates to learn from, a post need name no place. To show it, a model now learns "
        "from the letters of towns' names (GeoNames, CC BY 4.0), without the gazetteer."
    )
    known = towns().rename({"name": "text"})
    known = known[np.random.default_rng(0).permutation(len(known))]
    held_out, training = known[:_HELD_OUT], known[_HELD_OUT : _HELD_OUT + _TRAINING]
    model = create(DEFAULT_METHOD, place_names=False).fit(training["text"], training["lat", "lon"])
    model.save(model_path)

    judged = pl.concat(outcomes(model, [held_out]))
    print(f"\nScores of {model.method} on towns that it has not seen\n")
    show_figures(summarise([judged], _RADII_KM), "towns")
    print("\nThe first few of them\n")
    guesses = judged.head(_SHOWN).select(
        town="text",
        country="country",
        guess=pl.format("near {}, {}", "nearest_town", "nearest_country"),
        error_km=pl.col("error_km").round().cast(int),
        radius_km=pl.col("radius_km").round().cast(int),
    )
    show_table(guesses)
    about = "This demo's texts are the names of real towns, from GeoNames (CC BY 4.0)."
    subject = Subject("towns", about, personal=False)
    made = model_report(model, judged, show_posts=True, within_km=_RADII_KM, subject=subject)
    made.save(report_path)
    print(f"\nOpen {report_path} for the report. Then try a name of your own:")
    print(f'  geolect locate {shlex.quote(str(model_path))} --text "Oberkleinbach"')
