"""Every method through every interface, and every command, on 1, 1,000 and 1,000,000 posts.

Posts are generated: short (14 words) or long (112), in Latin letters or as unspaced Chinese
characters. Models learn from 10,000 short ones. Cells are seconds, start-up included for commands.
A million posts that would take longer than --seconds are projected from fewer, and marked ~.
"""

import argparse
import functools
import os
from contextlib import contextmanager

import harness
import peers
import polars as pl
from generated import SYLLABLES, growing
from harness import header, row, scratch, timed
from server import client, serving

import geolect

MILLION = 1_000_000
TEXTS = ("short-latin", "long-latin", "short-chinese", "long-chinese")
ON_EVERY_TEXT = ("fusion", "lockde-scop")
PEERS = {"fastText library": peers.FastText, "TF-IDF + logistic": peers.LogisticRegression}
PEER_GRID = 12  # a classifier's time grows with its classes, so a coarse grid favours these
HTTP_BATCH = 2000  # of long Chinese texts, many more would pass the server's 5 MB


@functools.cache
def posts_of(text, count, seed):
    posts = pl.read_parquet(growing(MILLION if seed else count, seed), n_rows=count)
    if text.startswith("long"):
        texts = pl.col("text")
        neighbours = (texts.shift(step).fill_null(texts) for step in range(8))
        posts = posts.with_columns(pl.concat_str(neighbours, separator=" "))
    if text.endswith("chinese"):
        characters = {part: chr(0x4E00 + 7 * at) for at, part in enumerate(SYLLABLES)} | {" ": ""}
        posts = posts.with_columns(pl.col("text").str.replace_many(characters))
    return posts


def file_of(text, count):
    posts_of(text, MILLION, 1)[:count].write_csv(path := scratch() / "interfaces.csv")
    return path


def on_each_size(measure, budget, rate=None):
    """Seconds for each size, and the rate. `measure` times so many posts."""
    measure(10)
    one, thousand = measure(1), measure(1000)
    count = int(min(MILLION, max(5000, budget * (rate or 1000 / thousand))))
    large = measure(count)
    rate = (count - 1000) / max(large - thousand, 1e-3)
    million = f"{large:.3g}" if count == MILLION else f"~{thousand + MILLION / rate:.0f}"
    return f"{one:.2g} / {thousand:.2g} / {million}", rate


def through_python(model, text, count):
    texts = posts_of(text, MILLION, 1)["text"][:count].to_list()
    return timed(lambda: getattr(model, "locate", model.predict)(texts), 5 if count <= 1000 else 1)[
        0
    ]


def through_command(path, text, count):
    if count == 10:
        return None  # a new process has nothing to warm up
    return harness.geolect(
        "locate", path, file_of(text, count), "-o", scratch() / "out.csv"
    ).seconds


def through_http(port, text, count):
    texts, post = posts_of(text, MILLION, 1)["text"][:count].to_list(), client(port)
    starts = range(0, count, HTTP_BATCH)
    batches = [{"texts": texts[at : at + HTTP_BATCH], "layout": "columns"} for at in starts]
    return timed(lambda: [len(post("/locate/batch", body)["predictions"]) for body in batches])[0]


def through_spark(spark, model, text, count):
    posts_of(text, MILLION, 1)[:count].write_parquet(path := scratch() / "spark.parquet")
    posts = spark.read.parquet(str(path)).repartition(2)
    return timed(
        lambda: geolect.spark.locate(posts, model).write.mode("append").format("noop").save()
    )[0]


@contextmanager
def local_spark():
    from pyspark.sql import SparkSession

    os.environ["SPARK_LOCAL_IP"] = "127.0.0.1"
    quiet = {"spark.ui.enabled": "false", "spark.ui.showConsoleProgress": "false"}
    with SparkSession.builder.master("local[2]").config(map=quiet).getOrCreate() as spark:
        yield spark


@functools.cache
def trained(method, script):
    """A model, and the seconds that it took."""
    posts = posts_of(f"short-{script}", 10_000, 0)
    if method in PEERS:
        model = PEERS[method](PEER_GRID)
    else:
        model = geolect.create(method, [f"grid={PEER_GRID}"] if method == "fasttext" else [])
    columns = posts["text"].to_list(), posts["lat", "lon"].to_numpy()
    model.fit(columns[0][:100], columns[1][:100])  # imports and compiles
    return timed(lambda: model.fit(*columns))[::-1]


def interfaces(rows, budget):
    header("Method", "Posts", "Train", "Python", "Command line", "HTTP", "Spark")
    with local_spark() as spark:
        for method, text in rows:
            model, training = trained(method, text.partition("-")[2])
            cell, rate = on_each_size(functools.partial(through_python, model, text), budget)
            cells = [cell, "", "", ""]
            if method not in PEERS:
                model.save(path := scratch() / "interfaces.geolect")
                with serving(path) as (_, port):
                    ways = [
                        (through_command, path),
                        (through_http, port),
                        (through_spark, spark, model),
                    ]
                    cells[1:] = [
                        on_each_size(functools.partial(*way, text), budget, rate)[0] for way in ways
                    ]
            row(method, text, f"{training:.2g}", *cells)


def commands(budget):
    trained("fusion", "latin")[0].save(model := scratch() / "interfaces.geolect")
    out, report = scratch() / "out.csv", scratch() / "out.html"
    header("Command, with fusion", "Seconds")
    for name, arguments in {
        "convert": ["convert", "-o", out],
        "locate --by-author": ["locate", model, "--by-author", "-o", out],
        "locate --top 3": ["locate", model, "--top", 3, "-o", out],
        "locate --within": ["locate", model, "--within", "51.5,-1,52,1", "-o", out],
        "locate --aggregate": ["locate", model, "--aggregate", "-o", out],
        "evaluate": ["evaluate", model],
        "evaluate --report": ["evaluate", model, "--report", report],
    }.items():

        def measure(count, arguments=arguments):
            if count != 10:
                posts = file_of("short-latin", count)
                if "--aggregate" in arguments:  # which would count a point where it lies
                    pl.read_csv(posts).drop("lat", "lon").write_csv(posts)
                return harness.geolect(*arguments, "--", posts).seconds

        row(name, on_each_size(measure, budget, MILLION if name == "convert" else 60_000)[0])

    def by_names(count):
        if count != 10:
            posts = file_of("short-latin", count)
            return harness.geolect("locate", "gazetteer", posts, "-o", out).seconds

    row("locate gazetteer", on_each_size(by_names, budget, MILLION)[0])
    posts = file_of("short-latin", 1000)
    partly = pl.read_csv(posts).with_columns(
        pl.when(pl.int_range(1000) < 200).then(pl.col("lat", "lon"))
    )
    partly.write_csv(to_fill := scratch() / "to-fill.csv")
    harness.geolect("locate", model, posts, "-o", out)
    for name, arguments in {
        "fill, 1,000 posts": ["fill", to_fill, "-o", scratch() / "filled.csv"],
        "train, 1,000 posts": ["train", posts, "-o", scratch() / "small.geolect"],
        "compare, 1,000 posts": ["compare", posts],
        "map, 1,000 posts": ["map", out, "-o", scratch() / "out.png"],
        "explain": ["explain", model, posts_of("short-latin", MILLION, 1)["text"][0]],
        "terms": ["terms", model],
    }.items():
        row(name, f"{harness.geolect(*arguments).seconds:.2g}")


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--method", action="append", help="only this one, or `commands`")
    parser.add_argument("--text", action="append", choices=TEXTS, help="this text, with any method")
    parser.add_argument("--seconds", type=float, default=2)
    options = parser.parse_args()
    methods = options.method or [*geolect.METHODS, *PEERS, "commands"]
    rows = [
        (method, text)
        for text in options.text or TEXTS
        for method in methods
        if method != "commands"
        and (options.text or text == TEXTS[0] or method in (*ON_EVERY_TEXT, *PEERS))
    ]
    if rows:
        interfaces(rows, options.seconds)
    if "commands" in methods:
        commands(options.seconds)
