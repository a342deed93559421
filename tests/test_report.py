"""A model by term: `inspect`, `plot effects` and `report`."""

from html.parser import HTMLParser

import numpy as np
import pandas as pd
import pytest
from conftest import mixed
from sklearn import metrics

import sgdcli
from sgdcli.cli.draw import drawn
from sgdcli.model.effects import usual_scores
from sgdcli.plot import image
from sgdcli.plot.panels import Bars, Chart, Heat
from sgdcli.plot.pictures import picture
from sgdcli.progress import Progress
from sgdcli.report.page import page
from sgdcli.settings.output import Deciding


def panels(model, kind, rows=None):
    return picture(model, kind, rows, Deciding(), Progress(), 30).panels


class Parsed(HTMLParser):
    def __init__(self, html):
        super().__init__()
        self.tags, self.links, self.parts = set(), [], []
        self.feed(html)
        self.text = " ".join("".join(self.parts).split())

    def handle_starttag(self, tag, attributes):
        self.tags.add(tag)
        self.links += [value for name, value in attributes if name.endswith(("href", "src")) or name.startswith("on")]

    def handle_data(self, data):
        self.parts.append(data)


def report(model, rows=None):
    return Parsed(page(model, rows, Deciding(), Progress()).html)


@pytest.fixture(scope="module")
def bent():
    random = np.random.default_rng(0)
    a, b, c = random.uniform(-2, 2, (3, 8000))
    city = random.choice(["north", "south", "east"], 8000, p=[0.6, 0.3, 0.1])
    parts = {"a": 2 * a**2, "b:c": b * c, "city": 1.0 * (city == "south")}
    table = pd.DataFrame({"a": a, "b": b, "c": c, "city": city})
    return table.assign(label=sum(parts.values()) + 0.1 * random.normal(size=8000)), parts


@pytest.mark.parametrize("flags", [{"curves": True, "cross": "auto"}, {"bins": 32, "cross": "b:c"}])
def test_importance_and_effects_are_the_truths(bent, flags):
    table, parts = bent
    model = sgdcli.train(table, **flags)
    terms = model.terms[:3]
    assert [":".join(sorted(term["columns"])) for term in terms] == list(parts)
    np.testing.assert_allclose([term["importance"] for term in terms], [*map(np.std, parts.values())], rtol=0.15)
    assert usual_scores(model)[0] == pytest.approx(table["label"].mean(), abs=0.1)
    curve, cross, city = panels(model, "effects")[:3]
    line = curve.series[0]
    assert np.abs(line.y - (2 * line.x**2 - parts["a"].mean())).mean() < 0.2
    np.testing.assert_allclose(cross.values, np.outer(*np.array([cross.y_names, cross.x_names], float)), atol=0.3)
    assert dict(zip(city.names, city.lengths, strict=True)) == pytest.approx(
        {"south": 0.7, "north": -0.3, "east": -0.3}, abs=0.05
    )
    assert sum(name.startswith("a ") for name in panels(model, "weights")[0].names) == 1


@pytest.mark.slow
@pytest.mark.parametrize("classes", [0, 3])
def test_every_kind_of_term_is_drawn(classes, tmp_path):
    table = mixed(600, classes=classes).assign(
        at=pd.date_range("2020-01-01", periods=600, freq="7h"),
        shop=np.resize(["x", "y", None], 600),
        note=np.resize(["fine day", "", "a bad day", "bad"], 600),
    )
    crosses = ["size:age", "size:size", "city:shop", "city:age", "at.hour:shop"]
    model = sgdcli.train(table, text=["note"], cross=crosses, alpha=1e-3)
    found = panels(model, "effects")
    assert len(found) == len(model.terms) and {type(panel) for panel in found} == {Bars, Chart, Heat}
    assert all(panel.title in drawn(panel, 79, 18) for panel in found)
    image.save(found, tmp_path / "effects.svg")


def test_a_log_links_weights_are_shown_as_factors_and_counts_are_plotted_in_bands(cli):
    random = np.random.default_rng(0)
    x = random.integers(2, size=5000)
    table = pd.DataFrame({"x": x, "label": random.poisson(0.5 * 3.0**x)})
    cli("train", cli.save("a.csv", table), "--loss", "poisson")
    means, found = table.groupby("x")["label"].mean(), cli.json("inspect")
    assert found["factors"] == pytest.approx([means[1] / means[0]], rel=0.02)
    assert found["terms"] == cli.model().terms
    assert f"{found['factors'][0]:.6g}" in cli("inspect").stdout
    np.testing.assert_allclose(panels(cli.model(), "fit", table)[0].series[1].y, means)


def test_precision_and_recall_and_calibration_pictures():
    model = sgdcli.train(table := mixed(1000))
    curve = panels(model, "pr", table)[0].series[1]
    precision, recall, _ = metrics.precision_recall_curve(table["label"] == "b", model.scores(table)[:, 0])
    assert set(zip(curve.x, curve.y, strict=True)) <= set(zip(recall, precision, strict=True))
    assert panels(model, "calibration", table)[0].series[1].y.mean() == pytest.approx((table["label"] == "b").mean())


@pytest.mark.slow
@pytest.mark.parametrize("classes", [0, 2, 3])
def test_a_report_is_one_inert_page_with_the_figures_of_its_rows(classes):
    attack = '<script src="//x">{{7*7}}'
    table = mixed(400, classes=classes).replace(
        {"label": {"b": "</svg><b onclick=x>"}, "city": {"city 1": "<img src=x>"}}
    )
    table = table.rename(columns={"size": attack, "label": "</title><script>"})
    model = sgdcli.train(table[:300], target="</title><script>")
    held, new = report(model), report(model, table[300:])
    for parsed in (held, new):
        assert "svg" in parsed.tags and not parsed.tags & {"script", "img", "image", "link", "iframe"}
        assert all(link.startswith("#") for link in parsed.links)
        assert attack in parsed.text
    score = (metrics.accuracy_score if classes else metrics.r2_score)(table.iloc[300:, -1], model.predict(table[300:]))
    assert f"{score:.1%}" in new.text and "100 rows" in new.text
    assert f"{model.outcome.held_out.score:.1%}" in held.text


@pytest.mark.slow
def test_a_report_says_what_is_not_known_and_what_is_wrong():
    table = mixed(300)
    model = sgdcli.train(table, loss="hinge", epochs=2)
    assert "That is not known" in report(model).text
    assert "'size' has drifted" in report(model, table.assign(size=table["size"] * 100)).text


def test_the_command(sgd):
    sgd("train", sgd.save("a.csv", mixed(300, classes=0)), "--loss", "quantile", "--quantile", 0.9)
    sgd("report", says="Wrote report.html")
    assert "The aim is 90.0%" in (sgd.folder / "report.html").read_text()
    sgd("report", "a.csv", "-o", "a.csv", code=2, says="also an input")
    sgd("report", "--weight", "age", code=2, says="needs rows")


def test_a_report_names_the_exposure_rare_values_long_numbers_and_unnamed_columns(cli):
    random = np.random.default_rng(0)
    years, calls = random.uniform(0.5, 2, 400), random.random(400) < 0.5
    notes = [f"call {random.integers(10**6, 10**7)}" if each else "no news" for each in calls]
    table = pd.DataFrame({"years": years, "roof": ["tile"] * 2 + ["slate", "felt"] * 199, "7": notes})
    cli.save("a.csv", table.assign(label=random.poisson(years * (1 + 3 * calls))))
    cli("train", "a.csv", "--loss", "poisson", "--exposure", "years", "--text", "7", "--header")
    cli("report")
    html = (cli.folder / "report.html").read_text()
    for text in ("in proportion to <b>years</b>", "tile (2 rows)", ">slate<", "(7 digits)", "<figcaption>column 7"):
        assert text in html
    assert all(
        band[edge] == pytest.approx(round(band[edge]), abs=1e-5)
        for band in cli.model().appraisal.metrics["bands"]
        for edge in ("low", "high")
    )


def test_a_year_on_an_axis_has_no_comma(cli):
    year = np.arange(1900, 2020)
    cli("train", cli.save("a.csv", pd.DataFrame({"year": year, "label": year * 1000.5})), "--numeric", "year")
    drawn = cli("plot", "effects").stdout
    assert " 1960 " in drawn and "40,000" in drawn
