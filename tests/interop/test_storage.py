"""`tare kv`, `tare bench storage`, and stores that are killed: on a real file and on the boards."""

import json
import random
import struct
import subprocess
import time
import zlib

import pytest

from boards import FIRMWARE
from firmware_support import cross_build
from serving import tare_says
from support import BUILD, ROOT, SOAK

DRIVER = BUILD / "check" / "driver_storage"


def kill_again_and_again(command, rounds, folder):
    """The workload checks the whole store against its count when it starts."""
    chance, durable = random.Random(1), 0
    for _ in range(rounds):
        with subprocess.Popen(command, cwd=folder, stdin=subprocess.DEVNULL,
                              stdout=subprocess.PIPE, text=True) as process:
            try:
                # Some die while they start or mount.
                first = process.stdout.readline() if chance.random() < 0.8 else ""
                time.sleep(chance.uniform(0, 0.03))
            finally:
                process.kill()
            counts = [int(line) for line in (first + process.stdout.read()).split("\n")[:-1]]
        if counts:
            assert counts[0] >= durable
            durable = counts[-1]
    return durable


def test_kill_9_loses_nothing_durable_and_shows_no_part_of_a_batch(tmp_path):
    durable = kill_again_and_again([DRIVER, "store"], 5000 if SOAK else 60, tmp_path)
    assert durable > 100
    assert int(tare_says("kv", tmp_path / "store", "get", "count")) >= durable


@pytest.mark.parametrize("board", ["cortex-m4", "rv32"])
def test_firmware_storage_outlives_its_emulator(board, tmp_path):
    build = cross_build(board, "-Os")
    objects = build.compile([ROOT / "tests/firmware/kv_on_board.c", FIRMWARE / "storage.c"])
    command = [*build.emulator(build.link("kv_on_board", objects)), "-nic", "none"]
    assert kill_again_and_again(command, 200 if SOAK else 10, tmp_path) > 20


def test_kv_follows_a_model_through_many_laps_of_a_small_file(tmp_path):
    file, model, chance = tmp_path / "a.kv", {}, random.Random(2)
    for step in range(250):
        key = chance.choice(["a", "b c", "-d", "größe", "e/f", "--size"])
        if step % 5 == 4:
            tare_says("kv", file, "del", key, status=0 if model.pop(key, None) is not None else 1)
        else:
            model[key] = f"{step}\n" * chance.randrange(400)
            tare_says("kv", "--size", 131072, file, "put", key, model[key])
    assert tare_says("kv", file, "list").splitlines() == sorted(model)
    assert {key: tare_says("kv", file, "get", key)[:-1] for key in model} == model
    assert tare_says("kv", file, "verify").startswith(f"ok: {len(model)} keys")
    assert file.stat().st_mode & 0o077 == 0


def store_from_the_manual(segments):
    """A file of 1 MiB with these lists of keys, written from docs/storage.md alone."""
    size, log_id, device, end = 32768, 77, bytearray(1 << 20), 0
    for number, keys in enumerate(segments, 1):
        header = b"TLOG" + struct.pack("<HHIIHHBBHIIIQ32x", 1, 0xfffe, log_id, number, 3, 32, 15, 0,
                                       512, end, 12, 5, size)
        chain = zlib.crc32(header)
        segment = bytearray((header + struct.pack("<I", chain)).ljust(512, b"\0"))
        for kind, data in [(1, bytes([len(key)]) + key) for key in keys] + [(0xa0, 0), (0xa2, 0)]:
            if kind != 1:
                data = (bytes(-(len(segment) + 28) % 512) if kind == 0xa0
                        else struct.pack("<III", 0, chain, 5))
            record = struct.pack("<I", len(data) << 8 | kind) + data
            checksum = zlib.crc32(record, log_id ^ (number * size + len(segment)))
            segment += record + struct.pack("<I", checksum)
            chain = ((chain << 5 | chain >> 27) * 0x9e3779b1 + checksum) & 0xffffffff
        end = len(segment)
        device[number * size:number * size + end] = segment
    label = b"TareDisk" + struct.pack("<IQ", 1, len(device))
    return (label + struct.pack("<I", zlib.crc32(label))).ljust(4096, b"\0") + device


@pytest.mark.parametrize("count", [16384, 40000])
def test_kv_opens_a_store_of_many_short_keys_that_follows_the_manual(tmp_path, count):
    file = tmp_path / "a.kv"
    keys = [bytes(48 + number // 40 ** place % 40 for place in range(3)) for number in range(count)]
    file.write_bytes(store_from_the_manual([keys[at:at + 2500] for at in range(0, count, 2500)]))
    tare_says("kv", file, "put", "more", "value")
    assert tare_says("kv", file, "list").split() == sorted([*map(bytes.decode, keys), "more"])


def test_kv_keeps_a_key_on_one_line_and_lists_by_prefix(tmp_path):
    file = tmp_path / "a.kv"
    file.touch()
    for key in ("x/one\ntwo", "x/\\", "y"):
        tare_says("kv", file, "put", key, "")
    assert tare_says("kv", file, "list", "x/") == "x/\\\\\nx/one\\x0atwo\n"


def test_a_full_file_refuses_and_keeps_everything(tmp_path):
    file, value = tmp_path / "a.kv", "v" * 4000
    count = 0
    while (done := subprocess.run([BUILD / "tare", "kv", "--size=131072", file, "put", str(count),
                                   value], capture_output=True, text=True)).returncode == 0:
        count += 1
    assert "full" in done.stderr and count > 8
    assert "together" in tare_says("kv", file, "put", "k", "v" * 20000, status=1)
    assert all(tare_says("kv", file, "get", key) == value + "\n" for key in range(count))
    tare_says("kv", file, "del", 0)
    tare_says("kv", file, "put", count, value)


@pytest.mark.parametrize("change, cause", [
    (lambda old: b"name,value\n", "not a Tare store"),
    (lambda old: bytes(len(old)), "not a Tare store"),
    (lambda old: old[:8] + b"\2" + old[9:], "newer"),
    (lambda old: old.replace(b"TLOG\1\0\xfe\xff", b"TLOG\2\0\xfd\xff"), "newer"),
    (lambda old: old[:len(old) // 2], "cut short"),
    (lambda old: old.replace(b"TLOG", b"TLOF"), "damaged"),
    (lambda old: old.replace(b"first", b"First"), "damaged"),
    (lambda old: old.replace(b"last", b"Last"), "damaged")])
def test_a_bad_file_is_refused_untouched(tmp_path, change, cause):
    file = tmp_path / "a.kv"
    for value in ("first", "second", "last"):
        tare_says("kv", "--size", 1 << 20, file, "put", value[:2], value)
    file.write_bytes(bad := change(file.read_bytes()))
    for action in (["put", "a", "b"], ["get", "se"], ["del", "se"], ["list"], ["verify"]):
        assert cause in tare_says("kv", file, *action, status=1)
    assert file.read_bytes() == bad


def test_a_second_writer_is_locked_out(tmp_path):
    file = tmp_path / "store"
    with subprocess.Popen([DRIVER, file], stdout=subprocess.PIPE) as writer:
        try:
            writer.stdout.readline()
            assert "locked" in tare_says("kv", file, "put", "a", "b", status=1)
            assert "locked" in tare_says("kv", file, "list", status=1)
        finally:
            writer.kill()


def test_kv_makes_no_file_unless_it_puts(tmp_path):
    file = tmp_path / "a.kv"
    for action in (["get", "a"], ["del", "a"], ["list"], ["verify"]):
        assert "No such file" in tare_says("kv", file, *action, status=1)
    for action in ([], ["put", "a"], ["put", "", "b"], ["put", "a" * 256, "b"], ["set", "a", "b"]):
        tare_says("kv", file, *action, status=2)
    assert not file.exists()


def test_bench_storage_covers_the_matrix_and_spares_an_existing_file(tmp_path):
    file = tmp_path / "probe"
    file.write_text("precious")
    assert "exists" in tare_says("bench", "storage", file, status=1)
    assert file.read_text() == "precious"
    report = json.loads(tare_says("bench", "storage", file, "--overwrite", "--json",
                                  "--size", 1 << 21, "--milliseconds", 1))
    rows = report["results"]
    assert len({(row["block"], row["order"], row["access"]) for row in rows}) == 8 * 2 * 3
    assert all(row["iops"] > 0 and row["p99_us"] > 0 for row in rows)
    assert any((row["block"], row["batch"]) == (report["write_unit"], report["batch"])
               for row in rows)
    assert not file.exists()


def test_the_example_counts_its_runs(tmp_path):
    for count in (1, 2):
        assert subprocess.check_output([BUILD / "examples/boot_counter", tmp_path / "a.kv"],
                                       text=True) == f"run {count}\n"
    assert tare_says("kv", tmp_path / "a.kv", "get", "runs") == "2\n"
