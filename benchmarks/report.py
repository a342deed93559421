"""Results as Markdown tables."""

from measure import Entry

HEADER = ["Tool", "Time", "Peak memory", "Test loss", "Speed-up", "Loss vs fastest peer", "Loss vs best peer"]


def cells(entry: Entry, peers: list[Entry]) -> list[str]:
    if entry.failed:
        return [entry.tool.name, "failed"]
    row = [entry.tool.name, f"{entry.seconds:.2f} s", f"{entry.peak_bytes / 1e6:,.0f} MB"]
    row.append("" if entry.loss is None else f"{entry.loss:.5f}")
    if entry.tool.role == "sgd" and peers:
        fastest = min(peers, key=lambda peer: peer.seconds)
        row.append(f"{fastest.seconds / entry.seconds:.2f}x")
        if entry.loss is not None:
            row += [f"{entry.loss / loss - 1:+.2%}" for loss in (fastest.loss, min(peer.loss for peer in peers))]
    return row


def table(title: str, entries: list[Entry]) -> str:
    """Speed-up is against the fastest peer. Columns that no entry fills are left out."""
    peers = [entry for entry in entries if entry.tool.role == "peer" and not entry.failed]
    rows = [dict(zip(HEADER, cells(entry, peers), strict=False)) for entry in entries]
    header = [name for name in HEADER if any(row.get(name) for row in rows)]
    lines = [header, ["---"] + ["---:"] * (len(header) - 1), *([row.get(name, "") for name in header] for row in rows)]
    return f"### {title}\n\n" + "".join(f"| {' | '.join(line)} |\n" for line in lines)
