"""Yields every message in a bag's files, and says so whenever some are missing.

Files are read front to back rather than through their indexes or metadata.yaml, which a crash
leaves unwritten and which can disagree with the files.
"""

import re
import shutil
import sqlite3
import tempfile
from collections.abc import Iterator
from contextlib import closing
from pathlib import Path
from typing import NamedTuple

import zstandard
from mcap.exceptions import InvalidMagic
from mcap.records import Channel, Message, Schema
from mcap.stream_reader import StreamReader

from sim2real.core.errors import UserError
from sim2real.core.files import check_input, read_yaml, writing

SUFFIXES = (".mcap", ".db3", ".mcap.zstd", ".db3.zstd")
ZSTD_MAGIC = b"\x28\xb5\x2f\xfd"


class Record(NamedTuple):
    topic: str
    type: str
    time: int  # ns, when it was recorded
    data: bytes


def is_bag(path: Path) -> bool:
    return path.is_dir() or path.name.endswith(SUFFIXES)


def holds_a_bag(path: Path) -> bool:
    """Whether it is one of a bag's files, or a folder with one."""
    return any(each.name.endswith(SUFFIXES) for each in (path, *path.glob("*")))


def read_records(bag: Path, warnings: list[str]) -> Iterator[Record]:
    """Read a bag's folder or one of its files, adding to `warnings` what could not be read."""
    count = 0
    for path in _files(bag):
        check_input(path)
        for record in _read_file(path, warnings):
            count += 1
            if record.data.startswith(ZSTD_MAGIC):  # compressed by message; CDR starts with 0
                data = zstandard.ZstdDecompressor().decompressobj().decompress(record.data)
                record = record._replace(data=data)
            yield record
    if (metadata := bag / "metadata.yaml").is_file():
        check_input(metadata)
        try:
            listed = read_yaml(metadata)["rosbag2_bagfile_information"]["message_count"]
        except (UserError, KeyError, TypeError):
            warnings.append(f"{metadata} is damaged, so nothing shows whether the bag is whole")
        else:
            if listed != count:
                warnings.append(f"{bag} lists {listed} messages, but its files hold {count}")
    elif bag.is_dir():
        warnings.append(f"{bag} has no metadata.yaml, so its recording may have been cut short")


def _files(bag: Path) -> list[Path]:
    if not bag.exists():
        raise UserError(f"{bag} does not exist")
    candidates = list(bag.iterdir()) if bag.is_dir() else [bag]
    found = [path for path in candidates if path.name.endswith(SUFFIXES)]
    if not found:
        raise UserError(f"{bag} is not a bag: expected .mcap or .db3 files, or their folder")
    # A crash during compression leaves both forms of a file, and the plain one is whole.
    found = [path for path in found if path.suffix != ".zstd" or path.with_suffix("") not in found]
    return sorted(found, key=lambda path: [int(part) for part in re.findall(r"\d+", path.name)])


def _read_file(path: Path, warnings: list[str]) -> Iterator[Record]:
    count = 0
    with tempfile.TemporaryDirectory() as scratch:
        plain = Path(scratch) / path.name.removesuffix(".zstd")
        try:
            if path.suffix == ".zstd":
                with writing(plain), path.open("rb") as source, plain.open("wb") as target:
                    zstandard.ZstdDecompressor().copy_stream(source, target)
            elif path.suffix == ".db3":
                # SQLite writes beside a file, to recover its journal, even when only reading.
                for part in filter(Path.exists, [path, path.with_name(f"{path.name}-wal")]):
                    with writing(plain):
                        shutil.copyfile(part, Path(scratch) / part.name)
            else:
                plain = path
            for record in _read_sqlite(plain) if plain.suffix == ".db3" else _read_mcap(plain):
                count += 1
                yield record
        except InvalidMagic:
            raise UserError(f"{path} is not an MCAP file") from None
        except (PermissionError, UserError):
            raise
        except Exception as error:  # damage surfaces as whatever the decoder trips over
            cause = str(error) or type(error).__name__
            warnings.append(f"{path} is cut short or damaged after {count} messages ({cause})")


def _read_mcap(path: Path) -> Iterator[Record]:
    types: dict[int, str] = {}
    channels: dict[int, tuple[str, str]] = {}
    with path.open("rb") as file:
        for record in StreamReader(file, validate_crcs=True, record_size_limit=2**30).records:
            if isinstance(record, Message):
                yield Record(*channels[record.channel_id], record.log_time, record.data)
            elif isinstance(record, Schema):
                types[record.id] = record.name
            elif isinstance(record, Channel):
                channels[record.id] = record.topic, types.get(record.schema_id, "")


def _read_sqlite(path: Path) -> Iterator[Record]:
    with closing(sqlite3.connect(path)) as database:
        # With this, SQLite reads a truncated file as far as it goes instead of refusing it.
        database.execute("PRAGMA writable_schema = ON")
        topics = {row[0]: row[1:] for row in database.execute("SELECT id, name, type FROM topics")}
        for topic, time, data in database.execute("SELECT topic_id, timestamp, data FROM messages"):
            yield Record(topics[topic][0], topics[topic][1], time, data)
