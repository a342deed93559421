"""LIBSVM input. The oracle is scikit-learn."""

import gzip

import numpy as np
import pytest
from scipy import sparse
from sklearn.datasets import dump_svmlight_file, load_svmlight_file
from sklearn.linear_model import SGDClassifier

import sgdcli
from sgdcli.errors import DataError
from sgdcli.read.batch import Kind
from sgdcli.read.shards import split
from sgdcli.read.source import Source
from sgdcli.settings.reading import Reading

REQUESTS = [("label", Kind.RAW), ("features", Kind.PAIRS)]


def rows_of(source):
    with source:
        batches = source.batches(REQUESTS, lambda batch: [column.to_pylist() for column in batch.columns])
        rows = [row for batch in batches for row in zip(*batch, strict=True)]
    return [(label, pairs and [tuple(pair.values()) for pair in pairs]) for label, pairs in rows]


def read(folder, text, expected=(), **flags):
    (folder / "data").write_bytes(text.encode())
    return rows_of(Source([folder / "data"], Reading(**flags), expected))


def written(path, rows=2000, columns=60, **options):
    random = np.random.default_rng(0)
    x = sparse.random(rows, columns, 0.08, "csr", np.float32, random).astype(float)
    y = np.where(x @ random.normal(size=columns) + 0.1 * random.normal(size=rows) > 0, 1, -1)
    dump_svmlight_file(x, y, str(path), **options)
    return load_svmlight_file(str(path), zero_based=True)


@pytest.mark.parametrize("options", [{}, {"zero_based": False, "comment": "a: b", "query_id": np.arange(2000)}])
def test_rows_are_those_that_scikit_learn_loads(tmp_path, options):
    x, y = written(tmp_path / "data", **options)
    wanted = [(f"{label:g}", list(zip(row.indices, row.data, strict=True))) for label, row in zip(y, x, strict=True)]
    reading = Reading(memory="64kB")
    assert rows_of(Source([tmp_path / "data"], reading)) == wanted
    with Source([tmp_path / "data"], reading) as source:
        shards = split(source, 3)
    assert len(shards) == 3
    assert [row for shard in shards for row in rows_of(Source(shard, reading))] == wanted


CLEAN = "+1 1:0.5 7:-2e3\n-1\n2.5 3:1\n"


@pytest.mark.parametrize(
    "text",
    [
        CLEAN,
        CLEAN.rstrip(),
        "\ufeff# about\n\n" + CLEAN,
        CLEAN.replace("0.5", "+.5"),
        *(CLEAN.replace(" ", gap) for gap in ("\t", "  ")),
        *(CLEAN.replace("\n", end) for end in ("\r\n", "\r", " \n", "\n  ", "\n\n", " # 9:9\n", " qid:4\n")),
    ],
)
def test_ways_of_writing_give_the_same_rows(tmp_path, text):
    assert read(tmp_path, text) == [("+1", [(1, 0.5), (7, -2000)]), ("-1", []), ("2.5", [(3, 1)])]


def test_rows_without_labels_need_a_model_or_the_flag(tmp_path):
    wanted = [("", [(12, 30)]), ("", [(1, 2), (3, 4)])]
    assert read(tmp_path, "12:30\n 1:2 3:4\n", ["features"]) == wanted
    assert read(tmp_path, "12:30\n 1:2 3:4\n", format="libsvm") == wanted
    with pytest.raises(DataError, match="no column"):
        read(tmp_path, "12:30\n13:45\n")


@pytest.mark.parametrize("token", ["x", "7", "3:", ":3", "a:1", "-3:1", "1.5:1", "1:2:3", "3:nan", "3:inf", "3:1e39"])
def test_a_bad_token_is_named_or_skipped(tmp_path, token):
    text = f"# about\n1 1:1\n\n0 2:1 {token}\n1 4:1\n"
    with pytest.raises(DataError, match=f"data, line 4, '{token}'"):
        read(tmp_path, text)
    assert [pairs for _, pairs in read(tmp_path, text, on_bad_rows="skip")] == [[(1, 1)], None, [(4, 1)]]


@pytest.mark.parametrize(
    ("row", "cause"),
    [("1 2147483648:1", "limit of 2,147,483,647"), ("1 99999999999:1", "limit"), ("1,2 3:1", "several")],
)
def test_what_cannot_be_learned_is_never_skipped(tmp_path, row, cause):
    with pytest.raises(DataError, match=f"line 1, .*{cause}"):
        read(tmp_path, row + "\n", on_bad_rows="skip")


def test_weights_are_those_of_scikit_learn(tmp_path):
    x, y = written(tmp_path / "data")
    flags = {"loss": "log_loss", "alpha": 1e-3, "shuffle": False, "eta0": 0.05}
    theirs = SGDClassifier(learning_rate="constant", max_iter=3, tol=None, **flags).fit(x.toarray(), y)
    ours = sgdcli.train(tmp_path / "data", schedule="constant", epochs=3, scale=False, **flags)
    np.testing.assert_allclose(ours.coef, theirs.coef_, atol=1e-5)
    np.testing.assert_allclose(ours.scores(tmp_path / "data")[:, 0], theirs.decision_function(x), atol=1e-4)


def test_a_million_features_from_a_compressed_pipe(sgd):
    text = "+1 5:2 1000000:1\n-1 6:300\n" * 50
    assert sgd.json("train", "--epochs", 2, "--alpha", 0.01, input=gzip.compress(text.encode()))["rows"] == 100
    assert sgd("predict", input="1000000:1 2000000:9\n6:300\n").stdout.split() == ["prediction", "+1", "-1"]


def renumbered(tmp_path, name, first=0, last=None):
    """Rows in a file with small indexes, and in one where most are large from row 300 on."""
    written(tmp_path / "all", rows=1000)
    rows = [row.split() for row in (tmp_path / "all").read_text().splitlines()]
    paths = tmp_path / f"{name}.small", tmp_path / f"{name}.large"
    for path, step in zip(paths, (1, 800_000), strict=True):
        lines = []
        for number, (label, *tokens) in list(enumerate(rows))[first:last]:
            pairs = [(int(index), value) for index, value in (token.split(":") for token in tokens)]
            pairs = [(index, value) for index, value in pairs if index < 10 or number >= 300]
            lines.append(" ".join([label, *(f"{index * (step if index >= 10 else 1)}:{v}" for index, v in pairs)]))
        path.write_text("\n".join(lines) + "\n")
    return paths


def test_only_the_large_indexes_that_occur_have_weights(tmp_path):
    paths = renumbered(tmp_path, "data")
    small, large = (sgdcli.train(path, alpha=1e-3, epochs=3) for path in paths)
    large.save(tmp_path / "model.sgd")
    large = sgdcli.load(tmp_path / "model.sgd")
    wanted = {str(index * (800_000 if index >= 10 else 1)): weight for index, weight in enumerate(small.coef[0])}
    assert dict(zip(large.features, large.coef[0], strict=True)) == pytest.approx(wanted, abs=1e-4)
    np.testing.assert_allclose(large.scores(paths[1]), small.scores(paths[0]), atol=1e-4)
    assert sgdcli.train(paths[1], alpha=1e-3, epochs=3, memory="64kB").features == large.features


@pytest.mark.parametrize("cut", [200, 305])
def test_a_warm_start_meets_large_indexes(tmp_path, cut):
    pairs = zip(renumbered(tmp_path, "old", last=cut), renumbered(tmp_path, "new", first=cut), strict=True)
    small, large = (
        sgdcli.train(new, warm_start=sgdcli.train(old, alpha=1e-2, epochs=2), epochs=2).scores(new)
        for old, new in pairs
    )
    np.testing.assert_allclose(large, small, atol=1e-4)
