"""Makes the AES S-box in C, and the whole sliced cipher for the Cortex-M4."""

import re

from generated import publish
from thumb2 import REGISTERS, Allocator, Step, assembly, operation

# The 115 gates of Boyar and Peralta, "A new combinational logic minimization technique with
# applications to cryptology" (2010), without its four negations. x0 and s0 are the top bits. The
# order is one that spills little from fourteen registers.
CIRCUIT = """
y9=x0^x3 y13=x0^x6 t0=x1^x2 y1=t0^x7 y4=y1^x3 t5=y4&x7 y14=x3^x5 y8=x0^x5 y12=y13^y14 t1=x4^y12
y15=t1^x5 y6=y15^x7 y20=t1^x1 y5=y1^x6 t2=y12&y15 y10=y15^t0 t8=y5&y1 y3=y5^y8 t3=y3&y6 t4=t3^t2
y11=y20^y9 t12=y9&y11 y2=y1^x0 y16=t0^y11 t6=t5^t2 y17=y10^y11 t13=y14&y17 t14=t13^t12 t15=y8&y10
t16=t15^t12 t7=y13&y16 t9=t8^t7 t19=t9^t14 t17=t4^t14 t21=t17^y20 t18=t6^t16 y7=x7^y11 t10=y2&y7
y18=x0^y16 t11=t10^t7 t20=t11^t16 y21=y13^y16 y19=y10^y8 t22=t18^y19 t25=t21^t22 t23=t19^y21
t26=t21&t23 t31=t22^t26 t24=t20^y18 t30=t23^t24 t32=t31&t30 t33=t32^t24 t34=t23^t33 t27=t24^t26
t35=t27^t33 t36=t24&t35 t38=t27^t36 t28=t25&t27 t29=t28^t22 t42=t29^t33 z6=t42&y11 t39=t29&t38
z14=t29&y2 t37=t36^t34 t40=t25^t39 t41=t40^t37 z5=t29&y7 t43=t29^t40 z3=t43&y16 t45=t42^t41
z12=t43&y13 z17=t41&y8 z8=t41&y10 z16=t45&y14 t55=z16^z17 z7=t45&y17 t54=z6^z7 t52=z7^z8 z15=t42&y9
t46=z15^z16 t59=z3^t54 z13=t40&y5 t48=z5^z13 t44=t33^t37 z0=t44&y15 t53=z0^z3 z2=t33&x7 t51=z2^z5
t50=z2^z12 t56=z12^t48 t57=t50^t53 t61=z14^t57 t60=t46^t57 s7=t48^t60 z4=t40&y1 t64=z4^t59
t58=z4^t46 t62=t52^t58 z9=t44&y12 z11=t33&y4 z10=t37&y3 s6=t56^t62 t49=z9^z10 t63=t49^t58 z1=t37&y6
t66=z1^t63 s3=t53^t66 s0=t59^t63 s4=t51^t66 t65=t61^t62 t47=z10^z11 s5=t47^t65 s1=t64^s3
t67=t64^t65 s2=t55^t67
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
    return ('#include "hot.h"\n\n#include "aes.h"\n\n'
            "void tare_aes_substitute(uint32_t planes[8]) {\n"
            + "".join(f"    {line}\n" for line in lines) + "}\n")


def transpose(words: list[str]) -> list[str]:
    lines = []
    for apart, mask in ((1, 0x55555555), (2, 0x33333333), (4, 0x0f0f0f0f)):
        for low, high in ((words[i], words[i + apart]) for i in range(8) if not i & apart):
            lines += [f"eor r8, {high}, {low}, lsr #{apart}", f"and r8, r8, #{mask:#x}",
                      f"eor {high}, r8", f"eor {low}, {low}, r8, lsl #{apart}"]
    return lines


def add_round_key(pointer: int) -> list[str]:
    lines = [f"ldr lr, [sp, #{pointer}]", "ldm lr!, {r8-r11}", f"str lr, [sp, #{pointer}]"]
    for even, odd, key in zip(PLANES[::2], PLANES[1::2], REGISTERS[8:12]):
        lines += [f"eor r12, {key}, {key}, lsr #1", "and r12, r12, #0x55555555",
                  f"eor {even}, {key}", f"eor {odd}, {key}",
                  f"eor {even}, {even}, r12, lsl #1", f"eor {odd}, r12"]
    return lines


def add_neighbour(result: str, base: str, plane: str, rows: int, columns: int) -> list[Step]:
    """result = base ^ neighbour(plane, rows, columns), as in aes_planes.h."""
    shift = 2 * (columns % 4)
    if not shift:
        return [operation("eor", result, base, plane, f"ror #{8 * rows}")]
    mask = f"#{((1 << shift) - 1) * 0x01010101:#x}"
    return [operation("bic", f"{result} high", plane, mask),
            operation("eor", f"{result} half", base, f"{result} high", f"ror #{8 * rows + shift}"),
            operation("and", f"{result} low", plane, mask),
            operation("eor", result, f"{result} half", f"{result} low",
                      f"ror #{8 * rows + shift - 8}")]


def mix_columns(drift: int) -> list[Step]:
    """With t = a + a', each byte becomes 2t + t + a + t''."""
    steps = []
    for p in (7, *range(7)):
        steps += add_neighbour(f"t{p}", f"a{p}", f"a{p}", 1, drift)
        steps.append(operation("eor", f"n{p}", f"t{p}", f"a{p}") if drift
                     else Step("ror {0}, {1}, #8", f"n{p}", (f"a{p}",)))
        if p == 7:
            continue
        steps.append(operation("eor", f"u{p}", f"n{p}", f"t{(p - 1) % 8}"))
        if p in (1, 3, 4):
            steps.append(operation("eor", f"v{p}", f"u{p}", "t7"))
        steps += add_neighbour(f"m{p}", steps[-1].result, f"t{p}", 2, 2 * drift)
    steps.append(operation("eor", "u7", "n7", "t6"))
    return steps + add_neighbour("m7", "u7", "t7", 2, 2 * drift)


def thumb2_source() -> str:
    box = Allocator(dict(zip(INPUTS, PLANES)))
    substituted = box.run([operation("eor" if sign == "^" else "and", result, a, b)
                           for result, a, sign, b in GATES], OUTPUTS)
    spills = (box.frame + 7) // 8 * 8
    key, left, columns, frame = spills, spills + 4, spills + 8, spills + 12
    spare = next(register for register in REGISTERS if register not in substituted)

    def from_box(steps: list[Step], outputs: str) -> list[str]:
        stage = Allocator({f"a{p}": register for p, register in enumerate(substituted)})
        stage.run(steps, [f"{outputs}{p}" for p in range(8)], PLANES)
        return stage.lines

    # Rounds are 10 or 14, so with n of them left the drift is 2 - n, modulo 4.
    lines = [f"begin {NAME}, {frame}", "ldrh r2, [r0], #4", f"strd r0, r2, [sp, #{key}]",
             f"str r1, [sp, #{columns}]", "ldm r1, {r0-r7}", *transpose(PLANES),
             ".Lround:", *add_round_key(key), *box.lines,
             f"ldr {spare}, [sp, #{left}]", f"subs {spare}, #1", "beq .Llast",
             f"str {spare}, [sp, #{left}]", f"lsls {spare}, {spare}, #31",
             "bcs 1f", "bmi .Ldrift1", *from_box(mix_columns(2), "m"), "b .Lround",
             "1:", "bmi .Ldrift3", *from_box(mix_columns(0), "m"), "b .Lround",
             ".Ldrift1:", *from_box(mix_columns(1), "m"), "b .Lround",
             ".Ldrift3:", *from_box(mix_columns(3), "m"), "b .Lround",
             ".Llast:", *from_box([], "a"), *add_round_key(key), *transpose(PLANES)]
    for low, high in zip(PLANES[:4], PLANES[4:]):
        lines += [f"eor r8, {low}, {high}", "and r8, r8, #0xff00ff00", f"eor {low}, r8",
                  f"eor {high}, r8"]
    lines += [f"ldr r8, [sp, #{columns}]", "stm r8, {r0-r7}", f"finish {NAME}, {frame}, {spills}"]
    return assembly(f"{NAME}(aes, columns). Every address comes from an argument, the stack\n"
                    " * pointer or the round number.", lines)


if __name__ == "__main__":
    publish({"src/crypto/aes_substitute.c": c_source(),
             "src/crypto/arch/aes_thumb2.S": thumb2_source()})
