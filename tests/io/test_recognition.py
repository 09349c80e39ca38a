"""Columns with unusual names, points in unusual forms, and files that are not what they seem."""

import json
import uuid
import zipfile
from datetime import UTC, datetime

import polars as pl
import pytest
import xlsxwriter

from geolect import GeolectError, read
from geolect.io import ReadOptions, read_batches

TEXT = "Rain again on the old bridge"
PORTO, CAIRO = (41.1496, -8.6109), (30.0444, 31.2357)


def first(path, **options):
    return read(path, **options)["text", "lat", "lon"].row(0)


@pytest.mark.parametrize(
    "content",
    [
        f"n,description,user_description,lat,lon\n1,{TEXT},I like my cats,41.1496,-8.6109",
        f"reviews.title,reviews.text,gpsLat,gpsLng\nA nice day out,{TEXT},41.1496,-8.6109",
        f"Beitrag;Breite;Länge\n{TEXT};41,1496;-8,6109",
        f"Beitrag,a,b\n{TEXT},-8.6109,41.1496",
        f"内容,经度,纬度\n{TEXT},-8.6109,41.1496",
        f'text,tweet_coord\n{TEXT},"[41.1496, -8.6109]"',
        f'text,where\n{TEXT},"[-8.6109, 41.1496]"',
        f'text,location\n{TEXT},"41.1496, -8.6109"',
        f"title,tags,POINT_X,POINT_Y\n{TEXT},rain old bridge,-8.6109,41.1496",
        f"text,wkt\n{TEXT},MULTIPOINT ((-8.6109 41.1496))",
        f"*,text,latitud_gps,longitud_gps\nx,{TEXT},41.1496,-8.6109",
        f"text,shape\n{TEXT},POINT (-8.6109 41.1496)",
        f"text,geopoint\n{TEXT},41.1496 -8.6109 80.0 4.5",
        f'"","text","geometry"\n"1","{TEXT}",c(-8.6109, 41.1496)',
        f'"text","geometry"\n"1","{TEXT}",c(-8.6109, 41.1496)',
        f'id,text,lat,lon;\n"1,""{TEXT}"",41.1496,-8.6109";',
        f'id,text,lat,lon\n"1,""{TEXT}"",41.1496,-8.6109"\n2,plain,41.1,-8.6',
        f'"text,lat,lon"\n"{TEXT},41.1496,-8.6109"',
    ],
)
def test_one_post_under_many_headers(file, content):
    assert first(file(content + "\n")) == (TEXT, *PORTO)


def test_rows_that_a_spreadsheet_cut_at_its_own_separator(file):
    path = file('id,text,lat,lon;\n"1,""wet, cold";" grey"",41.1,-8.6"\n2,a; b,41.1,-8.6\n')
    assert read(path)["text", "lat"].rows() == [("wet, cold; grey", 41.1), ("a; b", 41.1)]


@pytest.mark.parametrize(
    "record",
    [
        {"geometry": "c(31.2357, 30.0444)"},
        {"lat_long": "POINT (31.2357 30.0444)"},
        {"latlng": {"type": "Point", "coordinates": [31.2357, 30.0444]}},
        {"geo": {"type": "Point", "coordinates": [31.2357, 30.0444]}},
        {"geo": {"type": "Point", "coordinates": [30.0444, 31.2357]}, "id_str": "1"},
        {"lat_long": [30.0444, 31.2357]},
    ],
)
def test_a_points_own_form_fixes_its_order(file, record):
    assert first(file([{"text": TEXT, **record}], "posts.jsonl")) == (TEXT, *CAIRO)
    assert first(pl.DataFrame([{"text": TEXT, **record}])) == (TEXT, *CAIRO)


def test_what_was_chosen_is_said(file, caplog):
    path = file(f"user_created,ts_created,note\n2010-01-01,2021-03-11 10:00:00,{TEXT}\n")
    assert read(path)["time"][0] == datetime(2021, 3, 11, 10, tzinfo=UTC)
    assert "text from 'note'" in caplog.text and "time from 'ts_created'" in caplog.text


def test_where_two_columns_fit_the_user_is_asked(file, caplog):
    with pytest.raises(GeolectError, match=r"'pros' or 'cons'.*--text-column"):
        read(file(f"pros,cons\n{TEXT},{TEXT}\n"))
    for columns, values in {
        "from_lat,from_lon,to_lat,to_lon": "41.1,-8.6,41.2,-8.5",
        "spot": '"[30.0444, 31.2357]"',
    }.items():
        caplog.clear()
        assert first(file(f"text,{columns}\na,{values}\n"))[1] is None
        assert "Read no points" in caplog.text


@pytest.mark.parametrize("names", ["pred_lat,pred_lon", "place_lat,place_lon", "joy,anger"])
def test_other_numbers_are_no_true_point(cli, file, names):
    values = "0.5321,0.2187" if names == "joy,anger" else "41.1496,-8.6109"
    _, output, messages = cli("convert", file(f"text,{names}\na,{values}\n"))
    assert output.endswith("a,,\n") and "no points" in messages


def test_a_folders_other_tables_are_not_posts(file):
    folder = file(f"name,description\nana,{TEXT}\n", "data/users.csv").parent
    assert read(folder)["text"].to_list() == [TEXT]
    file("text\nhello\n", "data/posts.csv")
    assert read(folder)["text"].to_list() == ["hello"]


@pytest.mark.parametrize(
    ("name", "line", "cause"),
    [
        ("a.txt", f"[41.1, -8.6]\t2021-03-11 10:00:00\t{TEXT}", "no header"),
        ("a.txt", f"ana\t{TEXT}", "no header"),
        ("a.txt", f'17,"{TEXT}, again"', "no header"),
        ("a.txt", f"41.14 -8.61 {TEXT}", "no header"),
        ("a.csv", f"{TEXT},41.1,-8.6", "no header"),
        ("a.csv", f"ana,{TEXT}", "no text column"),
        ("a.txt", f"{{'text': '{TEXT}'}}", "JSON"),
        ("a.dat", f"ana|{TEXT}", "no header"),
        ("a.parquet", TEXT, "by its name"),
        ("a.kml", f"<name>{TEXT}</name>", "XML"),
        ("a.sql", f"INSERT INTO posts VALUES ('{TEXT}');", "SQL"),
    ],
)
def test_plain_text_is_no_fallback(file, name, line, cause):
    path = file(f"{line}\n" * 3, name)
    with pytest.raises(GeolectError, match=cause):
        read(path)
    assert read(path, format="text")["text"].to_list() == [line] * 3


def test_binary_ids_stay_apart():
    ids = [uuid.UUID(int=2**127 + n) for n in range(2)]
    frame = pl.DataFrame(
        {"id": [i.bytes for i in ids], "user": [b"\xff1", b"\xfe1"], "text": b"hi"}
    )
    assert read(frame)["id", "author", "text"].rows() == [
        (str(ids[0]), "ff31", "hi"),
        (str(ids[1]), "fe31", "hi"),
    ]


def test_a_stray_cell_is_refused_but_a_stray_format_is_not(tmp_path):
    for value in (None, "x"):
        with xlsxwriter.Workbook(tmp_path / f"{value}.xlsx") as book:
            sheet = book.add_worksheet()
            sheet.write_column("A1", ["text", TEXT])
            sheet.write("XFD1048576", value, book.add_format({"bold": True}))
    assert read(tmp_path / "None.xlsx")["text"].to_list() == [TEXT]
    with pytest.raises(GeolectError, match=r"stray cell.*row 1,048,576"):
        read(tmp_path / "x.xlsx")

    cell = '<table:table-cell office:value-type="string"/>'
    gap = '<table:table-cell table:number-columns-repeated="999"/>'
    rows = '<table:table-row table:number-rows-repeated="99999"/>'
    with zipfile.ZipFile(tmp_path / "x.ods", "w") as book:
        book.writestr("mimetype", "application/vnd.oasis.opendocument.spreadsheet")
        book.writestr("content.xml", f"<table:table>{rows}<table:table-row>{gap}{cell}")
    with pytest.raises(GeolectError, match="row 100,000 and column 1,000"):
        read(tmp_path / "x.ods")


def test_keep_takes_lists_and_a_star(file):
    path = file('text,a,b,"c, d"\nhi,1,2,3\n')
    assert read(path, keep="b, a").columns[6:] == ["b", "a"]
    assert read(path, keep=["c, d"]).row(0)[6:] == ("3",)
    with pytest.raises(GeolectError, match="no column 'z'"):
        read(path, keep="a,z")
    batches = read_batches([path, file("text,e\nho,4\n", "more.csv")], ReadOptions(keep="*"))
    assert batches.kept == ["text", "a", "b", "c, d", "e"]
    assert pl.concat(batches)["a", "e"].rows() == [("1", None), (None, "4")]


def test_the_cases_that_users_reported(shared):
    cases = json.loads((shared / "cases/expected.json").read_text(encoding="utf-8"))
    for name, case in cases.items():
        try:
            posts = read(shared / "cases" / name)
        except GeolectError:
            assert case.get("may_refuse"), name
            continue
        post = posts.with_columns(pl.col("time").dt.to_string("%FT%TZ")).row(0, named=True)
        expected = {key: value for key, value in case["first"].items() if key in post}
        assert len(posts) == case["posts"], name
        assert {key: post[key] for key in expected} == pytest.approx(expected, abs=1e-6), name
