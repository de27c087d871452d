"""The Cortex-M4 kernels' addresses across secrets, and the length of RSA's steps."""

import random
import re
from collections import defaultdict

from boards import BOARDS, Build, execute
from support import SOAK, need
from test_curves_on_target import PROGRAMS, address_registers, compiled, read_states


def test_kernels_touch_the_same_addresses_for_any_secret(tmp_path):
    rounds = 3
    build, program = compiled("cortex-m4", "-O2", "symmetric_addresses", rounds)
    listing = execute([build.tool("objdump"), "-d", "--no-show-raw-insn", "-Mreg-names-std",
                       program])
    code = {int(address, 16): (name, text)
            for name, body in re.findall(r"<(\w+_thumb2|\w+sliced_encrypt)>:\n(.*?)\n\n",
                                         listing, re.S)
            for address, text in re.findall(r"^ *(\w+):\t(\w.*)", body, re.M)}
    log = tmp_path / "log"
    execute([*build.emulator(program), "-nic", "none", "-singlestep", "-d", "cpu,nochain",
             "-dfilter", f"{min(code):#x}..{max(code):#x}", "-D", log], 60)
    traces = defaultdict(list)
    unseen = {address for address, (_, text) in code.items() if address_registers(text)}
    for state in read_states(log.read_text()):
        if (address := int(state["pc"], 16)) in code:
            name, text = code[address]
            traces[name].append((address, *(state[each] for each in address_registers(text))))
            unseen.discard(address)
    assert len(traces) == 8 and not unseen
    assert {name for name, trace in traces.items()
            if trace != trace[:len(trace) // rounds] * rounds} == {"planted_thumb2"}


def prime_words(bits, generator):
    while True:
        prime = generator.getrandbits(bits) | 3 << bits - 2 | 3
        if all(prime % n for n in range(3, 2000, 2)) and pow(2, prime - 1, prime) == 1:
            return ",".join(f"{prime >> shift & 0xffffffff:#x}" for shift in range(0, bits, 32))


def test_every_rsa_job_keeps_its_steps_short():
    need(BOARDS["cortex-m4"].prefix + "gcc")
    need(BOARDS["cortex-m4"].emulator[0])
    bits, generator, build = 4096 if SOAK else 2048, random.Random(1), Build("cortex-m4")
    settings = [f"-DBITS={bits}",
                *(f"-D{name}={prime_words(bits // 2, generator)}" for name in ("FIRST", "SECOND"))]
    program = build.link("rsa_steps", build.compile([PROGRAMS / "rsa_steps.c"], settings))
    longest = dict(line.split() for line in build.run(program, 600).strip().splitlines())
    assert len(longest) == 6
    assert all(10000 < int(count) < 90000 for count in longest.values()), longest
