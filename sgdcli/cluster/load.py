"""The one read of the input, by the workers: their sums are merged here, and their rows are mixed into piles."""

from collections.abc import Callable, Sequence
from dataclasses import replace
from functools import partial
from itertools import cycle
from operator import itemgetter

from sgdcli.cluster import shard
from sgdcli.cluster.workers import Future, Workers
from sgdcli.fit.load.rows import Rows
from sgdcli.fit.select.alpha import sample_size
from sgdcli.read.shards import split
from sgdcli.read.source import Source
from sgdcli.store.layout import Layout
from sgdcli.store.store import Packed, Store
from sgdcli.terms.design import Design

MOST_MIXED = 32  # shards that exchange rows with each other; it bounds the number of tasks
MOST_SAMPLED_SLOTS = 1 << 26


def read_shards(workers: Workers, rows: Rows, source: Source, progress: Callable[[int], None]) -> list[Future]:
    """Leaves in `rows` the sums of the whole input, and a sample. Returns the piles: a Store each, on a worker."""
    pile_count = workers.shard_count(source)  # an input that cannot be cut so finely has fewer shards
    shards, new_rows = split(source, pile_count), _shard_rows(rows)
    parsed, summaries = [], []
    for each in shards:
        parsed.append(workers.submit(partial(shard.parse, each, new_rows, rows.sums)))
        summaries.append(workers.submit(itemgetter(0), parsed[-1]))
    labels, slots = [], 0
    for each, future in zip(shards, summaries, strict=True):
        summary: shard.Summary = workers.result(future)
        labels.append(rows.merge(summary.rows))
        for term, later in zip(rows.terms, summary.rows.terms, strict=True):
            term.merge(later)
        slots += summary.slots
        source.note(summary.notes)
        progress(each.size)
    rows.check(source.label)

    terms = workers.share(rows.design.stored_sparse)
    recodings = [
        workers.submit(partial(shard.recoding, codes, rows.sums.offsets), summary, terms)
        for codes, summary in zip(labels, summaries, strict=True)
    ]
    one_in = max(rows.count // sample_size(rows.count), -(-slots // MOST_SAMPLED_SLOTS))
    sample, piles = _exchange(workers, rows, list(zip(parsed, recodings, strict=True)), pile_count, one_in)
    del parsed  # lest the workers keep every row twice
    for future in sample:
        rows.store.append(workers.result(future))
    rows.remote_rows -= rows.store.rows
    rows.keyed |= rows.settings.holds_out_all_over
    return piles


def _exchange(
    workers: Workers, rows: Rows, shards: Sequence[tuple[Future, Future]], pile_count: int, one_in: int
) -> tuple[list[Future], list[Future]]:
    """Each pile takes equally from shards all over the input, so it is a fair sample however that was sorted."""
    stride, sample = -(-len(shards) // MOST_MIXED), []
    parts: list[list[Future]] = [[] for _ in range(pile_count)]
    for place, inputs in enumerate(shards):
        seed, takers = rows.settings.seed + place, parts[place % stride :: stride]
        sample.append(workers.submit(partial(shard.part, 0, one_in, seed), *inputs))
        for number, own in enumerate(takers):
            own.append(workers.submit(partial(shard.part, number, len(takers), seed), *inputs))
    pile, homes = partial(_pile, rows.layout), cycle(workers.addresses())
    return sample, [workers.submit(pile, *own, near=next(homes, None)) for own in parts]


def _pile(layout: Layout, *parts: Packed) -> Store:
    return Store.of(parts, layout)


def _shard_rows(rows: Rows) -> Callable[[], Rows]:
    design = Design(rows.design.numbers, [term.for_shard() for term in rows.design.stored_sparse])
    settings, layout = replace(rows.settings, threads=1), rows.layout
    return partial(
        Rows, settings, design, rows.target, labels=bool(layout.label), values=bool(layout.value), split=rows.split
    )
