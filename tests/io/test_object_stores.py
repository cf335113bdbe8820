"""Against servers on loopback, with dummy keys."""

import hashlib
import http.server
import io
import re
import sys
import threading
from contextlib import contextmanager
from functools import partial

import fsspec
import pandas as pd
import pytest
from fsspec.implementations.memory import MemoryFileSystem
from fsspec.utils import infer_storage_options
from support import CLEAN, CLEAN_NUMBERS, free_port

SECRET = "dummy-secret-key"


@pytest.fixture(scope="module")
def bucket():
    import boto3
    from moto.server import ThreadedMotoServer

    port = free_port()
    settings = {
        "AWS_ACCESS_KEY_ID": "dummy-key-id",
        "AWS_SECRET_ACCESS_KEY": SECRET,
        "AWS_DEFAULT_REGION": "us-east-1",
        "AWS_ENDPOINT_URL": f"http://127.0.0.1:{port}",
        "AWS_EC2_METADATA_DISABLED": "true",
        "NO_PROXY": "127.0.0.1",
    }
    with pytest.MonkeyPatch.context() as patch:
        for name, value in settings.items():
            patch.setenv(name, value)
        server = ThreadedMotoServer("127.0.0.1", port, verbose=False)
        server.start()
        store = boto3.resource("s3", endpoint_url=settings["AWS_ENDPOINT_URL"]).create_bucket(Bucket="audits")
        frame = pd.read_csv(io.StringIO(CLEAN))
        objects = {
            "one.csv": CLEAN.encode(),
            "parts/0.parquet": frame[:2].to_parquet(),
            "parts/1.parquet": frame[2:].to_parquet(),
            "parts/_SUCCESS": b"",
        }
        for key, body in objects.items():
            store.put_object(Key=key, Body=body)
        yield store
        server.stop()


@pytest.mark.parametrize("key", ["one.csv", "parts", "parts/", "parts/*.parquet"])
def test_objects_folders_and_globs(project, bucket, key):
    assert project.evaluate(name=f"s3://audits/{key}", engine="streaming").numbers() == CLEAN_NUMBERS


def test_an_object_is_hashed_and_verified_and_its_keys_stay_secret(project, bucket):
    bucket.put_object(Key="changing.csv", Body=CLEAN.encode())
    project.configure(name="s3://audits/changing.csv")
    assert project.run().status == 0
    assert project.results()["provenance"]["inputs"][0]["sha256"] == hashlib.sha256(CLEAN.encode()).hexdigest()
    assert not [path for path in project.out.rglob("*.*") if "dummy-" in path.read_text()]
    assert project.cli("verify", project.out).status == 0
    bucket.put_object(Key="changing.csv", Body=CLEAN.replace("0.9", "0.8").encode())
    assert "input s3://audits/changing.csv" in project.cli("verify", project.out).out


@pytest.mark.parametrize("url", ["s3://audits/absent.csv", "s3://absent/one.csv", f"s3://id:{SECRET}x@audits/one.csv"])
def test_faults_name_the_url_without_its_secret(project, bucket, url):
    message = project.refusal(name=url)
    assert ".csv" in message
    assert SECRET not in message


def test_a_signed_url_is_stored_without_its_signature(project, bucket):
    url = bucket.meta.client.generate_presigned_url("get_object", {"Bucket": "audits", "Key": "one.csv"})
    assert "dummy-key-id" in url
    project.configure(name=url)
    assert project.run().status == 0
    assert project.results().numbers() == CLEAN_NUMBERS
    assert not [path for path in project.out.rglob("*.*") if "dummy-" in path.read_text()]


@contextmanager
def serving(handler):
    with http.server.ThreadingHTTPServer(("127.0.0.1", 0), handler) as server, pytest.MonkeyPatch.context() as patch:
        patch.setenv("NO_PROXY", "127.0.0.1")
        threading.Thread(target=server.serve_forever, daemon=True).start()
        try:
            yield f"http://127.0.0.1:{server.server_port}"
        finally:
            server.shutdown()


@pytest.mark.integration
def test_a_server_without_range_requests_is_named(project):
    project.write("served/data.csv", CLEAN)
    with serving(partial(http.server.SimpleHTTPRequestHandler, directory=project.folder / "served")) as host:
        assert "must answer range requests" in project.refusal(name=f"{host}/data.csv")


SIGNED = "/a%2Fb%3Dc/my%20data.csv?signature=x%2Fy%3D%3A"


class ExactPaths(http.server.BaseHTTPRequestHandler):
    """Like a store that checks a signature, it knows its file under one spelling only."""

    def do_GET(self):
        first, last = re.findall(r"\d+", self.headers.get("Range", f"0-{len(CLEAN)}"))
        body = CLEAN.encode()[int(first) : int(last) + 1]
        self.send_response({SIGNED: 206 if "Range" in self.headers else 200, "/moved.csv": 302}.get(self.path, 404))
        self.send_header("Location", SIGNED)
        self.send_header("Content-Length", str(len(body)))
        self.end_headers()
        self.wfile.write(body)


@pytest.mark.parametrize("path", [SIGNED, SIGNED.replace("%20", " "), "/moved.csv"])
@pytest.mark.parametrize("chain", ["", "simplecache::"])
@pytest.mark.integration
def test_escapes_in_a_web_address_reach_the_server_as_written(project, chain, path):
    with serving(ExactPaths) as host:
        assert project.evaluate(name=chain + host + path).numbers() == CLEAN_NUMBERS


class HostedFiles(MemoryFileSystem):
    """As with FTP, the host and the login are options of the file system, and no part of its paths."""

    protocol = "hosted"

    def __init__(self, host, password):
        super().__init__()
        assert (host, password) == ("files", SECRET)

    @classmethod
    def _strip_protocol(cls, path):
        return infer_storage_options(path)["path"].rstrip("/")

    @staticmethod
    def _get_kwargs_from_urls(url):
        return {key: infer_storage_options(url).get(key) for key in ("host", "password")}


@pytest.mark.parametrize("path", ["/parts", "/parts/", "/parts/*/*.csv"])
def test_parts_keep_the_host_and_hide_the_login(project, path):
    fsspec.register_implementation("hosted", HostedFiles, clobber=True)
    lines = CLEAN.splitlines(keepends=True)
    for who, rows in (("a", lines[1:3]), ("b", lines[3:])):
        fsspec.filesystem("memory").pipe(f"/parts/who={who}@x.com/0.csv", "".join([lines[0], *rows]).encode())
    found = project.evaluate(name=f"hosted://me:{SECRET}@files{path}")
    assert found.numbers() == CLEAN_NUMBERS
    assert found["provenance"]["inputs"][1]["name"] == "hosted://***@files/parts/who=b@x.com/0.csv"
    assert SECRET not in str(found)


def test_an_at_sign_in_a_key_is_no_login(project, bucket):
    bucket.put_object(Key="who=a@x.com/0.csv", Body=CLEAN.encode())
    project.configure(name="s3://audits/who=a@x.com/")
    assert project.run().status == 0
    assert project.results()["provenance"]["inputs"][0]["name"] == "s3://audits/who=a@x.com/0.csv"
    assert project.cli("verify", project.out).status == 0


def test_a_delta_table_and_a_chain_in_an_object_store(project, bucket):
    bucket.put_object(Key="table/0.parquet", Body=pd.read_csv(io.StringIO(CLEAN)).to_parquet())
    assert project.evaluate(name="simplecache::s3://audits/table/*.parquet").numbers() == CLEAN_NUMBERS
    bucket.put_object(Key="table/_delta_log/0.json", Body=b"{}")
    assert "Delta table" in project.refusal(name="s3://audits/table/*.parquet")


def test_a_missing_extra_gives_the_install_command(project, bucket, monkeypatch):
    monkeypatch.setitem(sys.modules, "fsspec", None)
    assert "pip install '.[cloud]'" in project.refusal(name="s3://audits/one.csv")
