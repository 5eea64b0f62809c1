"""Removal of the shared memory of killed Fast DDS processes."""

import fcntl
import mmap
import os

from ethobot_core.ros.shared_memory import remove_orphaned_segments


def test_only_segments_without_process_are_removed(tmp_path):
    orphaned = ["fastrtps_00000000000000ab", "fastrtps_00000000000000ab_el", "fastrtps_port1"]
    orphaned += ["fastrtps_port2", "fastrtps_port2_sl", "sem.fastrtps_port2_mutex"]
    in_use = ["fastrtps_port3", "fastrtps_port3_sl", "fastrtps_port4", "other", "other_el"]
    for name in (*orphaned, *in_use):
        (tmp_path / name).write_bytes(b"0")
        os.utime(tmp_path / name, (0, 0))
    (tmp_path / "fastrtps_port5").touch()  # Just created, and not locked yet.
    with (
        (tmp_path / "fastrtps_port3_sl").open() as lock_file,
        (tmp_path / "fastrtps_port4").open() as port_file,
        mmap.mmap(port_file.fileno(), 1, prot=mmap.PROT_READ),
    ):
        fcntl.flock(lock_file, fcntl.LOCK_SH)
        remove_orphaned_segments(tmp_path)
    assert {entry.name for entry in tmp_path.iterdir()} == {*in_use, "fastrtps_port5"}
