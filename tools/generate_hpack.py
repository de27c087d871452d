"""Writes HPACK's static table and its Huffman code (RFC 7541 appendices A and B)."""

import textwrap
from itertools import accumulate

from generated import publish

# An underscore stands for a space.
FIELDS = """
    :authority :method=GET :method=POST :path=/ :path=/index.html :scheme=http :scheme=https
    :status=200 :status=204 :status=206 :status=304 :status=400 :status=404 :status=500
    accept-charset accept-encoding=gzip,_deflate accept-language accept-ranges accept
    access-control-allow-origin age allow authorization cache-control content-disposition
    content-encoding content-language content-length content-location content-range content-type
    cookie date etag expect expires from host if-match if-modified-since if-none-match if-range
    if-unmodified-since last-modified link location max-forwards proxy-authenticate
    proxy-authorization range referer refresh retry-after server set-cookie
    strict-transport-security transfer-encoding user-agent vary via www-authenticate
"""

# The code is canonical, so the length of each symbol's code determines it. The last is EOS.
LENGTHS = """
    13 23 28 28 28 28 28 28 28 24 30 28 28 30 28 28 28 28 28 28 28 28 30 28 28 28 28 28 28 28 28 28
     6 10 10 12 13  6  8 11 10 10  8 11  8  6  6  6  5  5  5  6  6  6  6  6  6  6  7  8 15  6 12 10
    13  6  7  7  7  7  7  7  7  7  7  7  7  7  7  7  7  7  7  7  7  7  7  7  8  7  8 13 19 13 14  6
    15  5  6  5  6  5  6  6  6  5  7  7  6  6  6  5  6  7  6  5  5  6  7  7  7  7  7 15 11 14 13 28
    20 22 20 20 22 22 22 23 22 23 23 23 23 23 24 23 24 24 22 23 24 23 23 23 23 21 22 23 22 23 23 24
    22 21 20 22 22 23 23 21 23 22 22 24 21 22 23 23 21 21 22 21 23 22 23 23 20 22 22 22 23 22 22 23
    26 26 20 19 22 23 22 25 26 26 26 27 27 26 24 25 19 21 26 27 27 26 27 24 21 21 26 26 28 27 27 27
    20 24 20 21 22 21 21 23 22 22 25 25 24 24 26 23 26 27 26 26 27 27 27 27 27 28 27 27 27 27 27 26
    30
"""


def array(declaration: str, values: list[int]) -> str:
    lines = textwrap.wrap(", ".join(map(str, values)), 94)
    return f"\nconst {declaration} = {{\n    " + "\n    ".join(lines) + "};\n"


def main() -> None:
    fields = [field.replace("_", " ").partition("=")[::2] for field in FIELDS.split()]
    texts = [text for field in fields for text in field]
    lengths = [int(length) for length in LENGTHS.split()]
    assert len(fields) == 61 and sum(2 ** (30 - length) for length in lengths) == 2**30
    symbols = sorted(range(256), key=lambda symbol: lengths[symbol])
    strings = "".join(f'\n    "{name}{value}"' for name, value in fields)
    publish({
        "src/web/http/hpack_tables.c": '#include "hpack.h"\n'
        + f"\nconst char tare_hpack_static_text[] ={strings};\n"
        + array("uint16_t tare_hpack_static_offsets[]", [0, *accumulate(map(len, texts))])
        + array("uint8_t tare_hpack_code_counts[]", [lengths.count(n) for n in range(31)])
        + array("uint8_t tare_hpack_symbols[]", symbols)})


if __name__ == "__main__":
    main()
