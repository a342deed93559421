"""Reads the input and settles what only the whole of it can tell: the task, the classes, each column's scale."""

import copy
from collections.abc import Callable, Iterator, Mapping
from contextlib import ExitStack, closing, contextmanager
from dataclasses import dataclass, replace

import numpy as np

from sgdcli.errors import DataError, NoRowsError, UsageError
from sgdcli.fit.load.recurring import revive
from sgdcli.fit.load.rows import Rows
from sgdcli.kernels.compiler import native
from sgdcli.model.model import Model
from sgdcli.progress import Progress
from sgdcli.read.arrays import doubles_of
from sgdcli.read.batch import Kind, Request, Survey
from sgdcli.read.inputs import Inputs, open_source
from sgdcli.read.origins import paths
from sgdcli.read.source import Source
from sgdcli.settings.training import Settings
from sgdcli.terms.category import Category
from sgdcli.terms.design import Design
from sgdcli.terms.roles import check_names, plan_design, wake
from sgdcli.terms.target import Label, Target, label_text, label_value, typed_labels
from sgdcli.terms.task import are_classes, choose_target, distinct, may_be_classes, named_target, no_target
from sgdcli.wording import listing, quoted

AN_ID = "an id"
FEWEST_IDS = 20  # fewer distinct values than this may be chance
DISTINCT = 0.99  # the least share of an id's values that differ. A few rows may have been written twice


@dataclass
class Data:
    """Rows ready to learn from. The settings have their task and loss."""

    rows: Rows
    settings: Settings
    design: Design
    target: Target
    labels: list[Label]  # by code
    source: str  # a name for the input
    notes: list[str]
    surveys: Mapping[str, Survey]
    validation: Rows | None = None

    def check(self) -> None:
        if not self.design.terms:
            left_out = f" Left out: {listing(list(self.design.left_out))}." if self.design.left_out else ""
            raise DataError(f"{self.source} has no column to learn from, besides the target.{left_out}")


@contextmanager
def loaded(
    inputs: Inputs,
    settings: Settings,
    start: Model | None,
    progress: Progress,
    read: Callable[[Rows, Source, Callable[[int], None]], None] = Rows.read,
) -> Iterator[Data]:
    with ExitStack() as stores:
        if settings.validation not in (None, "", "-") and settings.validation_table is None:
            paths.find([str(settings.validation)])  # a mistyped name must not wait for the whole input
        with open_source(inputs, settings, start.columns if start else ()) as source:

            def load(surveys: dict[str, Survey]) -> Data:
                stores.close()  # the rows of a first attempt
                rows = empty_rows(source, surveys, settings, start)
                stores.callback(lambda: rows.store.close())  # the store may be replaced
                progress.stage("reading", source.size, "B")
                read(rows, source, progress.advance)
                return data_of(rows, surveys, source, start)

            data = source.with_survey(load)
        yield data


@contextmanager
def with_validation(data: Data) -> Iterator[None]:
    """Reads the rows of `--validation`, as the design now takes them."""
    if not (path := data.settings.validation):
        yield
        return
    classify, target = data.settings.task == "classify", data.target
    numbers = [replace(number, dormant=data.rows.stays_dormant(number)) for number in data.design.numbers]
    design, weight = replace(data.design, numbers=numbers), data.settings.weight
    inputs = path if data.settings.validation_table is None else data.settings.validation_table
    with open_source(inputs, data.settings, [target.name, *dict(design.requests())]) as source:
        settings = replace(
            data.settings, weight=weight if weight in source.names else None, memory=data.settings.budget // 4
        )
        data.validation = rows = Rows(settings, design, target, labels=classify, values=not classify, grow=False)
        trained = {name: slot for slot, name in enumerate(data.rows.names)}
        for slot in set(range(rows.layout.numeric)) - {0, rows.layout.label}:  # each is stored as in training
            like = trained[rows.names[slot]]
            rows.sums.offsets[slot], rows.sums.units[slot] = data.rows.sums.offsets[like], data.rows.sums.units[like]
        try:
            rows.read(source, lambda size: None)
        except NoRowsError as error:  # it is not the training input that has none
            raise DataError(str(error)) from None
    with closing(rows.store):
        if strangers := target.strangers(rows.labels.names()):
            raise target.unknown(strangers, path)
        yield


def empty_rows(source: Source, surveys: Mapping[str, Survey], settings: Settings, start: Model | None) -> Rows:
    """A place for the rows, planned from the first of them."""
    if not surveys or not any(len(survey.values) for survey in surveys.values()):
        raise NoRowsError(f"{source.label} has no rows")
    native.load()
    if start:
        design, target = copy.deepcopy(start.design), start.target
        wake(design, settings, surveys)
        revive(design, settings, surveys, start.state)
        for number in design.numbers:  # the column may have moved, so its limits wait until the rows are read
            number.limits, number.reach = [], []
    else:
        check_names(settings, surveys)
        name = choose_target(settings, surveys)
        design, target = plan_design(settings, surveys, name), Target(name, surveys[name].kind is Kind.NUMBER)
        settings = _with_evident_task(settings, target, surveys[name])
        if settings.task == "classify" and _typical_size(surveys[name]) >= 2**53:
            target.numeric = False  # a float could not tell such labels apart

    labels, values = settings.task != "regress", settings.task != "classify"
    rows = Rows(settings, design, target, labels=labels, values=values, split=_split_column(settings, surveys))
    rows.suit(surveys)
    return rows


def _split_column(settings: Settings, surveys: Mapping[str, Survey]) -> Request | None:
    if not (name := settings.split_time or settings.split_group):
        return None
    kind = surveys[name].kind if settings.split_time and name in surveys else Kind.TEXT
    if settings.split_time and kind not in (Kind.TIME, Kind.NUMBER):
        raise UsageError(f"--split-time needs a column of dates or numbers, and {quoted(name)} is not one")
    return name, kind or Kind.TEXT


def data_of(rows: Rows, surveys: Mapping[str, Survey], source: Source, start: Model | None) -> Data:
    settings, design, target = rows.settings, rows.design, rows.target
    labels = typed_labels(rows.labels.names(), surveys[target.name].stored)
    if not start and not named_target(settings, surveys) and len(target.with_classes(labels).classes) > 2:
        raise no_target(surveys)
    settings = replace(
        settings.for_task(settings.task or _task_of(rows, labels)), target=target.name, conventions=source.conventions
    )
    if settings.task == "classify":
        target = _with_classes(target, labels, settings, source.label, start)
    rows.settings = replace(rows.settings, task=settings.task)
    if not start or (len(start.classes) == 2 and settings.loss == "log_loss"):  # which is softmax, of two classes
        settings = settings.for_task(str(settings.task), len(target.classes))
    if not start:
        _leave_out_ids(rows, design, settings)
    for term in design.terms:
        term.settle(settings.scale)
    data = Data(rows, settings, design, target, labels, source.label, list(source.notes), surveys)
    data.check()
    return data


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
    """A column in which next to no value comes twice can teach nothing about new rows."""
    for term in list(design.sparse):
        if isinstance(term, Category) and term.kind == "category" and term.name not in settings.categorical:
            enough = max(min(rows.count, term.limit), FEWEST_IDS if term.limit >= rows.count else 10_000)
            repeats = term.named_entries - term.vocabulary.size
            if term.named_entries >= enough and (not repeats or _are_slips(repeats, term, rows)):
                design.sparse.remove(term)
                design.left_out[term.name] = AN_ID


def _are_slips(repeats: int, term: Category, rows: Rows) -> bool:
    """Whether the repeats are few, and of no value that is common enough to learn, as "guest" may be."""
    if repeats > (1 - DISTINCT) * term.named_entries:
        return False
    sample = rows.sample(10_000)
    codes = sample.store.column(sample.layout.slot(term)).view(np.uint32)
    return bool(np.unique(codes, return_counts=True)[1].max() <= 4)
