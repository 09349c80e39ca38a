import json
import logging
import re
import socket
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor

import httpx
import lisbon
import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

pytest.importorskip("fastapi", reason="needs the serve extra")

import geolect
from geolect import GeolectError
from geolect.geo.towns import nearest_towns
from geolect.views.server import create_app
from geolect.views.server.hosts import host_pattern
from geolect.views.server.page import OPEN_STREET_MAP

JSON = {"Content-Type": "application/json"}


@pytest.fixture(scope="module")
def client(serving, fusion):
    hosts = ["maps.test", "Lab.test:8000", "2001:DB8:0::1", "[2001:db8::2]:8000"]
    address = serving(create_app(fusion, hosts=hosts, max_request_bytes=100_000))
    with httpx.Client(base_url=address, trust_env=False, timeout=60) as client:
        yield client


@given(st.text(st.characters(), max_size=30))
def test_any_post_gets_the_librarys_answer(client, fusion, text):
    answer = client.post("/locate", content=json.dumps({"text": text}), headers=JSON)
    assert answer.json() == fusion.locate([text]).row(0, named=True)


def test_batches_options_and_authors(client, fusion):
    texts, authors = ["tower", None, "airport"], ["a", "b", "a"]
    for options in ({}, {"top": 2}, {"authors": authors}, {"max_radius_km": 1}):
        answer = client.post("/locate/batch", json={"texts": texts, **options}).json()
        assert answer["predictions"] == fusion.locate(texts, **options).to_dicts()
    assert client.post("/locate/batch", json={"texts": []}).json() == {"predictions": []}


@pytest.mark.parametrize("texts", [[], ["tower", None, "airport"]])
def test_a_batch_comes_as_columns_if_asked(client, fusion, texts):
    answer = client.post("/locate/batch", json={"texts": texts, "top": 2, "layout": "columns"})
    assert answer.json()["predictions"] == fusion.locate(texts, top=2).to_dict(as_series=False)


def test_other_columns_reach_the_model(serving, with_profiles):
    also = {"profile_location": ["airport", None]}
    expected = with_profiles.locate(["rain", "rain"], also=also).to_dicts()
    assert expected[0] != expected[1]
    with httpx.Client(base_url=serving(create_app(with_profiles)), trust_env=False) as client:
        assert client.get("/health").json()["also"] == ["profile_location"]
        batch = client.post("/locate/batch", json={"texts": ["rain", "rain"], "also": also})
        assert batch.json()["predictions"] == expected
        post = {"text": "rain", "also": {"profile_location": "airport"}}
        assert client.post("/locate", json=post).json() == expected[0]
        assert client.post("/explain", json=post).json()["words"][0]["word"] == "airport"
        short = client.post("/locate/batch", json={"texts": ["rain"], "also": also})
        assert short.status_code == 422 and "profile_location" in short.json()["detail"]


def test_a_small_request_cannot_ask_for_a_huge_answer(client):
    batch = {"texts": [""] * 5001, "top": 50}
    refused = client.post("/locate/batch", json=batch)
    assert refused.status_code == 422 and "5,000 predictions at a time" in refused.json()["detail"]
    assert client.post("/locate/batch", json=batch | {"authors": [""] * 5001}).status_code == 422
    pooled = client.post("/locate/batch", json=batch | {"authors": ["a"] * 5001})
    assert len(pooled.json()["predictions"]) == 1


def test_concurrent_clients_get_their_own_answers(client, fusion):
    texts = lisbon.posts(96, seed=2)["text"].to_list()
    with ThreadPoolExecutor(16) as pool:
        answers = list(pool.map(lambda t: client.post("/locate", json={"text": t}).json(), texts))
    assert answers == [fusion.locate([text]).row(0, named=True) for text in texts]


def test_health_explanation_and_docs(client):
    assert client.get("/health").json()["status"] == "ok"
    assert client.post("/explain", json={"text": "a tower"}).json()["words"][0]["word"] == "tower"
    paths, page = client.get("/openapi.json").json()["paths"], client.get("/docs").text
    assert set(paths) == {"/locate", "/locate/batch", "/explain", "/health"}
    assert all(f"{path}</code>" in page for path in paths) and "<script" not in page


def test_the_docs_give_every_field_and_limit(client):
    page = client.get("/docs").text
    batch = client.post("/locate/batch", json={"texts": ["a"], "authors": ["b"], "top": 1})
    word = client.post("/explain", json={"text": "a"}).json()["words"][0]
    fields = [*batch.json()["predictions"][0], *word]
    assert [field for field in fields if f"<code>{field}</code>" not in page] == []
    limits = ["Up to 50.", "50,000 items", "250,000", "50,000 char", "1,000 char", "0.1 MB"]
    assert [limit for limit in limits if limit not in page] == []


@pytest.mark.parametrize(
    ("path", "body", "cause"),
    [
        ("/locate", '{"txt": "secretword"}', "text: Field required"),
        ("/locate", '{"text": "secretword"', "JSON"),
        ("/locate", '{"text": "secretword", "top": 999}', "top"),
        ("/locate", '{"text": "secretword", "within": [0, 0, 1, 1]}', "knows no place"),
        ("/locate", '{"text": "secretword", "max_radius_km": NaN}', "max_radius_km"),
        ("/locate", '{"text": "a", "also": {"profile": "secretword"}}', "does not read"),
        ("/locate/batch", '{"texts": "secretword"}', "list"),
        ("/locate/batch", '{"texts": ["secretword"], "authors": []}', "authors"),
        ("/locate/batch", '{"texts": ["secretword"], "authors": ["\\ud800"]}', "authors"),
        ("/page/ground", '{"south": 1, "west": 1, "north": 1, "east": 1, "pixels": 9}', "area"),
    ],
)
def test_a_bad_request_is_told_why_and_its_text_goes_nowhere(client, caplog, path, body, cause):
    with caplog.at_level(logging.INFO):
        answer = client.post(path, content=body, headers=JSON)
    assert answer.status_code == 422 and cause in answer.json()["detail"]
    assert "secretword" not in answer.text + caplog.text


def test_a_body_that_is_not_marked_as_json_is_told_so(client):
    assert "Content-Type" in client.post("/locate", data={"text": "a"}).json()["detail"]


def test_a_large_request_is_refused_with_or_without_its_length(client):
    body = json.dumps({"text": "a" * 100_000}).encode()
    for content in (body, iter([body[:60_000], body[60_000:]])):
        assert client.post("/locate", content=content, headers=JSON).status_code == 413


@pytest.mark.parametrize(
    ("host", "status"),
    [
        *[(host, 200) for host in ("localhost:1", "[::1]:1", "maps.test", "lab.test:8000")],
        *[(host, 200) for host in ("[2001:db8::1]:8000", "[2001:db8::2]")],
        *[(host, 400) for host in ("localhost.other.test", "[2001:db8::3]")],
    ],
)
def test_only_known_host_headers_are_answered(client, host, status):
    assert client.get("/health", headers={"Host": host}).status_code == status


@pytest.mark.parametrize(
    ("typed", "pattern"),
    [
        ("https://maps.test:8443/geolect/", "maps.test"),
        ("bücher.test", "xn--bcher-kva.test"),
        ("*.maps.test:80", "*.maps.test"),
        ("192.0.2.1:8000", "192.0.2.1"),
        ("fe80::1%eth0", "[fe80::1]"),
        ("*", "*"),
    ],
)
def test_a_host_is_spelled_as_clients_send_it(typed, pattern):
    assert host_pattern(typed) == pattern


@pytest.mark.parametrize("typed", ["", "a*.test", "a.test,b.test", "a.test:http", "1::2::3"])
def test_a_host_that_could_never_match_is_refused(typed):
    with pytest.raises(GeolectError, match="a host is"):
        host_pattern(typed)


def page_answer(client, text):
    return client.post("/page/answer", json={"post": {"text": text}}).json()["content"]


def test_the_page_names_places_as_locate_does_and_no_two_alike(client, fusion):
    for text in lisbon.posts(20, seed=3)["text"]:
        answer = page_answer(client, text)
        assert answer["best"].items() >= fusion.locate([text]).row(0, named=True).items()
        places = answer["candidates"]
        towns = nearest_towns([[place["lat"], place["lon"]] for place in places])["nearest_town"]
        assert places[0]["name"].startswith(towns[0])
        assert len({place["name"] for place in places}) == len(places)


def test_places_that_share_a_town_are_told_apart_by_the_way_between_them(serving):
    points = np.array([(-24.0, 125.0), (-24.01, 125.01)]).repeat([60, 40], axis=0)  # a desert
    model = geolect.create("fusion").fit(["hello"] * 100, points, authors=range(100))
    with httpx.Client(base_url=serving(create_app(model)), trust_env=False) as client:
        assert page_answer(client, "hello")["candidates"][1]["name"] == (
            "1.51 km south-east of place 1"
        )


def test_a_text_too_long_to_explain_still_gets_the_apis_answer_on_the_page(client):
    text = "rain " * 10_001 + "tower"
    answer = page_answer(client, text)
    assert answer["best"].items() >= client.post("/locate", json={"text": text}).json().items()
    assert answer["word_count"] is None


def test_openstreetmaps_tiles_get_its_credit(serving, fusion):
    address = serving(create_app(fusion, tiles=OPEN_STREET_MAP))
    assert "OpenStreetMap</a> contributors" in httpx.get(address, trust_env=False).text


def test_a_tile_address_must_be_one(fusion):
    with pytest.raises(GeolectError, match="tile address"):
        create_app(fusion, tiles="http://tiles.test; script-src */{z}/{x}/{y}")


def test_a_port_in_use_is_a_clear_error(cli, city_files):
    with socket.create_server(("127.0.0.1", 0)) as taken:
        status, _, err = cli("serve", city_files / "fusion", "--port", taken.getsockname()[1])
    assert status == 2 and "another --port" in err


def test_the_command_logs_no_text_and_stops_despite_a_stalled_upload(city_files):
    command = [sys.executable, "-m", "geolect", "serve", city_files / "fusion", "--port", "0"]
    piped = {"stdout": subprocess.PIPE, "stderr": subprocess.STDOUT, "text": True}
    with subprocess.Popen(command, **piped) as server:
        try:
            line = next(line for line in server.stdout if line.startswith("Serving"))
            port = int(re.search(r"http://127\.0\.0\.1:(\d+)", line)[1])
            with socket.create_connection(("127.0.0.1", port)) as stalled:
                stalled.sendall(
                    b"POST /locate HTTP/1.1\r\nHost: localhost\r\nContent-Length: 99\r\n\r\n{"
                )
                address = f"http://127.0.0.1:{port}/locate?q=secretword"
                assert httpx.post(address, json={"text": "secretword"}, trust_env=False).is_success
                server.terminate()
                said = server.communicate(timeout=60)[0]
        finally:
            server.kill()
    assert "secretword" not in said and len(said.splitlines()) == 1
