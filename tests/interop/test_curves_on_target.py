"""The curves on the emulated cores: results, instruction counts and addresses across secrets."""

import re
from collections import defaultdict
from pathlib import Path

import pytest
from cryptography.hazmat.primitives import hashes
from cryptography.hazmat.primitives.asymmetric import ec, ed25519, utils, x25519
from cryptography.hazmat.primitives.serialization import Encoding, PublicFormat

from boards import BOARDS, Build, execute
from count import CASES, count
from support import ROOT, SOAK, need

PROGRAMS = Path("tests/firmware")
LEVELS = [(board, level) for board in BOARDS for level in ("-O2", "-Os")
          if SOAK or level == "-O2" or board == "cortex-m4"]


def compiled(board, level, name, rounds, **options):
    need(BOARDS[board].prefix + "gcc")
    need(BOARDS[board].emulator[0])
    build = Build(board, level)
    objects = build.compile([PROGRAMS / f"{name}.c"], [f"-DROUNDS={rounds}"])
    return build, build.link(name, objects, **options)


def check_arithmetic(operation, *numbers):
    modulus, a, b, result = (int.from_bytes(number, "big") for number in numbers)
    if operation == "divide":
        assert result == (a * pow(b, -1, modulus) % modulus if b else 0)
        return
    loose = modulus == 2**255 - 19
    unit = 1 if loose else pow(256, -len(numbers[0]), modulus)
    expected = {"add": a + b, "subtract": a - b, "add_scaled": a + 121665 * b,
                "multiply": a * b * unit, "square": a * a * unit}[operation]
    assert (result % modulus if loose else result) == expected % modulus


def check_exchange(secret, peer, share, shared):
    if len(peer) == 32:
        key = x25519.X25519PrivateKey.from_private_bytes(secret)
        assert share == key.public_key().public_bytes(Encoding.Raw, PublicFormat.Raw)
        assert shared == key.exchange(x25519.X25519PublicKey.from_public_bytes(peer))
        return
    curve = ec.SECP256R1() if len(secret) == 32 else ec.SECP384R1()
    key = ec.derive_private_key(int.from_bytes(secret, "big"), curve)
    assert share == key.public_key().public_bytes(Encoding.X962, PublicFormat.UncompressedPoint)
    assert shared == key.exchange(ec.ECDH(),
                                  ec.EllipticCurvePublicKey.from_encoded_point(curve, peer))


def check_signature(subject, secret, signature):
    if subject == "ed25519":
        assert signature == ed25519.Ed25519PrivateKey.from_private_bytes(secret).sign(b"sample")
        return
    number, r, s = (int.from_bytes(x, "big") for x in (secret, signature[:32], signature[32:]))
    ec.derive_private_key(number, ec.SECP256R1()).public_key().verify(
        utils.encode_dss_signature(r, s), b"sample", ec.ECDSA(hashes.SHA256()))


@pytest.mark.parametrize("board, level", LEVELS)
def test_curves_are_right_and_take_the_same_instructions_for_any_secret(board, level):
    build, program = compiled(board, level, "curve_operations", 600 if SOAK else 60)
    counts = defaultdict(list)
    for line in build.run(program, 600).strip().splitlines():
        subject, operation, instructions, *texts = line.split()
        values = [bytes.fromhex(text) for text in texts]
        counts[subject, operation].append(instructions)
        if operation == "respond":
            check_exchange(*values)
        elif operation == "sign":
            check_signature(subject, *values)
        elif values:
            check_arithmetic(operation, *values)
    assert len(counts) >= 40 and all(len(seen) >= 4 for seen in counts.values())
    assert (("assembly", "multiply") in counts) == (board != "xtensa")
    assert {subject for (subject, _), seen in counts.items() if len(set(seen)) > 1} == {"planted"}


def test_curves_keep_every_step_short_on_cortex_m4():
    need(BOARDS["cortex-m4"].prefix + "gcc")
    need(BOARDS["cortex-m4"].emulator[0])
    files = [CASES / "bench_exchange.c", CASES / "bench_signature.c",
             ROOT / PROGRAMS / "bench_long_messages.c"]
    rows = count(Build("cortex-m4", "-Os"), files)
    assert len(rows) > 20
    assert {name: row for name, row in rows.items() if row["longest_step"] >= 90_000} == {}


def address_registers(instruction):
    """The names, as the emulator logs them, of the registers that make an instruction's address."""
    operation, _, operands = instruction.partition("\t")
    if re.match("push|pop", operation):
        names = ["sp"]
    elif re.match("ldm|stm", operation):
        names = re.findall(r"^\w+", operands)
    else:
        inside = re.search(r"[(\[](.*?)[)\]]", re.split(r"\s[@;#] ", operands)[0])
        names = re.findall(r"\b(?!lsl)[a-z]\w+", inside.group(1)) if inside else []
    return names


def read_routines(build, program):
    """The instructions of each routine, by address."""
    arm = ["-Mreg-names-std"] if build.name == "cortex-m4" else []
    listing = execute([build.tool("objdump"), "-d", "--no-show-raw-insn", *arm, program])
    return {name: {int(address, 16): text
                   for address, text in re.findall(r"^ *(\w+):\t(\w.*)", body, re.M)}
            for name, body in re.findall(r"<(\w+)>:\n(.*?)\n\n", listing, re.S)
            if re.match("tare_(f25519|fp256|field_select)|planted", name)}


def read_states(log):
    """The registers before each instruction."""
    arm = [*(f"r{i}" for i in range(13)), "sp", "lr", "pc"]
    for text in re.split(r"(?=R00=| pc  )", log)[1:]:
        yield dict(zip(arm, re.findall(r"R\d\d=(\w+)", text))) or dict(
            re.findall(r"(?:x\d+/|\b(?=pc))(\w+) +(\w+)", text))


@pytest.mark.parametrize("board", ["cortex-m4", "rv32"])
def test_curves_assembly_touches_the_same_addresses_for_any_secret(board, tmp_path):
    rounds = 4
    build, program = compiled(board, "-O2", "curve_addresses", rounds)
    routines = read_routines(build, program)
    ranges = ",".join(f"{min(code):#x}..{max(code):#x}" for code in routines.values())
    log = tmp_path / "log"
    execute([*build.emulator(program), "-nic", "none", "-singlestep", "-d", "cpu,nochain",
             "-dfilter", ranges, "-D", log], 60)
    owners = {address: name for name, code in routines.items() for address in code}
    traces = defaultdict(list)
    for state in read_states(log.read_text()):
        address = int(state["pc"], 16)
        registers = address_registers(routines[owners[address]][address])
        traces[owners[address]].append((address, *(state[name] for name in registers)))
    assert len(routines) == 11
    for name, code in routines.items():
        trace = traces[name]
        assert {address for address, text in code.items() if address_registers(text)} <= {
            step[0] for step in trace}, f"a load or store of {name} did not run"
        assert (trace == trace[:len(trace) // rounds] * rounds) == (name != "planted_lookup"), name
