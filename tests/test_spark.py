"""Against a real cluster on loopback: a master, and two executors in processes of their own."""

import os
import shutil
import sys
from pathlib import Path

import lisbon
import polars as pl
import pytest
from polars.testing import assert_frame_equal

import geolect
from geolect import GeolectError

pyspark = pytest.importorskip("pyspark")
pytestmark = pytest.mark.skipif(
    not (shutil.which("java") or os.environ.get("JAVA_HOME")), reason="Spark needs Java"
)

TRAIN, TEST = lisbon.posts(4000), lisbon.posts(2000, seed=1).with_row_index("id").cast({"id": int})


@pytest.fixture(scope="module")
def spark(tmp_path_factory):
    # The cluster's workers keep their logs under SPARK_HOME, so it is a folder of links.
    home = tmp_path_factory.mktemp("spark")
    for part in Path(pyspark.__file__).parent.iterdir():
        (home / part.name).symlink_to(part)
    environment = {
        "SPARK_HOME": str(home),
        "SPARK_LOCAL_IP": "127.0.0.1",
        "SPARK_SCALA_VERSION": "2.13",
        "PYSPARK_PYTHON": sys.executable,
    }
    with pytest.MonkeyPatch.context() as patch:
        for name, value in environment.items():
            patch.setenv(name, value)
        builder = pyspark.sql.SparkSession.builder.master("local-cluster[2,1,1024]")
        settings = {"spark.ui.enabled": "false", "spark.default.parallelism": "2"}
        settings["spark.scheduler.minRegisteredResourcesRatio"] = "1.0"
        session = builder.config(map=settings | {"spark.cores.max": "2"}).getOrCreate()
        yield session
        session.stop()


@pytest.fixture(scope="module")
def model():
    return geolect.Fusion().fit(TRAIN["text"], TRAIN["lat", "lon"], authors=TRAIN["author"])


def frame(spark, posts):
    return spark.createDataFrame(posts.to_arrow()).repartition(4)


def test_two_executors_each_keep_to_one_core(spark):
    def report(_, unpacked_with_the_task=geolect.spark.locate):
        import time

        import polars

        from geolect.runtime.threads import thread_count

        time.sleep(0.3)
        return os.getppid(), (thread_count(), polars.thread_pool_size())

    seen = set(spark.sparkContext.range(8, numSlices=8).map(report).collect())
    assert [threads for _, threads in seen] == [(1, 1), (1, 1)]


def test_posts_get_the_local_predictions(spark, model):
    posts = TEST.with_columns(text=pl.when(pl.col("id") > 0).then("text"))
    located = pl.DataFrame(geolect.spark.locate(frame(spark, posts), model, top=2).toArrow())
    expected = posts.hstack(model.locate(posts["text"], top=2))
    assert_frame_equal(located.sort("id"), expected, check_exact=True)


def test_awkward_columns_are_carried_and_bad_bytes_are_read(spark, model):
    rows = [("a.b", b"tower \xff", 1.5, (7, "x")), ("c", b"castle", None, (8, "y"))]
    schema = (
        "`user.name` string, Tweet binary, PRED_LAT double, `we``ird` struct<`x.y`:int,z:string>"
    )
    posts = spark.createDataFrame(rows, schema)
    posts = posts.withColumn("Tweet", posts["Tweet"].cast("string"))
    located = geolect.spark.locate(posts, model)
    assert located.columns[:5] == ["user.name", "Tweet", "input_PRED_LAT", "we`ird", "pred_lat"]
    found = located.select("`user.name`", located["Tweet"].cast("binary"), "pred_lat").collect()
    expected = model.predict(["tower \ufffd", "castle"])[:, 0]
    assert found == [(*row[:2], lat) for row, lat in zip(rows, expected, strict=True)]


def test_authors_get_the_local_predictions(spark, model, tmp_path):
    model.save(tmp_path / "model")
    located = geolect.spark.locate(frame(spark, TEST), tmp_path / "model", by_author=True)
    expected = model.locate(TEST["text"], authors=TEST["author"])
    assert_frame_equal(
        pl.DataFrame(located.toArrow()), expected, check_exact=True, check_row_order=False
    )


def test_a_model_trained_there_scores_like_the_local_one(spark, model):
    named = TRAIN.rename({"author": "user_id", "text": "tweet.text", "lat": "Latitude"})
    trained = geolect.spark.fit(frame(spark, named), label="district")
    assert (trained.sketch_.sums == model.sketch_.sums).all()
    assert (trained.sources_[0].lexicon == model.sources_[0].lexicon).all()
    there, here = (geolect.evaluate(each, TEST) for each in (trained, model))
    assert there["within_km"]["1"] == pytest.approx(here["within_km"]["1"], abs=0.01)
    assert there["label_accuracy"] > 0.65
    texts = ["nice tower day", "guten Morgen", "Flooding in Houston"]
    there, here = (each.locate(texts)["p_inside"].to_list() for each in (trained, model))
    assert there == pytest.approx(here, abs=0.02)


def test_unknown_authors_and_duplicates_count_there_as_here(spark):
    house = lisbon.house(40).with_columns(author=pl.lit(" "))
    retweets = TRAIN[:200].with_columns(author=pl.lit("fan"), text="RT @ann: " + pl.col("text"))
    unnamed = TRAIN.with_columns(author=pl.when(pl.col("district") != "castle").then("author"))
    posts = pl.concat([retweets, unnamed, house], how="diagonal")
    there = geolect.spark.fit(frame(spark, posts))
    here = geolect.Fusion().fit(posts["text"], posts["lat", "lon"], authors=posts["author"])
    assert there.footprint_.documents == here.footprint_.documents
    assert there.places_.points == pytest.approx(here.places_.points)
    assert there.places_.prior == pytest.approx(here.places_.prior)
    assert not set(lisbon.PRIVATE_WORDS) & set(there.term_table()["term"])


def test_other_columns_are_evidence_there_as_here(spark):
    def with_evidence(posts):
        half = pl.int_range(pl.len()) % 2 == 0
        district = {"user_location": pl.when(half).then("district")}
        return posts.with_columns(**district | {"app.zone": pl.when(~half).then("district")})

    trained = geolect.spark.fit(frame(spark, with_evidence(TRAIN)), also=["app.zone"])
    assert set(trained.also_) == {"profile_location", "app.zone"}
    posts = with_evidence(TEST)
    also = posts.rename({"user_location": "profile_location"})
    assert geolect.evaluate(trained, posts)["within_km"]["1"] > 0.95
    located = pl.DataFrame(geolect.spark.locate(frame(spark, posts), trained).toArrow())
    assert_frame_equal(located.sort("id"), posts.hstack(trained.locate(posts["text"], also=also)))
    authors = geolect.spark.locate(frame(spark, posts), trained, by_author=True).toArrow()
    expected = trained.locate(posts["text"], authors=posts["author"], also=also)
    assert_frame_equal(pl.DataFrame(authors), expected, check_row_order=False)


def test_the_built_in_model_answers_there_as_here(spark):
    texts = ["nothing to see", "Paiporta is under water", "nothing to see"]
    posts = pl.DataFrame({"id": [0, 1, 2], "text": texts, "user_location": [None, None, "Porto"]})
    located = pl.DataFrame(geolect.spark.locate(frame(spark, posts), "gazetteer").toArrow())
    also = {"profile_location": posts["user_location"]}
    assert_frame_equal(
        located.sort("id"), posts.hstack(geolect.load("gazetteer").locate(texts, also=also))
    )
    assert located.sort("id")["pred_lat"].is_null().to_list() == [True, False, False]


def test_mistakes_are_named_on_the_driver(spark, model):
    with pytest.raises(GeolectError, match="text="):
        geolect.spark.locate(frame(spark, TEST.drop("text")), model)
    with pytest.raises(GeolectError, match="swapped, or projected"):
        geolect.spark.fit(frame(spark, TEST.with_columns(lat=pl.col("lat") * 1e5)))
    new_york = TEST.with_columns(lat=pl.col("lat") - 112.7, lon=pl.col("lon") + 49.9)
    with pytest.raises(GeolectError, match=r"look swapped.*Exchange lat= and lon="):
        geolect.spark.fit(frame(spark, new_york))
