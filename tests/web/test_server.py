"""Who is refused, and what is left behind."""

import http.client
import json
import os
import re
import signal
import socket
import subprocess
import sys
from contextlib import ExitStack
from queue import Queue
from urllib.parse import quote, urlsplit

import pytest
from samples import PENGUINS

from sureline.web import server


def send(address, path="", body=None, **headers):
    """`path` follows the key, unless it starts with a slash."""
    place = urlsplit(address)
    connection = http.client.HTTPConnection(place.netloc, timeout=60)
    try:
        connection.request(
            "GET" if body is None else "POST", path if path[:1] == "/" else place.path + path, body, headers
        )
        response = connection.getresponse()
        return response.status, response.read(), response.headers
    finally:
        connection.close()


def shown(address, **choices):
    posted = {"choices": choices, "earlier": [], "changed": "", "cancelled": False}
    return json.loads(send(address, "show", json.dumps(posted))[1].splitlines()[-1])["html"]


@pytest.mark.parametrize(
    ("path", "body"),
    [("", None), ("static/screen.js", None), ("files/penguins", None), ("show", b"{}"), ("upload", b"x")],
)
def test_every_request_needs_the_key(address, path, body):
    key = urlsplit(address).path.strip("/")
    assert len(key) >= 32
    assert send(address, path, body)[0] != 403
    for wrong in ("", f"{key[:-1]}/", f"{key}0/", "%E9%8D%B5/"):
        assert send(address, f"/{wrong}{path}", body)[0] == 403


def test_a_foreign_host_or_origin_is_refused(address):
    port = urlsplit(address).port
    for host in ("example.org", f"example.org:{port}", f"127.0.0.1:{port + 1}"):
        assert send(address, Host=host)[0] == 403
    for origin in ("http://example.org", "null", f"http://127.0.0.1:{port + 1}"):
        assert send(address, "upload", b"x", Origin=origin)[0] == 403
    assert send(address, Host=f"localhost:{port}", Origin=f"http://localhost:{port}")[0] == 200


def test_no_socket_is_opened(address):
    upgrade = {"Connection": "Upgrade", "Upgrade": "websocket", "Sec-WebSocket-Version": "13"}
    assert send(address, "/", **upgrade)[0] == 403


def test_the_browser_is_told_to_load_and_send_nothing_else(address):
    policy = send(address)[2]["Content-Security-Policy"]
    assert "default-src 'none'" in policy
    assert "script-src 'self';" in policy
    assert "http" not in policy


def test_it_reads_only_what_it_was_handed(address, tmp_path):
    (private := tmp_path / "private.csv").write_text("secret,b\n1,2\n")
    assert "no longer here" in shown(address, file=str(private))
    assert send(address, "static/../server.py")[0] == send(address, "static/%2E%2E/server.py")[0] == 404
    token = json.loads(send(address, f"upload?name={quote(str(private))}", b"mine,b\n3,4\n")[1])["token"]
    assert "mine" in shown(address, file=token)
    assert private.read_text() == "secret,b\n1,2\n"
    assert send(address, f"files/{token}")[2]["Content-Disposition"] == 'attachment; filename="private.csv"'


@pytest.mark.parametrize("body", [b"x" * 101, iter([b"x" * 101])], ids=["declared", "chunked"])
def test_an_upload_past_the_limit_is_refused(address, monkeypatch, body):
    monkeypatch.setattr("sureline.web.routes.MOST_BYTES", 100)
    status, reply, _ = send(address, "upload?name=big.csv", body)
    assert status == 413
    assert "up to 500 MB" in json.loads(reply)["problem"]


def test_a_missing_file_and_a_taken_port_are_named(cli):
    assert "nothing.csv" in cli("app", "nothing.csv", "--no-browser").error
    with socket.create_server(("127.0.0.1", 0)) as taken:
        assert "is taken" in cli("app", "--port", taken.getsockname()[1], "--no-browser").error


@pytest.mark.skipif(sys.platform != "linux", reason="elsewhere other users cannot see what a browser is given")
def test_the_browser_is_opened_without_the_key_among_its_arguments(browser, address, tmp_path, monkeypatch):
    given = Queue()
    monkeypatch.setenv("HOME", str(tmp_path))
    monkeypatch.setattr(server.webbrowser, "open", given.put)
    with ExitStack() as cleanup, browser.new_context() as context:
        server._open_browser(address, cleanup)
        opened, page = given.get(timeout=60), context.new_page()
        assert urlsplit(address).path not in opened
        assert [each.stat().st_mode & 0o777 for each in tmp_path.glob("sureline*")] == [0o700]
        page.goto(opened, wait_until="commit")
        page.wait_for_selector("#view button", timeout=60_000)
        assert page.url == address
    assert not list(tmp_path.glob("sureline*"))


@pytest.mark.skipif(sys.platform == "win32", reason="it sends signals")
@pytest.mark.parametrize("ending", ["SIGINT", "SIGTERM", "SIGHUP"])
def test_it_prints_one_line_listens_on_loopback_and_leaves_nothing(tmp_path, ending):
    import psutil

    with subprocess.Popen(
        [sys.executable, "-m", "sureline", "app", PENGUINS, "--port", "0", "--no-browser", "--lang", "ja"],
        stdout=subprocess.PIPE,
        stderr=subprocess.PIPE,
        encoding="utf-8",
        env=os.environ | {"TMPDIR": str(tmp_path)},
        preexec_fn=lambda: signal.signal(getattr(signal, ending), signal.SIG_DFL),  # it may be ignored here
    ) as app:
        try:
            address = re.search(r"http://\S+", app.stdout.readline())[0]
            assert send(address, "upload?name=a.csv", b"a,b\n1,2\n")[0] == 200
            assert len(list(tmp_path.rglob("*.csv"))) == 1
            assert {each.laddr.ip for each in psutil.Process(app.pid).net_connections()} == {"127.0.0.1"}
            if ending == "SIGINT":
                token = re.search(r'"file": "(\w+)"', send(address)[1].decode())[1]
                assert re.search("(?s)目的変数.*bill_length_mm", shown(address, file=token))
                posted = {"choices": {"file": token, "formula": "year ~ 1"}, "what": "model.json"}
                made = json.loads(send(address, "download", json.dumps(posted))[1].splitlines()[-1])["download"]
                assert b"year" in send(address, made)[1]
                assert not psutil.Process(app.pid).children()
        finally:
            app.send_signal(getattr(signal, ending))
        assert app.communicate(timeout=60) == ("", "")
    assert app.returncode == (0 if ending == "SIGINT" else 128 + getattr(signal, ending))
    assert not list(tmp_path.iterdir())
