"""The column to predict: its classes or its scale, and the rows that have it."""

import math
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field, replace

import numpy as np
import pyarrow as pa

from sgdcli.errors import DataError, NoUsableRowsError
from sgdcli.kernels.arrays import Doubles
from sgdcli.read import arrays
from sgdcli.read.arrays import doubles_of
from sgdcli.read.batch import Batch, Kind, Request
from sgdcli.read.cells.spelling import GAPS
from sgdcli.settings.training import Settings
from sgdcli.terms.folding import folded_strings
from sgdcli.terms.views import Texts
from sgdcli.terms.vocabulary import Hashed, keys_of
from sgdcli.wording import listing, quoted

Label = str | int | float | bool
MOST_CLASSES = 2000
# "None" and a dash are common names of real classes, as in None, Mild, Severe and +, -.
DOUBTFUL_CLASSES = {gap for gap in GAPS if gap.lower() not in ("none", "-", "--")}


def label_text(label: Label) -> str:
    return str(label).lower() if isinstance(label, bool) else str(label)


def label_value(label: Label) -> float:
    """The number that a label stands for, or NaN."""
    try:
        return float({"true": 1, "false": 0}.get(str(label).lower(), label))
    except ValueError:
        return math.nan


@dataclass
class Target:
    name: str
    numeric: bool  # its cells are numbers or booleans, so 1 and 1.0 are one class
    classes: list[Label] = field(default_factory=list)  # sorted; none to regress
    # To regress, training sees (value - centre) / scale.
    centre: float = 0.0
    scale: float = 1.0

    @property
    def outputs(self) -> int:
        """How many scores a row gets."""
        return len(self.classes) if len(self.classes) > 2 else 1

    @property
    def names(self) -> list[str]:
        return [label_text(label) for label in self.classes]

    @property
    def request(self) -> Request:
        return self.name, Kind.NUMBER if self.numeric else Kind.TEXT

    @property
    def advice(self) -> str:
        """For an error about the number of classes."""
        return " Is it the right --target?" + (" To predict a number, use --task regress." if self.numeric else "")

    def identity(self, label: Label) -> float | str:
        """Labels with the same identity are one class. Classes are sorted by it."""
        return label_value(label) if self.numeric else label_text(label)

    def with_classes(self, labels: Iterable[Label]) -> "Target":
        """Each class keeps its first spelling."""
        first: dict[float | str, Label] = {}
        for label in labels:
            first.setdefault(self.identity(label), label)
        by_value = not any(math.isnan(label_value(label)) for label in first.values())
        order = sorted(first, key=lambda key: (label_value(key) if by_value else 0, key))
        return replace(self, classes=[first[key] for key in order])

    def class_numbers(self, labels: Iterable[Label]) -> list[int]:
        """-1 for a label that is not a class."""
        numbers = {self.identity(label): number for number, label in enumerate(self.classes)}
        return [numbers.get(self.identity(label), -1) for label in labels]

    def strangers(self, labels: Sequence[Label]) -> list[Label]:
        return [label for label, number in zip(labels, self.class_numbers(labels), strict=True) if number < 0]

    def warnings(self) -> list[str]:
        """Of classes that may be slips, or may be real."""
        if self.numeric:
            return []
        groups: dict[str, list[str]] = {}
        for name, spelling in zip(self.names, folded_strings(self.names), strict=True):
            groups.setdefault(spelling, []).append(name)
        column, warnings = f"column {quoted(self.name)}", []
        if twins := [name for group in groups.values() if len(group) > 1 for name in group]:
            warnings.append(f"{column} has classes that differ only in letter case or width: {listing(twins)}")
        if gaps := [name for name in self.names if name in DOUBTFUL_CLASSES]:
            warnings.append(f"{column} has the class {quoted(gaps[0])}. If that means no label, add it to --na")
        return warnings

    def absent(self, where: str) -> DataError:
        return NoUsableRowsError(f"{where}: no row has a value in the target column, {quoted(self.name)}")

    def unknown(self, labels: Sequence[Label], where: str, advice: str = "") -> DataError:
        return DataError(
            f"{where}: column {quoted(self.name)} has {listing([label_text(label) for label in labels])},"
            f" but the model's classes are {listing(self.names)}.{advice}"
        )

    def read(self, array: pa.Array, batch: Batch) -> Doubles:
        """Values, or class numbers, from an array with no gaps."""
        if not self.classes:
            return doubles_of(array)
        known: np.ndarray
        found: np.ndarray
        if self.numeric:
            known, found = np.array([label_value(label) for label in self.classes]), doubles_of(array)
        else:
            known, found = keys_of(Texts.from_strings(self.names)), Hashed.of(array).row_keys()
        order = np.argsort(known)
        numbers = order[np.searchsorted(known[order], found).clip(max=len(known) - 1)]
        if len(strangers := np.flatnonzero(known[numbers] != found)):
            labels = array.take(arrays.from_numpy(strangers)).unique().to_pylist()
            raise self.unknown(labels, batch.locate(int(strangers[0])))
        return numbers.astype(np.float64)

    def labels_array(self) -> pa.Array:
        if isinstance(self.classes[0], str):
            return arrays.strings(self.names)
        return arrays.from_numpy(np.array(self.classes))


def typed_labels(labels: list[str], stored: pa.DataType | None) -> list[Label]:
    """Labels in the type that they were saved with. In a text file, plain integers count as integers."""
    if stored is not None and pa.types.is_boolean(stored):
        return [label == "true" for label in labels]
    if stored is not None and pa.types.is_floating(stored):
        return [float(label) for label in labels]
    digits = [label.removeprefix("-") for label in labels]
    plain = all(each.isascii() and each.isdigit() and len(each) < 19 for each in digits)
    if plain and all(str(int(label)) == label for label in labels) and (stored is None or pa.types.is_integer(stored)):
        return [int(label) for label in labels]
    return list(labels)


def with_target(batch: Batch) -> Batch:
    """The rows whose first column, the target, is not a gap."""
    array = batch.columns[0]
    if pa.types.is_string(array.type) or pa.types.is_dictionary(array.type):
        present = Hashed.of(array).row_keys() != keys_of(Texts.from_strings([""]))[0]
    elif pa.types.is_integer(array.type) and not array.null_count:
        return batch
    else:
        present = ~np.isnan(doubles_of(array))
    return only_rows(batch, present)


def refuse_values(batch: Batch, column: str, values: Doubles, wrong: np.ndarray, rule: str) -> None:
    if wrong.any():
        row = int(wrong.argmax())
        found = "a gap" if math.isnan(values[row]) else f"{values[row]:g}"
        raise DataError(f"{batch.locate(row)}, column {quoted(column)}: {rule}, not {found}")


def refuse_unfit_targets(batch: Batch, settings: Settings, name: str) -> None:
    """Those for which a loss with a log link has no value. The target is the first column."""
    if settings.loss and settings.loss_info.logarithmic:
        values, gamma = doubles_of(batch.columns[0]), settings.loss == "gamma"
        wanted = "above 0 (--loss tweedie takes zeros)" if gamma else "of 0 or more"
        wrong = values <= 0 if gamma else values < 0
        refuse_values(batch, name, values, wrong, f"--loss {settings.loss} needs a target {wanted}")


def only_rows(batch: Batch, present: np.ndarray) -> Batch:
    if present.all():
        return batch
    rows = np.flatnonzero(present)
    columns = [arrays.call("take", column, arrays.from_numpy(rows)) for column in batch.columns]
    return Batch(len(rows), columns, lambda row: batch.locate(int(rows[row])), batch.size)
