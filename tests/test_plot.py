import subprocess
import sys
from xml.etree import ElementTree

import numpy as np
import pytest
from conftest import mixed
from sklearn.metrics import confusion_matrix, roc_auc_score

import sgdcli
from sgdcli.cli.draw import drawn
from sgdcli.plot import image, pictures
from sgdcli.plot.fit import MOST_POINTS, PICTURES
from sgdcli.progress import Progress
from sgdcli.settings.output import Deciding


def fit(model, table, kind="fit"):
    return PICTURES[kind](model, table, Deciding(), Progress()).panels


def test_the_loss_picture_shows_the_history():
    model = sgdcli.train(mixed(), early_stopping=True, alpha=1e-3)
    training, validation = pictures.loss(model).panels[0].series
    assert training.y.tolist() == [epoch.loss for epoch in model.history]
    assert validation.y.tolist() == [epoch.val_loss for epoch in model.history]


def test_a_classifiers_fit_is_its_roc_and_its_confusion_matrix():
    table = mixed()
    model = sgdcli.train(table, alpha=1e-3)
    roc, confusion = fit(model, table)
    area = np.trapezoid(roc.series[1].y, roc.series[1].x)
    assert area == pytest.approx(roc_auc_score(table["label"], model.scores(table)[:, 0]), abs=1e-3)
    assert confusion.counts == confusion_matrix(table["label"], model.predict(table)).tolist()


def test_one_feature_gets_its_line_through_an_even_sample_of_a_long_sorted_input():
    x = np.linspace(0, 1, 300_000)
    table = {"x": x, "y": 3 * x + 1}
    rows, line = fit(sgdcli.train(table, solver="exact", penalty="none"), table)[0].series
    assert len(rows.x) == MOST_POINTS
    np.testing.assert_allclose(rows.x, np.linspace(0, 1, len(rows.x)), atol=0.05)
    np.testing.assert_allclose(line.y, 3 * line.x + 1, atol=1e-5)


@pytest.mark.parametrize("classes", [0, 3])
def test_hostile_names_stay_text(tmp_path, classes):
    names = {"size": r"$\oops{$", "age": "\x1b[2J<b>&", "label": "$y^$"}
    table = mixed(300, classes=classes).replace({"label": {"a": "_$a_$", "b": "\x1b]0;x\x07"}}).rename(columns=names)
    model = sgdcli.train(table, target="$y^$", solver="sgd" if classes else "exact", alpha=1e-3)
    texts = ""
    for panels in (pictures.loss(model).panels, pictures.weights(model, 9).panels, fit(model, table)):
        image.save(panels, tmp_path / "picture.svg")
        texts += "".join(ElementTree.parse(tmp_path / "picture.svg").getroot().itertext())
        for panel in panels:
            assert not any(code in drawn(panel, 79, 18) for code in ("\x1b[2J", "\x1b]"))
    assert all(text in texts for text in (r"$\oops{$", r"\x1b[2J<b>&", "_$a_$, AUC" if classes else "actual $y^$"))


def test_the_command(sgd):
    sgdcli.train(table := mixed(300), alpha=1e-3).save(sgd.folder / "model.sgd")
    shown = sgd("plot", "fit", input=table.to_csv(index=False)).stdout
    assert "AUC" in shown
    assert "\x1b" not in shown
    sgd("plot", "weights", "-o", "weights.png")
    assert (sgd.folder / "weights.png").read_bytes().startswith(b"\x89PNG")
    assert ".png or .svg" in sgd("plot", "loss", "-o", "loss.doc", code=2).stderr
    assert "takes no INPUT" in sgd("plot", "loss", "data.csv", code=2).stderr


def test_without_the_extra_the_message_gives_the_install_command(tmp_path):
    program = "import sys; sys.modules['matplotlib'] = None; from sgdcli.cli.main import main; main()"
    done = subprocess.run(
        [sys.executable, "-c", program, "plot", "loss", "-o", tmp_path / "a.png"], capture_output=True
    )
    assert done.returncode == 1
    assert b"pip install '.[plot]'" in done.stderr


def test_even_a_quiet_plot_of_a_regression_warns_of_drift(cli):
    cli.save("a.csv", mixed(500, classes=0))
    cli.save("b.csv", mixed(500, classes=0).assign(city="elsewhere"))
    cli("train", "a.csv")
    assert "'city' has drifted" in cli("plot", "fit", "b.csv", "-q").stderr
