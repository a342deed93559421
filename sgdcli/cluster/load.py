"""The one read of the input, by the workers. Their sums are merged here; their rows stay, unless they must be mixed."""

from collections.abc import Callable, Sequence
from dataclasses import replace
from functools import partial
from operator import itemgetter

from sgdcli.cluster import shard
from sgdcli.cluster.fair import are_fair
from sgdcli.cluster.pile import Held, Pile
from sgdcli.cluster.workers import Workers
from sgdcli.fit.load.rows import Rows
from sgdcli.fit.select.alpha import sample_size
from sgdcli.read.shards import split
from sgdcli.read.source import Source
from sgdcli.store.layout import Layout
from sgdcli.store.store import Packed, Store
from sgdcli.terms.design import Design

MOST_MIXED = 32  # shards that exchange rows with each other; it bounds the number of tasks
MOST_SAMPLED_SLOTS = 1 << 26
PIECE_SLOTS = (1 << 18, 1 << 26)  # that move at once: the least that is worth a task, and the most


def read_shards(workers: Workers, rows: Rows, source: Source, progress: Callable[[int], None]) -> list[Pile]:
    """Leaves in `rows` the sums of the whole input, and a sample."""
    count = workers.pile_count(source)  # an input that cannot be cut so finely has fewer shards
    homes, (budget, room) = workers.homes(count), workers.allowance(rows.settings.budget)
    room //= homes.count(homes[0])
    shards, new_rows, piles, summaries = split(source, count), _shard_rows(rows, budget), [], []
    for each, home in zip(shards, homes, strict=False):
        parsed = workers.submit(partial(shard.parse, each, new_rows, rows.sums, room), near=home)
        summaries.append(workers.submit(itemgetter(0), parsed, near=home))
        piles.append(Pile(workers, home, workers.submit(itemgetter(1), parsed, near=home)))
    del parsed

    sizes, slots = [], []
    for each, pile in zip(shards, piles, strict=True):
        summary: shard.Summary = workers.result(summaries.pop(0))
        pile.change(partial(shard.recode, shard.merge(rows, summary.rows)))
        sizes.append(summary.rows.count)
        slots.append(summary.slots)
        source.note(summary.notes)
        progress(each.size)
    rows.check(source.label)

    seed, one_in = rows.settings.seed, max(rows.count // sample_size(rows.count), -(-sum(slots) // MOST_SAMPLED_SLOTS))
    coming = [pile.read(partial(shard.part, 0, one_in, seed + place, 0, 1)) for place, pile in enumerate(piles)]
    samples = list(map(workers.result, coming))
    if not are_fair(rows, samples, sizes):
        source.note([f"Mixed the rows among the workers: the shards of {source.label} are not alike"])
        left = room - max(size * (size <= room) for size in slots)  # the shards are held until the end
        empty = partial(_empty, rows.layout, left, rows.settings.temp_dir)
        mixed = [Pile(workers, home, workers.submit(empty, near=home)) for home in homes]
        piles = _exchange(workers, piles, slots, mixed, min(max(room // 4, PIECE_SLOTS[0]), PIECE_SLOTS[1]), seed)
    while samples:
        rows.store.append(samples.pop(0))
    rows.remote_rows -= rows.store.rows
    rows.keyed |= rows.settings.holds_out_all_over
    return piles


def _exchange(
    workers: Workers, shards: Sequence[Pile], slots: Sequence[int], piles: list[Pile], piece_slots: int, seed: int
) -> list[Pile]:
    """Each pile takes equally from shards all over the input, so it is a fair sample however that was sorted.

    At each step the piles take a piece each, from different shards. Its size changes neither their rows nor the order.
    """
    stride = -(-len(shards) // MOST_MIXED)
    pieces = max(slots) // (len(piles) // stride * piece_slots) + 1
    for step in range(-(-len(shards) // stride)):
        for piece in range(pieces):
            for place, pile in enumerate(piles):
                number, group = divmod(place, stride)
                if step < len(givers := range(group, len(shards), stride)):
                    giver, takers = givers[(number + step) % len(givers)], len(piles[group::stride])
                    part = partial(shard.part, number, takers, seed + giver, piece, pieces)
                    pile.change(_append, shards[giver].read(part, packed=False))
            for pile in piles:  # lest pieces be cut faster than they can be sent
                workers.wait(pile.held)
    return piles


def _empty(layout: Layout, room: int, temp_dir: str | None) -> Held:
    return Held(Store.with_room(layout, room, temp_dir))


def _append(part: Packed, store: Store) -> None:
    store.append(part)


def _shard_rows(rows: Rows, budget: int) -> Callable[[], Rows]:
    design = Design(rows.design.numbers, [term.for_shard() for term in rows.design.stored_sparse])
    settings, layout = replace(rows.settings, threads=1, memory=budget), rows.layout
    return partial(
        Rows, settings, design, rows.target, labels=bool(layout.label), values=bool(layout.value), split=rows.split
    )
