"""`geolect train`."""

import time
from pathlib import Path
from typing import Annotated

from cyclopts import Parameter

from geolect.cli.parameters import DEFAULT_READING, Data, Reading, Settings
from geolect.cli.training import DEFAULT_TRAINING, Training
from geolect.methods.registry import DEFAULT_METHOD, METHODS, create
from geolect.runtime.feedback import log


def run(
    data: Data,
    /,
    *,
    output: Annotated[Path, Parameter(alias="-o")],
    method: Annotated[str, Parameter(help=f"One of: {', '.join(METHODS)}.")] = DEFAULT_METHOD,
    settings: Settings = (),
    held_out: Annotated[bool, Parameter(negative="--no-held-out")] = True,
    training: Training = DEFAULT_TRAINING,
    reading: Reading = DEFAULT_READING,
) -> None:
    """Learn from geotagged posts and save a model.

    Parameters
    ----------
    output
        The model file to write.
    settings
        One of the method's parameters, as KEY=VALUE. Repeat it for more.
    held_out
        Measure the error on held-out authors, even for a method that needs a second fit for it.
    """
    from geolect.core.settings import split_method
    from geolect.io import check_output
    from geolect.io.evidence import evidence_in

    started = time.perf_counter()
    check_output(output, [*data, reading.join, *training.inputs])
    head, *attached = split_method(method)
    name, *malformed = head.split(":")  # refused below, as settings that are not KEY=VALUE
    settings = (*malformed, *attached, *settings)
    model = create(name, settings, by_author=training.by_author, seed=training.seed)
    posts = training.read(data, reading)
    dev = training.read_dev(reading)
    if dev is not None and (both := len(set(posts["author"]) & set(dev["author"]) - {None})):
        log.warning("%d authors are in both the training and the development data.", both)
    if model.private and (unnamed := posts["author"].null_count()) > len(posts) / 2:
        log.info(
            "%s posts name no author, so each spot counts as one person, and words used at one "
            "spot alone are dropped. If a column names them, give it as --author-column.",
            f"{unnamed:,}",
        )
    label = training.label_column
    columns = ["text", ("lat", "lon"), "author", *([label] if label else [])]
    model.fit(
        posts["text"],
        posts["lat", "lon"],
        authors=posts["author"],
        labels=posts[label] if label else None,
        also={name: posts[name] for name in evidence_in(posts, training.also)},
        dev=None if dev is None else [dev[names] for names in columns],
        drop_points=training.drop_point,
        trust_coordinates=True,  # reading has checked them
    )
    if model.also_:
        log.info("Besides the text, the model reads: %s.", ", ".join(model.also_))
    elif training.also:
        log.warning("%s learned nothing from the columns of --also.", model.method)
    if held_out and model.held_out_ is None:
        from geolect.evaluation.holding_out import held_out_error

        model.held_out_ = held_out_error(
            model, posts, dev, label=label, drop_points=training.drop_point
        )
    model.save(output)
    log.info(
        "Trained %s with %s features in %.1f s, and saved it as %s.",
        *(model.method, f"{model.feature_count:,}", time.perf_counter() - started, output),
    )
    if model.held_out_ is not None:
        scored = "held-out authors" if model.by_author else "posts of held-out authors"
        log.info("On %s %s, %s.", f"{model.held_out_.n:,}", scored, model.held_out_.in_words())
    elif held_out:
        log.info("The posts are too few to measure the error on held-out authors.")
