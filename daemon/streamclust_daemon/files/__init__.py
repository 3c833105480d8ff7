"""Points from CSV, TSV, JSON Lines, Parquet and .npy files, in constant memory."""

import lzma
import zipfile
import zlib
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from pathlib import Path

from streamclust_daemon.decoding import Batch
from streamclust_daemon.errors import InputError, SettingsError
from streamclust_daemon.files.contents import Contents
from streamclust_daemon.files.skipped import Skipped
from streamclust_daemon.files.source import Source
from streamclust_daemon.settings.records import GROUP_BY_KEY, FieldSettings
from streamclust_daemon.settings.tables import TableSettings

__all__ = ["PointFile", "open_points"]


class PointFile:
    def __init__(self, name: str, source: Source, contents: Contents) -> None:
        self.name, self.dim, self.unit = name, contents.dim, contents.unit
        self.fields, self.notes = contents.fields, contents.notes
        self.skipped = Skipped(contents.unit)
        self._source, self._contents = source, contents
        self._last_record = 0

    def batches(self) -> Iterator[Batch]:
        """The file's points, once, in batches of which none is empty. Rejections go to `skipped`.

        Raises InputError if the file is damaged or holds no point.
        """
        with _naming(self.name):
            for batch in self._contents.batches:
                self.skipped.add(batch.rejections)
                if len(batch.points):
                    self._last_record = int(batch.records[-1])
                    yield batch
            if not self._last_record:
                raise InputError(" ".join(["it holds no points.", *self.notes, *self.skipped.report()]))

    @property
    def share_read(self) -> float | None:
        """How far reading has come, from 0 to 1, if that can be known."""
        return self._last_record / self._contents.rows if self._contents.rows else self._source.share_read


@contextmanager
def open_points(
    path: Path | str, settings: FieldSettings, metric: str, table: TableSettings | None = None, name: str = ""
) -> Iterator[PointFile]:
    """Opens a file, or standard input for "-", and works out its kind, columns and dimension from its beginning.

    Messages call it by `name`, if that is given.
    """
    if settings.group_by == GROUP_BY_KEY:
        raise SettingsError(f"--group-by {GROUP_BY_KEY} needs Kafka records. For a file, name a field.")
    name = "standard input" if (name or str(path)) == "-" else name or str(path)
    with ExitStack() as resources:
        with _naming(name):
            source = Source(path, resources)
            contents = _read(source, settings, metric, table or TableSettings())
        yield PointFile(name, source, contents)


def _read(source: Source, settings: FieldSettings, metric: str, table: TableSettings) -> Contents:
    """Each reader is imported only for its own files, since pyarrow is slow to load."""
    if source.head.startswith(b"\x93NUMPY"):
        from streamclust_daemon.files.npy import read_npy

        return read_npy(source, settings, metric)
    if source.head.startswith(b"PAR1\x15"):
        from streamclust_daemon.files.parquet import read_parquet

        return read_parquet(source, settings, metric)
    text = source.head.decode(source.encoding, "replace").lstrip()
    if not text and len(source.head) < 4096:
        raise InputError("it is empty.")
    if sum(char < "\t" for char in text) > 4:
        raise InputError("it is not CSV, TSV, JSON Lines, Parquet or .npy.")
    if source.suffixes & {".jsonl", ".ndjson"} or (text[:1] in "{[" and not source.suffixes & {".csv", ".tsv"}):
        from streamclust_daemon.files.json_lines import read_json_lines

        return read_json_lines(source, settings, metric)
    from streamclust_daemon.files.delimited import read_delimited

    return read_delimited(source, settings, metric, table)


@contextmanager
def _naming(name: str) -> Iterator[None]:
    try:
        yield
    except InputError as error:
        raise InputError(f"{name}: {error}") from None
    except (
        OSError,
        EOFError,
        UnicodeError,
        lzma.LZMAError,
        zlib.error,
        zipfile.BadZipFile,
        NotImplementedError,  # from zipfile, for a compression method that it lacks
    ) as error:
        raise InputError(f"{name} cannot be read: {getattr(error, 'strerror', None) or error}") from None
