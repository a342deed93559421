"""Locks, replaced files and limits, as on a shared machine."""

import errno
import fcntl
import os
import stat
import tempfile
from contextlib import contextmanager
from pathlib import Path

import pytest

from sgdcli.errors import BusyError, DataError
from sgdcli.system import atomic, machine
from sgdcli.system.lock import holding

OWNER, COLLEAGUE, TEAM = 60_001, 60_002, 60_003
MB = 1 << 20


@pytest.fixture
def shared():
    """A folder that any user can write to."""
    if os.geteuid():
        pytest.skip("only root can act as other users")
    with tempfile.TemporaryDirectory(dir="/tmp") as folder:
        Path(folder).chmod(0o777)
        yield Path(folder)


@contextmanager
def acting_as(user, *groups):
    before, mask = os.getgroups(), os.umask(0o077)
    os.setgroups(groups)
    os.setegid(user)
    os.seteuid(user)
    try:
        yield
    finally:
        os.seteuid(0)
        os.setegid(os.getgid())
        os.setgroups(before)
        os.umask(mask)


@pytest.fixture
def nfs(monkeypatch):
    """Its rule, from flock(2): an exclusive lock needs a descriptor that is open for writing."""
    local = fcntl.flock

    def flock(descriptor, operation):
        if fcntl.fcntl(descriptor, fcntl.F_GETFL) & os.O_ACCMODE == os.O_RDONLY:
            raise OSError(errno.EBADF, os.strerror(errno.EBADF))
        local(descriptor, operation)

    monkeypatch.setattr(fcntl, "flock", flock)


def assert_locks(output):
    with holding(output), pytest.raises(BusyError), holding(output):
        pass
    assert not list(output.parent.iterdir())


def test_the_lock_works_on_nfs(nfs, tmp_path):
    assert_locks(tmp_path / "model.sgd")


def test_on_nfs_a_lock_file_that_another_user_left_is_taken_over(nfs, shared):
    with acting_as(OWNER), holding(shared / "model.sgd"):
        os.link(shared / ".model.sgd.lock", shared / "left")
    (shared / "left").rename(shared / ".model.sgd.lock")  # as after a kill
    with acting_as(COLLEAGUE):
        assert_locks(shared / "model.sgd")


def test_a_read_only_lock_file_serves_on_a_local_disk_and_is_named_on_nfs(shared, request):
    lock = shared / ".model.sgd.lock"
    lock.touch(0o444)
    with acting_as(COLLEAGUE):
        assert_locks(shared / "model.sgd")
    request.getfixturevalue("nfs")
    lock.touch(0o444)
    with acting_as(COLLEAGUE), pytest.raises(DataError, match=r"\.lock is read-only"), holding(shared / "model.sgd"):
        pass


@pytest.mark.parametrize("remove", [Path.unlink, lambda path: path.rename(path.parents[1] / ".nfs1")])
def test_a_lock_file_that_its_last_holder_removes_meanwhile_is_made_again(tmp_path, monkeypatch, remove):
    flock, folder = fcntl.flock, tmp_path / "models"
    folder.mkdir()

    def late(descriptor, operation):
        monkeypatch.undo()
        remove(folder / ".model.sgd.lock")
        flock(descriptor, operation)

    monkeypatch.setattr(fcntl, "flock", late)
    assert_locks(folder / "model.sgd")


@pytest.mark.parametrize(
    ("user", "kept"),
    [((0,), (OWNER, TEAM)), ((COLLEAGUE, TEAM), (COLLEAGUE, TEAM)), ((COLLEAGUE,), (COLLEAGUE, COLLEAGUE))],
)
def test_a_replaced_file_keeps_its_owner_and_group_where_that_is_allowed(shared, user, kept):
    path = shared / "model.sgd"
    path.touch()
    path.chmod(0o640)
    os.chown(path, OWNER, TEAM)
    with acting_as(*user), atomic.replacing(path) as file:
        file.write(b"new")
    new = path.stat()
    assert (path.read_bytes(), stat.S_IMODE(new.st_mode), new.st_uid, new.st_gid) == (b"new", 0o640, *kept)


def test_the_file_is_synced_before_it_takes_its_name_and_the_folder_after(tmp_path, monkeypatch):
    path, synced = tmp_path / "model.sgd", []
    monkeypatch.setattr(os, "fsync", lambda descriptor: synced.append((os.fstat(descriptor).st_ino, path.exists())))
    with atomic.replacing(path) as file:
        file.write(b"new")
    assert synced == [(path.stat().st_ino, False), (tmp_path.stat().st_ino, True)]


# /proc/self/cgroup, the files under /sys/fs/cgroup, and the cores and megabytes that they leave of 8 and 4096.
CGROUPS = {
    "v2 container": ("0::/", {"cpu.max": "150000 100000", "memory.max": 64 * MB}, 2, 64),
    "v2 with no limits": ("0::/a", {"a/cpu.max": "max 100000", "a/memory.max": "max"}, 8, 4096),
    "v2 with more than there is": ("0::/a", {"a/cpu.max": "900 10", "a/memory.max": 9000 * MB}, 8, 4096),
    "systemd": (
        "0::/system.slice/a:b.service",
        {
            "system.slice/a:b.service/cpu.max": "400000 100000",
            "system.slice/a:b.service/memory.high": 48 * MB,
            "system.slice/a:b.service/memory.max": 64 * MB,
            "system.slice/cpu.max": "300000 100000",
            "system.slice/other.service/memory.max": MB,
        },
        3,
        48,
    ),
    "Slurm on v2": ("0::/job/step/task", {"job/step/task/memory.max": "max", "job/memory.max": 64 * MB}, 8, 64),
    "Slurm on v1": (
        "5:cpuset:/other\n4:memory:/slurm/job/step\n3:cpu,cpuacct:/slurm/job\n1:name=systemd:/other\n0::/other",
        {
            "memory/slurm/job/step/memory.limit_in_bytes": 9223372036854771712,
            "memory/slurm/job/memory.limit_in_bytes": 64 * MB,
            "memory/other/memory.limit_in_bytes": MB,
            "cpu/slurm/job/cpu.cfs_quota_us": -1,
            "cpu/slurm/job/cpu.cfs_period_us": 100000,
            "cpu/slurm/cpu.cfs_quota_us": 200000,
            "cpu/slurm/cpu.cfs_period_us": 50000,
            "cpu/other/cpu.cfs_quota_us": 1000,
            "cpu/other/cpu.cfs_period_us": 1000,
        },
        4,
        64,
    ),
    "v1 container": (
        "4:memory:/docker/id\n3:cpu,cpuacct:/docker/id",
        {"memory/memory.limit_in_bytes": 64 * MB, "cpu/cpu.cfs_quota_us": 500, "cpu/cpu.cfs_period_us": 1000},
        1,
        64,
    ),
    "no cgroups": (None, {}, 8, 4096),
}


@pytest.mark.parametrize("case", CGROUPS)
def test_limits_come_from_the_cgroup_of_the_process_and_those_above_it(tmp_path, monkeypatch, case):
    membership, files, cores, megabytes = CGROUPS[case]
    for name, content in (files | ({"membership": membership} if membership else {})).items():
        (tmp_path / name).parent.mkdir(parents=True, exist_ok=True)
        (tmp_path / name).write_text(f"{content}\n")
    monkeypatch.setattr(machine, "CGROUPS", tmp_path)
    monkeypatch.setattr(machine, "MEMBERSHIP", tmp_path / "membership")
    monkeypatch.setattr(os, "sched_getaffinity", lambda _: range(8), raising=False)
    monkeypatch.setattr(os, "sysconf", {"SC_PAGE_SIZE": MB, "SC_PHYS_PAGES": 4096}.get)
    assert (machine.cores(), machine.memory()) == (cores, megabytes * MB)
