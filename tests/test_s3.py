"""s3:// input, from a real server on loopback."""

import gzip
import os
import pickle
import socket

import boto3
import numpy as np
import pandas as pd
import pytest
from conftest import mixed
from moto.server import ThreadedMotoServer

import sgdcli
from sgdcli.errors import DataError
from sgdcli.read.batch import Kind
from sgdcli.read.origins import s3
from sgdcli.read.shards import split
from sgdcli.read.source import Source
from sgdcli.settings.reading import Reading

SECRET = "not/a/real/secret"
TABLE = mixed(20_000).assign(n=range(20_000))


@pytest.fixture(scope="module", autouse=True)
def bucket():
    server = ThreadedMotoServer("127.0.0.1", 0, verbose=False)
    server.start()
    with pytest.MonkeyPatch.context() as patch:
        endpoint = f"http://127.0.0.1:{server.get_host_and_port()[1]}"
        settings = {"ACCESS_KEY_ID": "testing", "SECRET_ACCESS_KEY": SECRET, "EC2_METADATA_DISABLED": "true"}
        settings |= {"ENDPOINT_URL": endpoint, "ENDPOINT_URL_S3": endpoint}
        for name, value in (settings | {"REGION": "us-east-1", "DEFAULT_REGION": "us-east-1"}).items():
            patch.setenv(f"AWS_{name}", value)
        patch.setenv("no_proxy", "127.0.0.1")
        patch.setattr(s3, "BLOCK", 100_000)
        client = boto3.client("s3")
        client.create_bucket(Bucket="data")
        objects = {
            "all.csv": TABLE.to_csv(index=False).encode(),
            "all.csv.gz": gzip.compress(TABLE.to_csv(index=False).encode(), 1),
            "all.parquet": TABLE.to_parquet(row_group_size=2000),
            "days/": b"",
            "days/_SUCCESS": b"",
            "days/day=1/a.csv": b"n\n1\n",
            "days/day=2/a.csv": b"n\n2\n",
            "days/day=2/b.tsv": b"n\n3\n",
            "days-old/a.csv": b"n\n4\n",
            "days/day=1_$folder$": b"",
            "days/model.sgd": b"not rows",
            "days/history.csv": b"epoch,rows,loss,objective,val_loss,seconds\n",
            "both": b"n\n5\n",
            "both/part.10.csv": b"n\n7\n",
            "both/part.2.csv": b"n\n6\n",
            "marked": b"",
            "marked/a.csv": b"n\n8\n",
            "odd[1].csv": b"n\n9\n",
            "odd1.csv": b"n\n10\n",
            "delta/_delta_log/0.json": b"{}",
            "delta/day=1/a.csv": b"n\n1\n",
        }
        for key, body in objects.items():
            client.put_object(Bucket="data", Key=key, Body=body)
        yield client
    server.stop()


def cells(inputs, name="n", kind=Kind.NUMBER):
    with Source(inputs, Reading()) as source:
        batches = source.batches([(name, kind)], lambda batch: batch.columns[0].to_pylist())
        return [cell for batch in batches for cell in batch]


@pytest.mark.parametrize(("key", "pieces"), [("all.csv", 3), ("all.csv.gz", 1), ("all.parquet", 3)])
def test_an_object_is_read_whole_or_in_shards(key, pieces):
    assert cells([f"s3://data/{key}"]) == list(range(20_000))
    with Source([f"s3://data/{key}"], Reading()) as source:
        saved = pickle.dumps(split(source, 3))
    assert SECRET.encode() not in saved
    assert len(shards := pickle.loads(saved)) == pieces
    assert [cell for shard in shards for cell in cells(shard)] == list(range(20_000))


@pytest.mark.parametrize(
    ("key", "wanted"),
    [("days", [1, 2, 3]), ("days/", [1, 2, 3]), ("days/*/a.csv", [1, 2]), ("**/*.tsv", [3]), ("days*", [1, 2, 3, 4])],
)
def test_prefixes_and_globs(key, wanted):
    assert cells([f"s3://data/{key}"]) == wanted


@pytest.mark.parametrize(
    ("key", "wanted"), [("both", [5]), ("both/", [6, 7]), ("marked", [8]), ("odd[1].csv", [9]), ("odd[12].csv", [10])]
)
def test_a_key_wins_over_a_prefix_or_a_glob(key, wanted):
    assert cells([f"s3://data/{key}"]) == wanted


@pytest.mark.parametrize("key", ["delta", "delta/day=1/", "delta/*/*.csv"])
def test_a_delta_table_is_refused(key):
    with pytest.raises(DataError, match="s3://data/delta is a table of Delta"):
        cells([f"s3://data/{key}"])


@pytest.mark.parametrize("saved", [lambda table: table.to_csv(index=False).encode(), lambda table: table.to_parquet()])
def test_an_object_that_changes_on_the_way_is_an_error(bucket, saved):
    table = pd.DataFrame({"n": np.random.default_rng(0).integers(10**9, 10**10, 200_000)})
    bucket.put_object(Bucket="data", Key="moving", Body=saved(table))
    with Source(["s3://data/moving"], Reading()) as source:
        source.survey()
        bucket.put_object(Bucket="data", Key="moving", Body=saved(table[::-1].reset_index(drop=True)))
        with pytest.raises(DataError, match="changed while it was being read"):
            list(source.batches([("n", Kind.NUMBER)], id))


def test_a_profile_may_name_the_endpoint_and_the_region(tmp_path, monkeypatch):
    (tmp_path / "config").write_text(
        "[default]\nendpoint_url = http://127.0.0.1:1\n"
        "[profile own]\nregion = here\nservices = local\n"
        "[services local]\ns3 =\n  endpoint_url = http://127.0.0.1:2\n"
    )
    monkeypatch.setenv("AWS_CONFIG_FILE", str(tmp_path / "config"))
    assert s3.settings() == (os.environ["AWS_ENDPOINT_URL"], "us-east-1")
    for name in "ENDPOINT_URL", "ENDPOINT_URL_S3", "REGION", "DEFAULT_REGION", "PROFILE":
        monkeypatch.delenv(f"AWS_{name}", raising=False)
    assert s3.settings() == ("http://127.0.0.1:1", None)
    monkeypatch.setenv("AWS_PROFILE", "own")
    assert s3.settings() == ("http://127.0.0.1:2", "here")


def test_partitions_become_columns():
    assert cells(["s3://data/days"], "day", Kind.TEXT) == ["1", "2", "2"]


@pytest.mark.parametrize("address", ["s3://data/none.csv", "s3://data/*.none", "s3://none/a.csv"])
def test_a_missing_object_is_named(address):
    with pytest.raises(DataError, match=r"s3://.*none"):
        cells([address])


def test_a_store_that_is_down_is_named(monkeypatch):
    with socket.socket() as closed:
        closed.bind(("127.0.0.1", 0))
        monkeypatch.setenv("AWS_ENDPOINT_URL_S3", f"http://127.0.0.1:{closed.getsockname()[1]}")
        with pytest.raises(DataError, match="AWS_ENDPOINT_URL"):
            cells(["s3://data/all.csv"])


def test_the_command_gives_the_model_of_a_local_file(sgd):
    done = sgd("train", "s3://data/all.csv", "--epochs", 1)
    np.testing.assert_array_equal(sgd.model().coef, sgdcli.train(sgd.save("all.csv", TABLE), epochs=1).coef)
    assert SECRET not in done.stderr + "".join(path.read_text("latin-1") for path in sgd.folder.iterdir())


@pytest.mark.parametrize("address", [f"s3://testing:{SECRET}@data/all.csv", f"s3://data/all.csv?secret_key={SECRET}"])
def test_credentials_in_an_address_are_refused_unseen(sgd, address):
    message = sgd("train", address, code=2).stderr
    assert "AWS_SECRET_ACCESS_KEY" in message
    assert "real" not in message
