"""The HTML report in Firefox, through geckodriver. .ci/run installs both."""

import base64
import io
import json
import os
import shutil
import socket
import subprocess
import time
import urllib.request

import pytest
from pypdf import PdfReader
from support import ROOT, free_port, require

import reportgen

PROGRAMS = os.pathsep.join(
    [str(ROOT / ".tools/firefox/bin/FirefoxApp"), str(ROOT / ".tools/firefox/bin"), os.environ["PATH"]]
)


def send(address, body=None, method="POST"):
    """A WebDriver command."""
    data = None if body is None else json.dumps(body).encode()
    request = urllib.request.Request(address, data, {"Content-Type": "application/json"}, method=method)
    with urllib.request.build_opener(urllib.request.ProxyHandler({})).open(request, timeout=180) as response:
        return json.load(response)["value"]


def wait_for(port):
    for _ in range(300):
        with socket.socket() as probe:
            if probe.connect_ex(("127.0.0.1", port)) == 0:
                return
        time.sleep(0.1)


@pytest.fixture
def session():
    firefox = require(shutil.which("firefox", path=PROGRAMS), "Firefox")
    driver = require(shutil.which("geckodriver", path=PROGRAMS), "geckodriver")
    port = free_port()
    with socket.socket() as dead_end, subprocess.Popen([driver, f"--port={port}", "--websocket-port=0"]) as running:
        dead_end.bind(("127.0.0.1", 0))  # as its proxy, so that Firefox's own services reach nothing
        proxy = f"127.0.0.1:{dead_end.getsockname()[1]}"
        preferences = {"network.dns.disabled": True, "network.proxy.failover_direct": False}
        wanted = {
            "proxy": {"proxyType": "manual", "httpProxy": proxy, "sslProxy": proxy},
            "moz:firefoxOptions": {"binary": firefox, "args": ["-headless"], "prefs": preferences},
        }
        try:
            wait_for(port)
            started = send(f"http://127.0.0.1:{port}/session", {"capabilities": {"alwaysMatch": wanted}})
            address = f"http://127.0.0.1:{port}/session/{started['sessionId']}"
            yield address
            send(address, method="DELETE")
        finally:
            running.terminate()


SLIDE = """const slider = document.querySelector('.explorer input');
    slider.value = 3;
    slider.dispatchEvent(new Event('input'));"""
AT_HANDLE_AND_SHOWN = """const explorer = document.querySelector('.explorer:not([hidden])');
    const shown = [...explorer.querySelectorAll('[data-column]')].map(slot => slot.textContent);
    return [JSON.parse(explorer.dataset.rows)[explorer.querySelector('input').value].split('|'), shown];"""


@pytest.mark.integration
def test_an_example_shows_slides_and_prints(session, tmp_path):
    def run(script):
        return send(f"{session}/execute/sync", {"script": script, "args": []})

    reportgen.run(ROOT / "configs/digits-nine.yaml", tmp_path, formats=["html"])
    send(f"{session}/url", {"url": (tmp_path / "report.html").as_uri()})
    assert run("return document.querySelector('h1').innerText") == "Is this digit a nine?"
    assert run("return document.documentElement.scrollWidth <= innerWidth")
    assert run("return document.querySelector('#curves svg').getBoundingClientRect().height") > 200

    before = run(AT_HANDLE_AND_SHOWN)
    run(SLIDE)
    at_handle, shown = run(AT_HANDLE_AND_SHOWN)
    assert at_handle == shown != before[1]
    send(f"{session}/refresh", {})  # Firefox restores a form on reloading, too
    at_handle, shown = run(AT_HANDLE_AND_SHOWN)
    assert at_handle == shown

    pdf = base64.b64decode(send(f"{session}/print", {"page": {"width": 21, "height": 29.7}}))
    texts = [page.extract_text() for page in PdfReader(io.BytesIO(pdf)).pages]
    assert len(texts) <= 6
    assert "Ranking" in "".join(texts) and "Glossary" not in "".join(texts)
