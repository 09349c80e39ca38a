"""`geolect demo`."""

import shlex
from pathlib import Path
from typing import Annotated

from cyclopts import Parameter

from geolect.cli.printing import show_figures, show_table
from geolect.methods.registry import DEFAULT_METHOD, create
from geolect.runtime.feedback import log

_HELD_OUT = 5_000
_TRAINING = 100_000
_SHOWN = 12
_RADII_KM = (161, 30, 500, 1000)


def run(*, folder: Annotated[Path, Parameter(alias="-o")] = Path()) -> None:
    """Learn where towns lie from the letters of their names, and locate towns held out.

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

    log.info("Each post here is the name of a real town, from GeoNames (CC BY 4.0).")
    known = towns().rename({"name": "text"})
    known = known[np.random.default_rng(0).permutation(len(known))]
    held_out, training = known[:_HELD_OUT], known[_HELD_OUT : _HELD_OUT + _TRAINING]
    model = create(DEFAULT_METHOD).fit(training["text"], training["lat", "lon"])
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
