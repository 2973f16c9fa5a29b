"""A text file read in blocks is parsed once, if the temporary folder has room, and is the same either way."""

import errno
import gc
import io
import os
import pickle
from types import SimpleNamespace

import numpy as np
import pyarrow as pa
import pytest

from mlrlang.data.spill import Spill

from support.loading import Read, state_of

TEXT = "x,g,day,id,late\n" + "".join(
    f"{n / 7 if n % 9 else 'NA'},{'abc'[n % 3]},2020-01-{10 + n % 20},code-{n:012},{n if n < 590 else 'o'}\n"
    for n in range(600)
)


@pytest.fixture
def disk(monkeypatch, tmp_path):
    usage = SimpleNamespace(free=1 << 40)
    monkeypatch.setattr("shutil.disk_usage", lambda _: usage)
    monkeypatch.setattr("tempfile.tempdir", str(tmp_path))
    monkeypatch.setattr("psutil.disk_partitions", lambda all: [])
    return usage


def kept_in_blocks(folder):
    table = Read(folder, TEXT, memory="10KB").table
    assert state_of(table) == state_of(Read(folder, TEXT).table)
    return [bool(piece.spilled) for piece in table.pieces]


def test_later_passes_parse_nothing(tmp_path, disk):
    assert all(kept_in_blocks(tmp_path))
    table = Read(tmp_path, TEXT, memory="10KB").table
    assert state_of(pickle.loads(pickle.dumps(table))) == state_of(table)
    path = tmp_path / "d.csv"
    status = path.stat()
    path.write_bytes(b"\n" * status.st_size)
    os.utime(path, ns=(status.st_atime_ns, status.st_mtime_ns))
    assert sum(table.map(len, ["x", "g", "day"])) == 600


def test_the_file_goes_with_the_table(tmp_path, disk):
    table = Read(tmp_path, TEXT, memory="10KB").table
    file = table.pieces[0].spilled.file.file
    del table
    gc.collect()
    assert file.closed
    assert [path.name for path in tmp_path.iterdir()] == ["d.csv"]


def test_it_takes_only_a_quarter_of_the_disk(disk):
    disk.free = 3 << 29
    assert Spill(["x"]).keep(pa.py_buffer(np.zeros(100, np.uint8)))
    assert not Spill(["x"]).keep(pa.py_buffer(np.zeros(disk.free // 4 + 1, np.uint8)))


def test_it_leaves_a_gibibyte_free(tmp_path, disk, monkeypatch):
    disk.free = 1 << 29
    assert not any(kept_in_blocks(tmp_path))
    shrinking = iter(range((1 << 30) + 20_000, 0, -1_000))
    monkeypatch.setattr("shutil.disk_usage", lambda _: SimpleNamespace(free=next(shrinking)))
    kept = kept_in_blocks(tmp_path)
    assert (kept[0], kept[-1]) == (True, False)


def test_a_disk_that_fills(tmp_path, disk, monkeypatch):
    class Small(io.FileIO):
        def write(self, data):
            if self.tell() > 5_000:
                raise OSError(errno.ENOSPC, "")
            return super().write(data)

    monkeypatch.setattr("tempfile.TemporaryFile", lambda **_: Small(tmp_path / "small", "w+"))
    kept = kept_in_blocks(tmp_path)
    assert (kept[0], kept[-1]) == (True, False)


def test_a_folder_that_is_in_memory_or_absent_is_not_used(tmp_path, disk, monkeypatch):
    mount = SimpleNamespace(mountpoint=str(tmp_path.resolve()), fstype="tmpfs")
    monkeypatch.setattr("psutil.disk_partitions", lambda all: [mount])
    assert not any(kept_in_blocks(tmp_path))
    monkeypatch.setattr("tempfile.tempdir", str(tmp_path.parent / "absent"))
    assert not any(kept_in_blocks(tmp_path))
