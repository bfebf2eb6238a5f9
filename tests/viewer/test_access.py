"""Only the one who started it gets in, and only to the inputs."""

import json
import signal
import socket
import time
from urllib.parse import urlsplit

import psutil
import pytest

from tests.support.running import TESTDATA, cli
from tests.support.viewing import get, mark, request, served

FAULTY = TESTDATA / "faulty"
CHANGE = json.dumps({"items": [[0, None]], "action": "leave out"})


def test_it_wants_the_token(view, tmp_path):
    url, other = view(FAULTY).url, view(FAULTY).url
    root, token = url[:-33], url[-33:-1]
    assert request(url)[0] == 200 and request(url.rstrip("/"))[2]["Location"] == f"{token}/"
    for start in ("", f"{token[:-1]}/", f"{token}0/", f"{other[-33:]}", "%C3%A9/"):
        for route in ("", "main.js", "state", "picture?row=0"):
            status, body, _ = request(root, start + route)
            assert status == 403 and token.encode() not in body
        assert request(root, start + "marks", "POST", CHANGE)[0] == 403
    assert not list(tmp_path.iterdir())


def test_it_checks_host_and_origin(view, tmp_path):
    url = view(FAULTY, allow_host="hub.example").url
    for host in ("localhost:9999", "[::1]:9999", "hub.example", "HUB.example:443"):  # A tunnel has a port of its own.
        assert request(url, "state", Host=host)[0] == 200
    for host in ("other.example", "127.0.0.1.other.example", "hub.example.other.example", "", "["):
        assert request(url, "state", Host=host)[0] == 403
    for origin in ("http://other.example", "null", "http://127.0.0.1:1", ""):
        assert request(url, "marks", "POST", CHANGE, Origin=origin)[0] == 403
    assert not list(tmp_path.iterdir())
    for origin in (f"http://{urlsplit(url).netloc}", "https://hub.example"):
        assert request(url, "marks", "POST", CHANGE, Origin=origin)[0] == 200
    assert "default-src 'none'" in request(url)[2]["Content-Security-Policy"]


def test_no_request_reads_a_file_outside_the_inputs(view, tmp_path):
    url, outside = view(FAULTY).url, TESTDATA / "tensorflow/shapes.tfrecord"
    for path in ("../server.py", "%2e%2e/server.py", "..%2fserver.py", str(outside), "page/main.js"):
        assert request(url, path)[0] == 404
    for path in (f"find?text={outside}%230", f"picture?row={outside}", "picture?row=-1", "record?row=24"):
        assert request(url, path)[0] == 400
    for path in ("picture?side=99999", "items?length=99999999", "items?sort=__class__", "picture?camera=x"):
        assert request(url, path)[0] == 400
    for items in ([[24, None]], [[0, 99]], [[0, -1]], [["a"]]):
        mark(url, items, status=400)
    assert request(url, "marks", "POST", "{")[0] == 400 and not list(tmp_path.iterdir())


def test_odd_requests_get_an_answer_and_leave_no_traceback(view, tmp_path, caplog):
    url = view(FAULTY).url
    address = urlsplit(url)
    with socket.create_connection(("127.0.0.1", address.port)) as dropped:
        dropped.sendall(f"POST {address.path}marks HTTP/1.1\r\nHost: localhost\r\nContent-Length: 9\r\n\r\n".encode())
    assert get(url, "items", name="\0")["total"] == 0
    for body in (CHANGE.replace("action", "acton"), '{"x":' + "[" * 100_000):
        assert request(url, "marks", "POST", body)[0] == 400
    assert not list(tmp_path.iterdir()) and not caplog.records


def test_a_port_in_use_is_an_error():
    with socket.create_server(("127.0.0.1", 0)) as taken:
        port = taken.getsockname()[1]
        result = cli("view", FAULTY, "--port", port, "--no-browser", status=2)
    assert f"port {port} is in use" in result.stderr and not result.stdout


@pytest.mark.parametrize("jobs", [1, 2])
def test_it_listens_on_loopback_and_ends_on_ctrl_c_with_the_next_command(jobs, tmp_path):
    with served(FAULTY, "--jobs", jobs, cwd=tmp_path) as (process, url):
        family = [psutil.Process(process.pid), *psutil.Process(process.pid).children()]
        listening = [one.laddr.ip for member in family for one in member.net_connections() if one.status == "LISTEN"]
        assert listening == ["127.0.0.1"] and get(url, "state")["records"]
        mark(url, [[0, None]])
        with socket.create_connection(("127.0.0.1", urlsplit(url).port)):  # A browser keeps its connections open.
            time.sleep(0.1)
            process.send_signal(signal.SIGINT)
            output, errors = process.communicate(timeout=20)
    assert (process.returncode, errors) == (0, "")
    assert output.splitlines()[-1].startswith("Next: recordkit repair ")
    assert not [member for member in family if member.is_running()]
