"""Models that earlier releases wrote. Never write these files again: they stand for the models that users have.

NAME.csv has what that release's `predict --scores` gave for the rows of NAME.txt or NAME.libsvm, which the model
learned last. If there is neither, it has the rows too.
"""

import gzip
import io
from pathlib import Path
from typing import NamedTuple

import numpy as np
import pandas as pd
import pytest
from runtimes import Json, Onnx, SQLite

import sgdcli

MODELS = Path(__file__).with_name("models")


class Released(NamedTuple):
    model: sgdcli.Model
    rows: Path
    answers: pd.DataFrame

    def check(self, scores):
        np.testing.assert_allclose(scores, self.answers.filter(like="score"), rtol=1e-9, atol=1e-10)


@pytest.fixture(params=sorted(MODELS.glob("*.sgd*")), ids=lambda path: path.name)
def released(request, tmp_path):
    content, base = request.param.read_bytes(), MODELS / request.param.name.partition(".")[0]
    (tmp_path / "model.sgd").write_bytes(gzip.decompress(content) if request.param.suffix == ".gz" else content)
    rows = next(path for path in map(base.with_suffix, (".txt", ".libsvm", ".csv")) if path.exists())
    return Released(sgdcli.load(tmp_path / "model.sgd"), rows, pd.read_csv(base.with_suffix(".csv")))


def test_it_predicts_as_it_did_and_again_once_it_is_saved(released, tmp_path):
    released.model.save(tmp_path / "again.sgd")
    for model in (released.model, sgdcli.load(tmp_path / "again.sgd")):
        released.check(model.scores(released.rows))
        if "prediction" in released.answers:
            assert model.predict(released.rows).tolist() == pytest.approx(released.answers["prediction"].tolist())


def test_it_is_inspected_and_explained(released, cli):
    assert released.model.target.name in cli("inspect").stdout
    cli("inspect", "-o", "weights.csv")
    assert len(pd.read_csv(cli.folder / "weights.csv")) == 1 + len(released.model.features)
    out = pd.read_csv(io.StringIO(cli("predict", released.rows, "--explain", 2, "--scores").stdout))
    released.check(out.filter(like="score"))
    assert out["reason_1"].notna().all()


@pytest.mark.parametrize("runtime", [Json(), Onnx(), SQLite()], ids=lambda runtime: type(runtime).__name__)
def test_it_is_exported(released, runtime):
    model, lines = released.model, released.rows.read_text().splitlines()
    if released.rows.suffix == ".libsvm":
        pairs = [[tuple(map(float, pair.split(":"))) for pair in line.split()[1:]] for line in lines]
        table = pd.DataFrame({model.columns[0]: pairs})
    elif ";" in lines[0]:
        table = pd.read_csv(released.rows, sep=";", decimal=",", parse_dates=["day"], dayfirst=True)
    else:
        table = pd.read_csv(released.rows, parse_dates=["when"] if "when" in model.columns else None)
    if isinstance(runtime, Json) or not any(
        term.kind in ("text", "indexed") or getattr(term, "hashed", False) for term in model.design.terms
    ):
        released.check(runtime.answer(model, table).filter(like="score"))
    else:
        with pytest.raises(sgdcli.UsageError, match="Use to='json'"):
            runtime.answer(model, table)


def test_it_goes_on_learning(released, cli):
    model, (first, *others) = released.model, released.rows.read_text().splitlines(keepends=True)
    if model.settings.solver == "exact":  # which no release could update
        cli("train", released.rows, "--update", code=2, says="no optimiser")
        return
    if released.rows.suffix != ".csv" and "online" not in released.rows.name:  # a stream leaves no fingerprint
        cli("train", released.rows, "--update")
        released.check(cli.model().scores(released.rows))
    cli("train", cli.save("new" + released.rows.suffix, first + "".join(others[::-1])), "--update")
    for further in (cli.model(), sgdcli.train(released.rows, warm_start=model, epochs=1)):
        assert further.updates > model.updates
        assert np.corrcoef(further.scores(released.rows).ravel(), model.scores(released.rows).ravel())[0, 1] > 0.9


@pytest.mark.filterwarnings("ignore::sgdcli.SgdWarning")
def test_a_limit_that_one_update_sets_lasts_through_the_next():
    model, rows = sgdcli.load(MODELS / "version-1-updated.sgd"), pd.read_csv(MODELS / "version-1-updated.txt")
    name = model.design.numbers[0].name
    rows.loc[0, name] = -99_999_999
    once = sgdcli.update(model, rows)
    assert once.design.numbers[0].limits
    assert sgdcli.update(once, rows[1:]).design.numbers[0].limits == once.design.numbers[0].limits
