"""`geolect terms`."""

from pathlib import Path
from typing import Annotated

from cyclopts import Parameter

from geolect.cli.parameters import Coordinates, Output
from geolect.cli.printing import show_table
from geolect.methods.registry import load
from geolect.runtime.errors import GeolectError

_MAPS = 6


def run(
    model: Path,
    /,
    *,
    near: Annotated[str | None, Coordinates] = None,
    count: Annotated[int | None, Parameter(alias="-n")] = None,
    bigrams: bool = False,
    term: Annotated[tuple[str, ...], Parameter(allow_leading_hyphen=True)] = (),
    beside: tuple[Path, ...] = (),
    bounds: Annotated[str | None, Coordinates] = None,
    output: Output = None,
) -> None:
    """List a model's most local terms, or draw terms' maps side by side.

    Parameters
    ----------
    model
        A model file from `geolect train`.
    near
        List the terms that point most strongly to this place: LAT,LON.
    count
        How many terms: by default 30, or 6 in a figure.
    bigrams
        List the bigrams that SCoP found to attract or repel their words, as many of each.
    term
        Draw this word or phrase. Repeat it for more. With --bigrams, list this word's bigrams.
    beside
        Draw the same terms under this model too. Repeat it for more.
    bounds
        The box that the maps show: SOUTH,WEST,NORTH,EAST.
    output
        A .png, .pdf or .svg file for maps; or .csv, .json, .jsonl, .parquet, .geojson or - for
        the list.
    """
    from geolect.insight.terms import local_terms, scop_bigrams, varied_terms
    from geolect.io import check_output, write_table
    from geolect.views import FIGURE_FORMATS

    draws = output is not None and output.suffix.lower()[1:] in FIGURE_FORMATS
    if not draws and (beside or bounds or (term and not bigrams)):
        raise GeolectError("to draw terms, name a figure: -o FILE.png, .pdf or .svg")
    if bigrams and (draws or near):
        raise GeolectError("--bigrams gives a list for the whole area. To draw one, use --term")
    if term and near:
        raise GeolectError("give --term or --near, not both")
    check_output(output, [model, *beside], table=not draws)
    fitted = load(model)
    count = (_MAPS if draws else 30) if count is None else count

    if output is not None and draws:
        from geolect.views.maps import term_maps

        if not term:
            listed = local_terms(fitted, near, count) if near else varied_terms(fitted, count)
            term = tuple(listed["term"])
        paths = [model, *beside]
        unique = len({path.stem for path in paths}) == len(paths)
        names = [path.stem if unique else str(path) for path in paths]
        models = dict(zip(names, [fitted, *map(load, beside)], strict=True))
        term_maps(models if beside else fitted, list(term), bounds=bounds).save(output)
        return

    table = scop_bigrams(fitted, term, count) if bigrams else local_terms(fitted, near, count)
    if output is None:
        show_table(table)
    else:
        write_table([table], output)
