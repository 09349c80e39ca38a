"""CSV, TSV, workbooks and plain text, as people and programs save them."""

import csv
import io
from datetime import UTC, datetime

import polars as pl
import pytest
import xlsxwriter
from hypothesis import HealthCheck, given, settings
from hypothesis import strategies as st

from geolect import GeolectError, read
from geolect.io import ReadOptions, read_located

TEXTS = st.lists(st.text("ab ,;\t|\"\n\\'=é😀", max_size=12), min_size=1, max_size=40)


def rows(path, *columns, **options):
    return read(path, **options).select(columns or ("text", "lat", "lon")).rows()


@settings(suppress_health_check=[HealthCheck.function_scoped_fixture], max_examples=150)
@given(
    TEXTS,
    st.sampled_from(",;\t|"),
    st.sampled_from([csv.QUOTE_MINIMAL, csv.QUOTE_ALL]),
    st.sampled_from(["\n", "\r\n"]),
    st.sampled_from(["utf-8", "utf-8-sig", "utf-16"]),
)
def test_reads_what_the_csv_module_writes(
    file, small_blocks, texts, separator, quoting, ending, encoding
):
    out = io.StringIO()
    writer = csv.writer(out, delimiter=separator, quoting=quoting, lineterminator=ending)
    writer.writerow(["ID", "Text", "Lat", "Lon"])
    writer.writerows([number, text, 51.5, -0.1] for number, text in enumerate(texts))
    found = rows(file(out.getvalue().encode(encoding)), "id", "text", "lat", "lon")
    assert found == [(str(number), text, 51.5, -0.1) for number, text in enumerate(texts)]


@settings(suppress_health_check=[HealthCheck.function_scoped_fixture], max_examples=150)
@given(
    st.sampled_from([b"", b"text,lat,lon\n", b"id\ttext\n", b'{"text":"a"}\n', b"[{", b"PAR1"]),
    st.lists(
        st.sampled_from([*(bytes([c]) for c in b'a1.,;\t"\n\r\\{}[]: \0\xff\xc3'), b'"text"']),
        max_size=60,
    ),
    st.sampled_from(["posts.csv", "posts.txt"]),
)
def test_any_bytes_are_read_or_refused_with_a_message(file, start, pieces, name):
    path = file(start + b"".join(pieces), name)
    try:
        assert not read(path)["text"].has_nulls()
    except GeolectError as error:
        assert name in str(error)


def test_ids_and_texts_are_never_interpreted(file):
    path = file("id,user,text\n007,1500000000000000801,NA\n1e5,null,null\n8,9,123\n9,9,\n")
    assert rows(path, "id", "author", "text") == [
        ("007", "1500000000000000801", "NA"),
        ("1e5", "null", "null"),
        ("8", "9", "123"),
        ("9", "9", ""),
    ]


@pytest.mark.parametrize(
    "texts",
    [
        ['"hi there', "plain", '"ok" go"'],
        ['a 5" nail', "plain", 'a 6" nail'],
        ['"hi" and "bye"', "plain"],
        ['"never closed', "plain", "more"],
    ],
)
@pytest.mark.parametrize("separator", ",\t")
def test_stray_quotes_cost_no_row(file, texts, separator):
    lines = ["text,lat,lon", *(f"{text},51.5,-0.1" for text in texts), ""]
    path = file("\n".join(lines).replace(",", separator))
    assert rows(path) == [(text, 51.5, -0.1) for text in texts]


def test_unquoted_tabs_keep_rows_apart_even_where_quotes_pair_up(file):
    path = file('id\ttext\n1\t"she said\n2\tplain\n3\tand left"\n', "posts.tsv")
    assert rows(path, "text") == [('"she said',), ("plain",), ('and left"',)]


def test_backslash_escapes_as_spark_writes_them(file):
    path = file('text,lat,lon\n"say \\"hi\\", then go",51.5,-0.1\nplain,51.5,-0.1\n')
    assert read(path)["text"].to_list() == ['say "hi", then go', "plain"]


def test_a_row_that_is_too_long_is_reported_and_gives_no_point(file, caplog):
    path = file("text,lat,lon\nrooms 1,2,51.5,-0.1\nfine,51.5,-0.1\n")
    assert rows(path) == [("rooms 1,2", None, None), ("fine", 51.5, -0.1)]
    assert "more fields than the header" in caplog.text and "line 2" in caplog.text


def test_a_cut_off_last_line_costs_that_line_alone(file, caplog):
    path = file('text,lat,lon\n"a, b",51.5,-0.1\n"cut o')
    assert read_located(path, ReadOptions())["text"].to_list() == ["a, b"]
    assert "cut off" in caplog.text and "line 3" in caplog.text


def test_line_numbers_count_line_feeds_across_blocks(file, small_blocks, caplog):
    path = file("text,lat,lon\n" + '"two\nlines",51.5,-0.1\n' * 100 + "\n,51.5,-0.1\n")
    assert len(read_located(path, ReadOptions())) == 100
    assert "empty text" in caplog.text and "line 203" in caplog.text


@pytest.mark.parametrize(
    "content",
    [
        "sep=;\ntext;lat;lon\ncafé;51,5;-0,1\n",
        "Posts of May\n\nText;Latitude (°N);Longitude (°E)\ncafé;51,5;−0,1\n;;\n",
        "text, lat, lon\ncafé, 51.5, -0.1\n",
        "text,lat,lon\rcafé,51.5,-0.1\r",
        "text,lat,lon\r\r\ncafé,51.5,-0.1\r\r\n",
        ",text,lat,lon,\n0,café,51.5,-0.1,\n",
        '"my\nnote",text,lat,lon\nx,café,51.5,-0.1\n',
        "text,lat,lon\ncafé,51°30'N,0°6'W\n",
        'text,coordinates\ncafé,"51.5, -0.1"\n',
        'text,coordinates\ncafé,"[-0.1, 51.5]"\n',
        "text,WKT\ncafé,SRID=4326;POINT Z(-0.1 51.5 10)\n",
        "text,the_geom\ncafé,0101000020E61000009A9999999999B9BF0000000000C04940\n",
        "text,coordinates\ncafé,\"{'type': 'Point', 'coordinates': [-0.1, 51.5]}\"\n",
        'content,coordinates\ncafé,"Coordinates(longitude=-0.1, latitude=51.5)"\n',
        "text,extended_tweet.full_text,y,x\nca…,café,51.5,-0.1\n",
        "text,lat,lon\ncafé,51.5,-0.1".encode("cp1252"),
    ],
)
def test_one_post_in_many_spellings(file, content):
    assert rows(file(content)) == [("café", 51.5, -0.1)]


def test_a_post_that_looks_like_a_header_is_a_post(file):
    texts = ["one", "two", "three", "four", "message, user", "five"]
    path = file("text\n" + "".join(f'"{text}"\n' for text in texts))
    assert read(path)["text"].to_list() == texts


@pytest.mark.parametrize(
    ("encoding", "text"),
    [
        ("cp1251", "Привет из Москвы, сегодня очень хорошая погода"),
        ("cp1254", "Kadıköy sahilinde çay içtik, güneş batıyor"),
        ("mac_roman", "Un café crème près de la rivière, très bon"),
        ("gbk", "今天的天气很好，我们一起去公园散步吧"),
        ("cp932", "今日は天気がいいので、公園を散歩しました"),
    ],
)
def test_encodings_are_recognised_or_named(file, caplog, encoding, text):
    path = file(f"text;lat;lon\n{text};55.7;37.6\n".encode(encoding))
    assert read(path, encoding=encoding)["text"][0] == text and not caplog.text
    assert read(path)["text"][0] == text and "--encoding" in caplog.text


def test_unknown_columns_are_listed_with_the_option(file):
    path = file("words,north,east\nhello,51.5,-0.1\n")
    with pytest.raises(GeolectError, match=r"words, north, east.*--text-column"):
        read(path)
    with pytest.raises(GeolectError, match=r"words, north, east.*--lat-column"):
        read_located(path, ReadOptions(text_column="words"))
    named = {"text_column": "WORDS", "lat_column": "north", "lon_column": "east"}
    assert rows(path, **named) == [("hello", 51.5, -0.1)]


@pytest.mark.parametrize(
    "lines",
    [
        ["Hello, world", "fine, thanks", "", '"quoted'],
        ["Time, gentlemen, please", "déjà vu"],
        ["[photo] at the beach", "{wow}"],
        ['["quoted"] she said', "12,5 km today"],
    ],
)
@pytest.mark.parametrize("encoding", ["utf-8", "utf-16", "cp1252"])
def test_plain_text_has_a_post_a_line(file, lines, encoding):
    path = file("".join(f"{line}\r\n" for line in lines).encode(encoding), "posts.txt")
    assert read(path)["text"].to_list() == lines


@pytest.mark.parametrize(
    "written",
    [
        "2022-05-13T16:30:00+02:00",
        "2022-05-13 14:30:00+00:00",
        "2022-05-13T14:30:00.000Z",
        "Fri May 13 14:30:00 +0000 2022",
        "13.05.2022 14:30",
        "13/05/2022 14:30",
        "13-05-2022 14:30",
        "5/13/22 14:30",
        "2022-05-13 14:30:00 +0000",
        "5/13/2022 2:30 PM",
        "1652452200",
        "1652452200000",
    ],
)
def test_times_become_utc(file, written):
    expected = datetime(2022, 5, 13, 14, 30, tzinfo=UTC)
    assert read(file(f"text,time\na,{written}\n"))["time"][0] == expected


def test_an_ambiguous_date_is_not_guessed(file, caplog):
    path = file("text,time\na,01/02/2024\n")
    assert read(path)["time"][0] is None and "--time-format" in caplog.text
    assert read(path, time_format="%d/%m/%Y")["time"][0].month == 2


def test_a_workbook_with_titles_and_several_sheets(tmp_path, caplog):
    path = tmp_path / "posts.xlsx"
    with xlsxwriter.Workbook(path) as book:
        book.add_worksheet("Notes").write(0, 0, "Collected in May")
        for name in ("May", "June"):
            sheet = book.add_worksheet(name)
            sheet.write(1, 1, "Our posts")
            sheet.write_row(3, 1, ["ID", "Text", "Lat", "Lon"])
            sheet.write_row(4, 1, ["1500000000000000801", name, 51.5, "-0,1"])
            sheet.write_row(6, 1, [1500000000000000803, 360, 51.5, -0.1])
    assert rows(path, "id", "text", "lon") == [
        ("1500000000000000801", "May", -0.1),
        (None, "360", -0.1),
    ]
    assert "rounded" in caplog.text and "row 7" in caplog.text and "June" in caplog.text
    assert read(path, sheet="june")["text"][0] == "June"


def test_parquet_with_numeric_ids_structs_and_binary_points(tmp_path):
    point = bytes.fromhex("01010000009a9999999999b9bf0000000000c04940")
    table = {"id": [2**62 + 1], "user": [{"id": 7}], "text": ["a"], "geometry": [point], "n": [3]}
    pl.DataFrame(table).write_parquet(tmp_path / "posts")
    found = rows(tmp_path / "posts", "id", "author", "lat", "lon", "n", keep=["n"])
    assert found == [(str(2**62 + 1), "7", 51.5, -0.1, 3)]


@pytest.mark.parametrize(
    "shape",
    [
        "[-0.2, 51.4, 0.0, 51.6]",
        "{'type': 'Polygon', 'coordinates': [[[-0.2, 51.4], [0.0, 51.6]]]}",
        "POLYGON ((-0.2 51.4, 0 51.6))",
        "{'sw': {'lat': 51.4, 'lng': -0.2}, 'ne': {'lat': 51.6, 'lng': 0}}",
    ],
)
def test_a_box_is_never_a_point(file, caplog, shape):
    assert rows(file(f'text,geometry\na,"{shape}"\n')) == [("a", None, None)]
    assert "is not a point" in caplog.text


def test_carriage_returns_in_a_corpus_end_no_line(file):
    path = file("ann\t51.5\t-0.1\ta\rb\rc ||| d\n", "user_info.train")
    assert rows(path) == [("a\rb\rc ||| d", 51.5, -0.1)]


def test_files_joined_end_to_end_lose_their_further_headers(file):
    path = file("\ufefftext,lat,lon\ntext,51.5,-0.1\n" * 2)
    assert rows(path) == [("text", 51.5, -0.1)] * 2


def test_row_names_from_r(file):
    assert rows(file('"text"\t"lat"\t"lon"\n"1"\t"a"\t51.5\t-0.1\n')) == [("a", 51.5, -0.1)]


def test_a_repeated_heading_keeps_its_column_whatever_the_others_are_called(file):
    path = file("a_4,a_4_,a,a,text,lat,lon\n1,2,3,4,hello,51.5,-0.1\n")
    assert rows(path) == [("hello", 51.5, -0.1)]


def test_a_file_cannot_be_read_as_a_frame(file):
    with pytest.raises(GeolectError, match="--format frame is unknown"):
        read(file("text\nhello\n"), format="frame")


def test_rows_of_units_and_totals_are_reported_and_not_learned_from(file, caplog):
    path = file("id,text,lat,lon\n-,,deg,deg\n1,Total,51.5,-0.1\nTotal,,51.5,-0.1\n")
    assert read_located(path, ReadOptions())["id"].to_list() == ["1"]
    assert "Skipped 2 rows with an empty text" in caplog.text
