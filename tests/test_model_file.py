import json

import numpy as np
import pytest
import safetensors
from conftest import mixed

import sgdcli
from sgdcli.model import file


@pytest.fixture
def saved(tmp_path):
    sgdcli.train(mixed(100, classes=3), epochs=1).save(tmp_path / "model.sgd")
    return tmp_path / "model.sgd"


def test_a_saved_model_predicts_exactly_as_before(tmp_path):
    model, table = sgdcli.train(mixed(classes=3), max_categories=5), mixed(seed=1)
    model.save(tmp_path / "model.sgd")
    assert (sgdcli.load(tmp_path / "model.sgd").scores(table) == model.scores(table)).all()


def test_it_is_a_plain_safetensors_file(saved):
    with safetensors.safe_open(saved, "numpy") as file:
        assert json.loads(file.metadata()["sgd"])["format_version"] == 2
        assert (file.get_tensor("weights") == sgdcli.load(saved).weights).all()


def test_any_flipped_bit_or_cut_is_refused_by_name(saved):
    content, random = saved.read_bytes(), np.random.default_rng(0)
    for place in [*range(160), *random.integers(len(content), size=200)]:
        flipped = bytearray(content)
        flipped[place] ^= 1 << int(random.integers(8))
        for damaged in (flipped, content[:place]):
            saved.write_bytes(damaged)
            with pytest.raises(sgdcli.DataError, match=r"model\.sgd.*(damaged|format version)"):
                sgdcli.load(saved)


def test_a_newer_format_is_refused_by_name(cli, saved):
    saved.write_bytes(saved.read_bytes().replace(b'format_version\\": 2', b'format_version\\": 3'))
    assert "format version 3" in cli("inspect", code=1).stderr


def test_replacing_a_model_keeps_its_link_and_its_permissions(cli, saved):
    saved.chmod(0o640)
    (cli.folder / "current.sgd").symlink_to(saved.name)
    cli("train", cli.save("data.csv", mixed(100)), "-o", "current.sgd")
    assert (cli.folder / "current.sgd").is_symlink()
    assert (cli.model().classes, saved.stat().st_mode & 0o777) == (["a", "b"], 0o640)


@pytest.mark.parametrize(
    ("change", "says"),
    [
        (lambda model: model["settings"].update(dropout=0.5), "the setting 'dropout'"),
        (lambda model: model["settings"].update(loss="focal"), "focal"),
        (lambda model: model["terms"][0].update(kind="spline"), "a term of the kind 'spline'"),
        (lambda model: model["terms"][0].update(power=2), "the number field 'power'"),
        (lambda model: model.update(trees=[]), "the part 'trees'"),
    ],
)
def test_what_a_later_release_added_is_refused_by_name(saved, change, says):
    description, tensors = file.read(saved)
    change(description)
    saved.write_bytes(b"".join(file.serialised(description | {"sha256": file.BLANK}, tensors)))
    with pytest.raises(sgdcli.DataError, match=f"{says}.* which this sgd lacks"):
        sgdcli.load(saved)
