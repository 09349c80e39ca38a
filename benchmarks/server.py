"""The server's latency, batch rate, and behaviour under 32 clients: server.py MODEL [SECONDS].

MODEL is trained on `london`, whose test posts are the requests. Memory is read from /proc.
"""

import http.client
import json
import re
import statistics
import subprocess
import sys
import time
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from pathlib import Path

import polars as pl
from harness import GEOLECT, corpus, header, row, timed

import geolect

BATCHES = 5
CLIENTS = 32
SINGLE_REQUESTS = 2000


def client(port):
    """A function that posts JSON over one kept-alive connection."""
    connection = http.client.HTTPConnection("127.0.0.1", port)

    def post(path, body):
        connection.request("POST", path, json.dumps(body), {"Content-Type": "application/json"})
        return json.loads(connection.getresponse().read())

    return post


def resident_mb(process):
    return (
        int(re.search(r"VmRSS:\s+(\d+)", Path(f"/proc/{process.pid}/status").read_text())[1]) / 1e3
    )


def load(port, texts, expected, first, until):
    """One client's requests, errors and wrong answers. Every tenth request is a batch of 20."""
    post, requests, errors, wrong = client(port), 0, 0, 0
    while time.perf_counter() < until:
        at = (first + 7 * requests) % len(texts)
        requests += 1
        try:
            if requests % 10:
                wrong += post("/locate", {"text": texts[at]}) != expected[at]
            else:
                answers = post("/locate/batch", {"texts": texts[at : at + 20]})["predictions"]
                wrong += answers != expected[at : at + 20]
        except (OSError, http.client.HTTPException, ValueError, KeyError):
            post, errors = client(port), errors + 1
    return requests, errors, wrong


def batch_rate(port, body, connections):
    """Posts a second, with the client's own writing and parsing of JSON."""

    def send(post):
        for _ in range(BATCHES):
            post("/locate/batch", body)["predictions"]

    clients = [client(port) for _ in range(connections)]
    with ThreadPoolExecutor(connections) as pool:
        seconds = timed(lambda: list(pool.map(send, clients)), repeat=3)[0]
    return connections * BATCHES * len(body["texts"]) / seconds


def measure(model, server, port, seconds):
    texts = pl.read_parquet(corpus("london", "test"))["text"].to_list()
    expected, post = model.locate(texts).to_dicts(), client(port)
    header("Server", "Measured")

    waits = [timed(lambda t=t: post("/locate", {"text": t}))[0] for t in texts[:SINGLE_REQUESTS]]
    percentiles = statistics.quantiles(waits, n=100)
    row(
        "One post: median, 99th percentile",
        f"{percentiles[49] * 1e3:.1f} ms, {percentiles[98] * 1e3:.1f} ms",
    )

    for size in (1000, len(texts)):
        batch = texts[:size]
        library = size / timed(lambda b=batch: model.locate(b), repeat=7)[0]
        for layout, connections in (("rows", 1), ("columns", 1), ("columns", 2)):
            served = batch_rate(port, {"texts": batch, "layout": layout}, connections)
            row(
                f"Batches of {size:,}, as {layout}, {connections} at a time",
                f"{served:,.0f} posts/s, {served / library:.0%} of the library's",
            )

    until, memory = time.perf_counter() + seconds, []
    with ThreadPoolExecutor(CLIENTS) as pool:
        clients = [pool.submit(load, port, texts, expected, 300 * n, until) for n in range(CLIENTS)]
        for _ in range(6):
            time.sleep(seconds / 6)
            memory.append(f"{resident_mb(server):.0f}")
    requests, errors, wrong = map(sum, zip(*(each.result() for each in clients), strict=True))
    outcome = f"{requests:,} requests, {errors} errors, {wrong} wrong answers"
    row(f"{CLIENTS} clients for {seconds:g} s", outcome)
    row(f"Memory every {seconds / 6:g} s", f"{', '.join(memory)} MB")


@contextmanager
def serving(path):
    """The process and the port of `geolect serve`."""
    command = [*GEOLECT, "serve", path, "--port", "0"]
    with subprocess.Popen(command, stderr=subprocess.PIPE, text=True) as server:
        try:
            line = next(line for line in server.stderr if line.startswith("Serving"))
            yield server, int(re.search(r":(\d+)", line)[1])
        finally:
            server.terminate()


def main(path, seconds=30):
    with serving(path) as (server, port):
        measure(geolect.load(path), server, port, float(seconds))


if __name__ == "__main__":
    main(*sys.argv[1:]) if len(sys.argv) > 1 else sys.exit(__doc__)
