"""Makes the AES S-box in C, and the whole sliced cipher for the Cortex-M4."""

import re

from generated import publish
from thumb2 import REGISTERS, Allocator, Step, assembly, operation

# The 115 gates of Boyar and Peralta, "A new combinational logic minimization technique with
# applications to cryptology" (2010), without its four negations. x0 and s0 are the top bits. The
# order is one that spills little from fourteen registers.
CIRCUIT = """
y13=x0^x6 y14=x3^x5 t0=x1^x2 y1=t0^x7 y5=y1^x6 t8=y5&y1 y8=x0^x5 y12=y13^y14 t1=x4^y12 y20=t1^x1
y15=t1^x5 y6=y15^x7 t2=y12&y15 y10=y15^t0 y3=y5^y8 t3=y3&y6 t4=t3^t2 y4=y1^x3 t5=y4&x7 t6=t5^t2
y9=x0^x3 y11=y20^y9 y16=t0^y11 t12=y9&y11 y2=y1^x0 y7=x7^y11 t10=y2&y7 y18=x0^y16 t7=y13&y16
t11=t10^t7 t9=t8^t7 t15=y8&y10 t16=t15^t12 t18=t6^t16 t20=t11^t16 t24=t20^y18 y17=y10^y11
t13=y14&y17 t14=t13^t12 t17=t4^t14 t19=t9^t14 y21=y13^y16 t23=t19^y21 t21=t17^y20 y19=y10^y8
t26=t21&t23 t22=t18^y19 t31=t22^t26 t30=t23^t24 t32=t31&t30 t27=t24^t26 t33=t32^t24 t35=t27^t33
t36=t24&t35 t38=t27^t36 t34=t23^t33 t37=t36^t34 t25=t21^t22 t28=t25&t27 t29=t28^t22 t39=t29&t38
t40=t25^t39 t41=t40^t37 z17=t41&y8 t43=t29^t40 z12=t43&y13 t42=t29^t33 z6=t42&y11 z8=t41&y10
t45=t42^t41 z16=t45&y14 t55=z16^z17 z7=t45&y17 t54=z6^z7 t52=z7^z8 t44=t33^t37 z3=t43&y16
z0=t44&y15 t53=z0^z3 z15=t42&y9 t46=z15^z16 z10=t37&y3 z9=t44&y12 t59=z3^t54 z4=t40&y1 t49=z9^z10
t64=z4^t59 t58=z4^t46 t62=t52^t58 t63=t49^t58 s0=t59^t63 z1=t37&y6 t66=z1^t63 z2=t33&x7 z11=t33&y4
t47=z10^z11 t50=z2^z12 t57=t50^t53 t60=t46^t57 z14=t29&y2 t61=z14^t57 t65=t61^t62 t67=t64^t65
s5=t47^t65 s3=t53^t66 z5=t29&y7 t51=z2^z5 z13=t40&y5 t48=z5^z13 t56=z12^t48 s4=t51^t66 s7=t48^t60
s6=t56^t62 s2=t55^t67 s1=t64^s3
"""
GATES: list[tuple[str, str, str, str]] = re.findall(r"(\w+)=(\w+)([&^])(\w+)", CIRCUIT)
INPUTS = [f"x{7 - plane}" for plane in range(8)]
OUTPUTS = [f"s{7 - plane}" for plane in range(8)]
PLANES = REGISTERS[:8]
NAME = "tare_aes_sliced_encrypt"


def c_source() -> str:
    lines = [f"uint32_t {name} = planes[{plane}];" for plane, name in enumerate(INPUTS)]
    lines += [f"uint32_t {result} = {a} {sign} {b};" for result, a, sign, b in GATES]
    lines += [f"planes[{plane}] = {name};" for plane, name in enumerate(OUTPUTS)]
    return "".join(f"{line}\n" for line in lines)


def swap_bits(words: list[str], apart: int, mask: int, shift: int) -> list[str]:
    """Between each two words that are `apart`."""
    spare = next(register for register in REGISTERS if register not in words)
    return [line for i in range(8) if not i & apart for line in (
        f"eor {spare}, {words[i + apart]}, {words[i]}, lsr #{shift}",
        f"and {spare}, {spare}, #{mask:#x}", f"eor {words[i + apart]}, {spare}",
        f"eor {words[i]}, {words[i]}, {spare}, lsl #{shift}")]


def transpose(words: list[str]) -> list[str]:
    return [line for apart, mask in ((1, 0x55555555), (2, 0x33333333), (4, 0x0f0f0f0f))
            for line in swap_bits(words, apart, mask, apart)]


def add_round_key(planes: list[str], pointer: int) -> list[str]:
    """The word after the pointer counts rounds down."""
    *keys, spare, cursor = (register for register in REGISTERS if register not in planes)
    lines = [f"ldrd {cursor}, {spare}, [sp, #{pointer}]", f"ldm {cursor}!, {{{', '.join(keys)}}}",
             f"subs {spare}, #1", f"strd {cursor}, {spare}, [sp, #{pointer}]"]
    for even, odd, key in zip(planes[::2], planes[1::2], keys):
        lines += [f"eor {spare}, {key}, {key}, lsr #1", f"and {spare}, {spare}, #0x55555555",
                  f"eor {even}, {key}", f"eor {odd}, {key}",
                  f"eor {even}, {even}, {spare}, lsl #1", f"eor {odd}, {spare}"]
    return lines


def neighbour(name: str, plane: str, rows: int, columns: int) -> tuple[list[Step], str, str]:
    """The function of aes_planes.h: steps, a value, and the rotation that its readers apply."""
    shift = 2 * (columns % 4)
    rotation = f"ror #{8 * rows + shift}"
    if not shift:
        return [], plane, rotation
    mask = f"#{((1 << shift) - 1) * 0x01010101:#x}"
    return [operation("and", f"{name} low", plane, mask),
            operation("bic", f"{name} high", plane, mask),
            operation("orr", name, f"{name} high", f"{name} low", "ror #24")], name, rotation


def mix_columns(drift: int) -> list[Step]:
    """With a' the next byte of the column and t = a + a', the result is 2t + a' + t''."""
    steps: list[Step] = []
    following = {}
    for p in (7, *range(8)):
        if p not in following:
            first, value, rotation = neighbour(f"n{p}", f"a{p}", 1, drift)
            following[p] = value, rotation
            steps += [*first, operation("eor", f"t{p}", f"a{p}", value, rotation)]
            if p == 7:
                continue
        partial = f"u{p}"
        steps.append(operation("eor", partial, f"t{(p - 1) % 8}", *following[p]))
        if p in (1, 3, 4):
            partial = f"v{p}"
            steps.append(operation("eor", partial, f"u{p}", "t7"))
        second, value, rotation = neighbour(f"w{p}", f"t{p}", 2, 2 * drift)
        steps += [*second, operation("eor", f"m{p}", partial, value, rotation)]
    return steps


def thumb2_source() -> str:
    box = Allocator(dict(zip(INPUTS, PLANES)))
    substituted = box.run([operation("eor" if sign == "^" else "and", result, a, b)
                           for result, a, sign, b in GATES], OUTPUTS)
    spills = (box.frame + 7) // 8 * 8
    key, left, columns, frame = spills, spills + 4, spills + 8, spills + 12
    spare = next(register for register in REGISTERS if register not in substituted)

    def mixed(drift: int, seed: int) -> list[str]:
        stage = Allocator({f"a{p}": register for p, register in enumerate(substituted)}, seed)
        stage.run(mix_columns(drift), [f"m{p}" for p in range(8)], PLANES)
        return stage.lines

    def mix(drift: int) -> list[str]:
        return min((mixed(drift, seed) for seed in range(100)), key=len)

    # Rounds are 10 or 14, so with n of them left the drift is 2 - n, modulo 4.
    lines = [f"begin {NAME}, {frame}", "ldrh r2, [r0], #4", f"strd r0, r2, [sp, #{key}]",
             f"str r1, [sp, #{columns}]", "ldm r1, {r0-r7}", *transpose(PLANES), "b .Lround",
             ".Ldrift1:", *mix(1),
             ".Lround:", *add_round_key(PLANES, key), *box.lines,
             f"ldr {spare}, [sp, #{left}]", f"lsls {spare}, {spare}, #31",
             "bcs 1f", "bmi .Ldrift1",
             f"ldr {spare}, [sp, #{left}]", f"cmp {spare}, #0", "beq .Llast", *mix(2), "b .Lround",
             "1:", "bmi .Ldrift3", *mix(0), "b .Lround",
             ".Ldrift3:", *mix(3), "b .Lround",
             ".Llast:", *add_round_key(substituted, key), *transpose(substituted),
             *swap_bits(substituted, 4, 0xff00ff00, 0), f"ldr {spare}, [sp, #{columns}]",
             *(f"strd {substituted[i]}, {substituted[i + 1]}, [{spare}, #{4 * i}]"
               for i in range(0, 8, 2)), f"finish {NAME}, {frame}, {spills}"]
    return assembly(f"{NAME}(aes, columns). Every address comes from an argument, the stack\n"
                    " * pointer or the round number.", lines)


if __name__ == "__main__":
    publish({"src/crypto/aes_substitute.inc": c_source(),
             "src/crypto/arch/aes_thumb2.S": thumb2_source()})
