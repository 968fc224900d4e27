"""Bags as rosbag2 writes them."""

import shutil

import numpy as np
import pytest
from rosbags.rosbag2 import CompressionFormat, CompressionMode, StoragePlugin, Writer

from sim2real.core.errors import UserError
from sim2real.data.bags.messages import blank, serialise, typestore
from sim2real.data.bags.recording import read_recording
from sim2real.data.bags.storage import read_records
from support.lockstep import InSimulator, record


@pytest.mark.parametrize(
    ("name", "count"),
    [
        ("talker_mcap", 20),
        ("talker_sqlite3", 20),
        ("bare_mcap", 7),
        ("service_events_mcap", 10),
        ("empty_sqlite3", 0),
    ],
)
def test_rosbag2s_own_bags_are_read_whole(data, name, count):
    assert len(list(read_records(data / "bags" / name, []))) == count
    with pytest.raises(UserError, match=r"has no /car/raw.*; it has (no messages|/\w+)"):
        read_recording(data / "bags" / name)


@pytest.fixture(scope="module")
def bag(car, tmp_path_factory):
    source = InSimulator(car, car.params().fixing(delay=0.24), experiment="link")
    return record(car, source, car.params(), tmp_path_factory.mktemp("bag") / "link", "link")


def rerecorded(records, path, storage, compression=None):
    """As `ros2 bag record -a` would: with other topics too, and arrival times."""
    writer = Writer(path, version=9, storage_plugin=storage)
    if compression:
        writer.set_compression(compression, CompressionFormat.ZSTD)
    chatter = "/chatter", "std_msgs/msg/String", 0, serialise(blank("std_msgs/msg/String"))
    with writer:
        connections = {}
        for topic, kind, time, data in [chatter, *records]:
            if topic not in connections:
                connections[topic] = writer.add_connection(topic, kind, typestore=typestore())
            writer.write(connections[topic], time + 12345, data)
    return path


@pytest.mark.parametrize("compression", [None, CompressionMode.FILE, CompressionMode.MESSAGE])
@pytest.mark.parametrize("storage", StoragePlugin)
def test_every_kind_of_bag_gives_the_same_fit(cli, bag, tmp_path, storage, compression):
    other = rerecorded(list(read_records(bag, []))[1:], tmp_path / "other", storage, compression)
    (file,) = (path for path in other.iterdir() if path.suffix != ".yaml")
    for index, path in enumerate([other, file]):
        fit = cli("fit", "car", path, "--out", tmp_path / f"{index}.yaml")
        assert (
            fit["parameters"]["delay"]["value"] == pytest.approx(0.25, abs=0.02)
            and not fit["warnings"]
        )


def test_a_split_bag_is_joined_and_a_missing_part_is_reported(car, bag, tmp_path):
    records, folder = list(read_records(bag, [])), tmp_path / "split"
    folder.mkdir()
    shutil.copy(bag / "metadata.yaml", folder)
    for index in range(12):
        part = rerecorded(
            records[index * 110 : index * 110 + 110], tmp_path / f"p{index}", StoragePlugin.MCAP
        )
        shutil.copy(next(part.glob("*.mcap")), folder / f"split_{index}.mcap")
    np.testing.assert_equal(
        read_recording(folder)[car.topics.raw].signals, read_recording(bag)[car.topics.raw].signals
    )
    (folder / "split_3.mcap").unlink()
    assert "but its files hold" in read_recording(folder).warnings[0]


@pytest.mark.parametrize("storage", StoragePlugin)
@pytest.mark.parametrize("kept", [0.05, 0.5, 0.9])
def test_a_bag_cut_short_is_never_partial_in_silence(car, bag, tmp_path, storage, kept):
    other = rerecorded(list(read_records(bag, [])), tmp_path / "other", storage)
    (file,) = (path for path in other.iterdir() if path.suffix != ".yaml")
    file.write_bytes(file.read_bytes()[: int(kept * file.stat().st_size)])
    try:
        recording = read_recording(file)
    except UserError as error:
        assert "cut short" in str(error)
    else:
        assert recording.warnings or len(recording[car.topics.raw].stamps) == 250


def test_a_graph_in_a_namespace_is_read_but_two_are_not_mixed(car, bag, tmp_path):
    red, blue = (
        [record._replace(topic=space + record.topic) for record in read_records(bag, [])]
        for space in ("/red", "/blue")
    )
    one = read_recording(rerecorded(red, tmp_path / "one", StoragePlugin.MCAP))
    plain = read_recording(bag)
    np.testing.assert_equal(one[car.topics.raw].signals, plain[car.topics.raw].signals)
    assert one.events == plain.events
    with pytest.raises(UserError, match="2 namespaces, /blue, /red"):
        read_recording(rerecorded(red + blue, tmp_path / "two", StoragePlugin.MCAP))
