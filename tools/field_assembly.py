"""What the generators of the field kernels share. src/crypto/curves/field.h is their contract."""

from generated import publish

P256_WORDS = [0xffffffff, 0xffffffff, 0xffffffff, 0, 0, 0, 1, 0xffffffff]


def function(name: str, lines: list[str], alignment: int) -> str:
    """In a section of its own, so that the linker can drop it."""
    symbol = f"tare_{name}"
    body = "".join(f"{line}\n" if line.endswith(":") else f"    {line}\n" for line in lines)
    return (f'\n.section .text.{symbol}, "ax", %progbits\n.balign {alignment}\n.global {symbol}\n'
            f".type {symbol}, %function\n{symbol}:\n{body}.size {symbol}, . - {symbol}\n")


def publish_kernels(core: str, functions: dict[str, list[str]], alignment: int,
                    preamble: str = "") -> None:
    """One file for each prime, and one for the table reader that both use."""
    files = {}
    for prefix in ("f25519", "fp256", "field_select"):
        text = "".join(function(name, lines, alignment) for name, lines in functions.items()
                       if name.startswith(prefix))
        files[f"src/crypto/arch/{prefix}_{core}.S"] = (
            f'#include "field_assembly.h"\n\n#ifdef FIELD_ASSEMBLY_{core.upper()}\n{preamble}{text}'
            "#endif\n\n#if defined(__linux__) && defined(__ELF__)\n"
            '.section .note.GNU-stack, "", %progbits\n#endif\n')
    publish(files)
