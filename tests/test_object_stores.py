"""Against servers on loopback, with dummy keys."""

import hashlib
import http.server
import io
import sys
import threading
from functools import partial

import boto3
import pandas as pd
import pytest
from moto.server import ThreadedMotoServer
from support import CLEAN, CLEAN_NUMBERS, free_port

SECRET = "dummy-secret-key"


@pytest.fixture(scope="module")
def bucket():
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


def test_a_server_without_range_requests_is_named(project, monkeypatch):
    monkeypatch.setenv("NO_PROXY", "127.0.0.1")
    project.write("served/data.csv", CLEAN)
    handler = partial(http.server.SimpleHTTPRequestHandler, directory=project.folder / "served")
    with http.server.ThreadingHTTPServer(("127.0.0.1", 0), handler) as server:
        threading.Thread(target=server.serve_forever, daemon=True).start()
        try:
            assert "cannot send parts" in project.refusal(name=f"http://127.0.0.1:{server.server_port}/data.csv")
        finally:
            server.shutdown()


def test_a_missing_extra_gives_the_install_command(project, bucket, monkeypatch):
    monkeypatch.setitem(sys.modules, "fsspec", None)
    assert "pip install '.[cloud]'" in project.refusal(name="s3://audits/one.csv")
