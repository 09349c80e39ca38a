import functools
import os
import shutil
import socket
import threading
from contextlib import ExitStack, contextmanager

import lisbon
import pytest

import geolect

FLAGS = [
    *("--disable-gpu", "--disable-quic", "--no-first-run", "--disable-sync"),
    *("--disable-background-networking", "--disable-component-update"),
]


@pytest.fixture(scope="session")
def trained():
    """A method's model of the generated city, with the districts as labels."""
    posts = lisbon.posts(2500)

    @functools.cache
    def train(method):
        model = geolect.create(method, [] if method == "fusion" else ["grid=20"])
        return model.fit(
            posts["text"], posts["lat", "lon"], authors=posts["author"], labels=posts["district"]
        )

    return train


@pytest.fixture(scope="session")
def fusion(trained):
    return trained("fusion")


@pytest.fixture(scope="session")
def with_profiles():
    """A model of the generated city in which most authors' profiles name their district."""
    posts = lisbon.posts(1200)
    profiles = [f"the {name}" if row % 4 else "" for row, name in enumerate(posts["district"])]
    also = {"profile_location": profiles}
    return geolect.create("fusion").fit(
        posts["text"], posts["lat", "lon"], authors=range(len(posts)), also=also
    )


@pytest.fixture(scope="session")
def city_files(trained, tmp_path_factory):
    """A folder with test.csv and the models fusion and lockde-scop."""
    folder = tmp_path_factory.mktemp("lisbon")
    lisbon.posts(400, seed=1).write_csv(folder / "test.csv")
    for method in ("fusion", "lockde-scop"):
        trained(method).save(folder / method)
    return folder


@pytest.fixture(scope="module")
def serving():
    """Start an application on a free loopback port, and return its address."""
    uvicorn = pytest.importorskip("uvicorn", reason="needs the serve extra")

    @contextmanager
    def running(app):
        server = uvicorn.Server(uvicorn.Config(app, log_config=None, access_log=False))
        with socket.create_server(("127.0.0.1", 0)) as listener:
            listener.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
            thread = threading.Thread(target=server.run, args=[[listener]])
            thread.start()
            try:
                yield f"http://127.0.0.1:{listener.getsockname()[1]}"
            finally:
                server.should_exit = True
                thread.join()

    with ExitStack() as stack:
        yield lambda app: stack.enter_context(running(app))


@pytest.fixture(scope="module")
def browser():
    playwright = pytest.importorskip("playwright.sync_api", reason="needs playwright")
    names = [os.environ.get("GEOLECT_CHROMIUM", "chromium"), "chromium-browser", "google-chrome"]
    if not (path := next(filter(None, map(shutil.which, names)), None)):
        pytest.skip("needs Chromium on PATH (or GEOLECT_CHROMIUM), as from: apt install chromium")
    with playwright.sync_playwright() as driver:
        yield driver.chromium.launch(executable_path=path, args=FLAGS)
