"""What is stored for each partition, for people."""

from collections.abc import Mapping
from datetime import datetime

import msgspec
from rich import box
from rich.console import Group, RenderableType
from rich.filesize import decimal
from rich.table import Table
from rich.text import Text

from streamclust_daemon.publishing.message import moment
from streamclust_daemon.state.checkpoint import FORMAT
from streamclust_daemon.state.stored import Stored


class Summary(msgspec.Struct):
    partition: int
    offset: int
    points: int  # accepted so far, whether or not they are still in the window
    late: int
    skipped: int
    sketches: int
    bytes: int
    written: datetime
    format: int
    settings: dict[str, str]


def summarise(partitions: Mapping[int, Stored]) -> list[Summary]:
    return [
        Summary(
            number,
            head.progress.next_offset,
            head.progress.accepted,
            head.progress.late,
            head.progress.skipped,
            sum(name.kind == "sketch" for name in stored.entries),
            sum(len(entry.payload) for entry in stored.entries.values()),
            moment(head.time_ms),
            FORMAT,  # a record of any other format cannot be read
            {"--topic": head.origin.topic, "-k": str(head.origin.k), **head.origin.fingerprint},
        )
        for number, stored in sorted(partitions.items())
        if (head := stored.head) and head.origin
    ]


def summary_table(summaries: list[Summary], now: datetime) -> RenderableType:
    table = Table(box=box.SIMPLE_HEAD, pad_edge=False, show_edge=False, collapse_padding=True)
    for heading in ("partition", "offset", "points", "late", "skipped", "sketches", "size", "age", "format"):
        table.add_column(heading, justify="right", no_wrap=True)
    for each in summaries:
        counts = (f"{count:,}" for count in (each.offset, each.points, each.late, each.skipped, each.sketches))
        age = f"{(now - each.written).total_seconds():,.0f} s"
        table.add_row(str(each.partition), *counts, decimal(each.bytes), age, str(each.format))
    settings = " ".join(map(" ".join, summaries[0].settings.items()))
    return Group(Text(f"Written with {settings}"), table)
