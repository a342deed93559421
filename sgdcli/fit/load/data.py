"""Reads the input and settles what only the whole of it can tell: the task, the classes, each column's scale."""

import copy
from collections.abc import Callable, Iterator, Mapping
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass, replace

import numpy as np

from sgdcli.errors import DataError, NoRowsError, UsageError
from sgdcli.fit.load.rows import Rows
from sgdcli.kernels.compiler import native
from sgdcli.model.model import Model
from sgdcli.progress import Progress
from sgdcli.read.arrays import doubles_of
from sgdcli.read.batch import Kind, Survey
from sgdcli.read.inputs import Inputs, open_source
from sgdcli.read.origins import paths
from sgdcli.read.source import Source
from sgdcli.settings.training import Settings
from sgdcli.terms.bins import Bins, bin_edges
from sgdcli.terms.category import Category
from sgdcli.terms.design import Design
from sgdcli.terms.number import LEVELS
from sgdcli.terms.roles import FEWEST_IDS, check_names, plan_design, wake
from sgdcli.terms.target import Label, Target, label_text, label_value, typed_labels
from sgdcli.terms.task import are_classes, choose_target, distinct, may_be_classes, named_target, no_target
from sgdcli.wording import listing, quoted


@dataclass
class Data:
    """Rows ready to learn from. The settings have their task and loss."""

    rows: Rows
    settings: Settings
    design: Design
    target: Target
    labels: list[Label]  # by code
    notes: list[str]
    validation: Rows | None = None


@contextmanager
def loaded(
    inputs: Inputs,
    settings: Settings,
    start: Model | None,
    progress: Progress,
    read: Callable[[Rows, Source, Callable[[int], None]], None] = Rows.read,
) -> Iterator[Data]:
    with ExitStack() as stores:
        if settings.validation and settings.validation != "-":
            paths.find([settings.validation])  # a mistyped name must not wait for the whole input
        with open_source(inputs, settings, start.columns if start else ()) as source:
            surveys = source.survey()
            rows = empty_rows(source, surveys, settings, start)
            stores.callback(rows.store.close)
            progress.stage("reading", source.size, "B")
            read(rows, source, progress.advance)
            data = data_of(rows, surveys, source, start)
        if settings.validation:
            data.validation = _validation_rows(data, settings.validation)
            stores.callback(data.validation.store.close)
        yield data


def _validation_rows(data: Data, path: str) -> Rows:
    classify, target = data.settings.task == "classify", data.target
    settings = replace(data.settings, weight=None, memory=data.settings.budget // 4)
    numbers = [replace(number, dormant=data.rows.stays_dormant(number)) for number in data.design.numbers]
    design = replace(data.design, numbers=numbers)
    rows = Rows(settings, design, target, labels=classify, values=not classify, grow=False)
    rows.set_units(dict(zip(data.rows.names, data.rows.sums.units, strict=True)).__getitem__)
    with open_source(path, settings, [target.name, *dict(design.requests())]) as source:
        try:
            rows.read(source, lambda size: None)
        except NoRowsError as error:  # it is not the training input that has none
            raise DataError(str(error)) from None
    if strangers := target.strangers(rows.labels.names()):
        raise target.unknown(strangers, path)
    return rows


def empty_rows(source: Source, surveys: Mapping[str, Survey], settings: Settings, start: Model | None) -> Rows:
    """A place for the rows, planned from the first of them."""
    if not surveys or not any(len(survey.values) for survey in surveys.values()):
        raise NoRowsError(f"{source.label} has no rows")
    native.load()
    if start:
        design, target = copy.deepcopy(start.design), start.target
        wake(design, settings, surveys)
    else:
        check_names(settings, list(surveys))
        name = choose_target(settings, surveys)
        design, target = plan_design(settings, surveys, name), Target(name, surveys[name].kind is Kind.NUMBER)
        settings = _with_evident_task(settings, target, surveys[name])
        if settings.task == "classify" and _typical_size(surveys[name]) >= 2**53:
            target.numeric = False  # a float could not tell such labels apart

    rows = Rows(settings, design, target, labels=settings.task != "regress", values=settings.task != "classify")
    rows.set_units(lambda name: _typical_size(surveys.get(name)))
    return rows


def data_of(rows: Rows, surveys: Mapping[str, Survey], source: Source, start: Model | None) -> Data:
    settings, design, target = rows.settings, rows.design, rows.target
    labels = typed_labels(rows.labels.names(), surveys[target.name].stored)
    if not start and not named_target(settings, list(surveys)) and len(target.with_classes(labels).classes) > 2:
        raise no_target(surveys)
    settings = replace(settings.for_task(settings.task or _task_of(rows, labels)), target=target.name)
    if settings.task == "classify":
        target = _with_classes(target, labels, settings, source.label, start)
    if not start:
        _leave_out_ids(rows, design, settings)
        _describe_numbers(rows, design, settings)
    for term in design.terms:
        term.settle(settings.scale)
    if not design.requests():
        left_out = f" Left out: {listing(list(design.left_out))}." if design.left_out else ""
        raise DataError(f"{source.label} has no column to learn from, besides the target.{left_out}")
    return Data(rows, settings, design, target, labels, list(source.notes))


def _typical_size(survey: Survey | None) -> float:
    if survey is None or survey.kind is not Kind.NUMBER:
        return 0.0
    return float(np.fmax.reduce(np.abs(doubles_of(survey.values)), initial=0))


def _with_evident_task(settings: Settings, target: Target, survey: Survey) -> Settings:
    """Leaves the task open only if later rows could still change it."""
    if not target.numeric:
        if settings.task == "regress":
            example = f", such as {quoted(values[0])}" if (values := distinct(survey)) else ""
            raise UsageError(f"regression needs numbers, but column {quoted(target.name)} holds text{example}")
        return settings.for_task("classify")
    if settings.task:
        return settings.for_task(settings.task)
    if "class_weight" in settings.typed:
        return settings.for_task("classify")
    if settings.solver == "exact" or not may_be_classes([float(value) for value in distinct(survey)]):
        return settings.for_task("regress")
    return settings


def _task_of(rows: Rows, labels: list[Label]) -> str:
    values = sorted({label_value(label) for label in labels})
    return "classify" if are_classes(values, rows.count) else "regress"


def _with_classes(target: Target, labels: list[Label], settings: Settings, where: str, start: Model | None) -> Target:
    if start:
        new = target.strangers(labels)
        if new and not settings.new_classes:
            raise target.unknown(new, where, " Add --new-classes to learn them.")
        if len({type(label) for label in [*target.classes, *new]}) > 1:
            return target.with_classes(label_text(label) for label in [*target.classes, *new])
        return target.with_classes([*target.classes, *new])
    target = target.with_classes(labels)
    if len(target.classes) < 2:
        raise DataError(
            f"{where}: column {quoted(target.name)} has one class, {listing(target.names)}, and training needs two."
            + target.advice
        )
    return target


def _leave_out_ids(rows: Rows, design: Design, settings: Settings) -> None:
    """A column in which no value comes twice can teach nothing about new rows."""
    for term in list(design.sparse):
        if type(term) is Category and term.name not in settings.categorical:
            enough = max(min(rows.count, term.limit), FEWEST_IDS if term.limit >= rows.count else 10_000)
            if term.named_entries == term.vocabulary.size >= enough:
                design.sparse.remove(term)
                design.left_out[term.name] = "an id"


def _describe_numbers(rows: Rows, design: Design, settings: Settings) -> None:
    """From rows spread evenly over the whole input."""
    store = rows.store
    count = min(store.rows, 1 << 16, max((1 << 23) // store.slots, 4096))
    records, spans, _ = store.read(np.linspace(0, store.rows - 1, count).astype(np.int64), 1)
    for number in design.numbers:
        slot = rows.layout.slot(number)
        values = rows.sums.values(records[spans[:, 0] + slot], slot)
        if len(present := values[~np.isnan(values)]):
            number.quantiles = np.quantile(present, LEVELS).tolist()
        if settings.bins and number.kind == "number" and (edges := bin_edges(values, settings.bins)):
            design.sparse.append(Bins(number.name, edges))
