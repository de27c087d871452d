"""Each of the library's rules catches a planted breach."""

import subprocess
import sys

import pytest

from support import ROOT

HEADER = "/** @ingroup {} */\nint tare_{}(void);\n"


@pytest.mark.parametrize("files, message", [
    ({"src/core/a.c": "int tare_a(void) { return 1; }"}, "rules hold"),
    ({"src/core/a.c": "#include <stdio.h>\n"}, "rule 1: includes <stdio.h>"),
    ({"src/port/sim/a.c": "#include <stdlib.h>\nvoid *tare_a(void) { return malloc(1); }"},
     "rule 1: uses malloc"),
    ({"src/core/a.c": "int tare_a(int n) { char b[n]; return sizeof b; }"}, "variable length"),
    ({"src/core/a.c": "int tare_b(void); int tare_a(void) { return tare_b(); }",
      "src/core/b.c": "int tare_a(void); int tare_b(void) { return tare_a(); }"}, "recursion"),
    ({"src/core/a.c": "int tare_a(void) { static int n; return n++; }"}, "rule 2"),
    ({"src/core/a.c": "#include <tare/b.h>\n", "include/tare/b.h": HEADER.format("net", "b")},
     "later layer net"),
    ({"src/web/x/a.c": '#include "../y/b.h"\n', "src/web/y/b.h": "int tare_b(void);"},
     "private header"),
    ({"src/web/x/a.c": "#include <tare/y.h>\n", "include/tare/y.h": HEADER.format("web/y", "y"),
      "src/web/y/b.c": "#include <tare/x.h>\n", "include/tare/x.h": HEADER.format("web/x", "x")},
     "include each other"),
    ({"src/core/a.c": "", "src/net/a.c": ""}, "rule 4: 2 files"),
    ({"src/core/a.c": "#ifdef TARE_ENABLE_A\n#endif\n"}, "enable macro"),
    ({"src/core/a.c": "int helper(void) { return 1; }"}, "without the prefix")])
def test_a_breach_is_named(tmp_path, files, message):
    for name, text in files.items():
        (tmp_path / name).parent.mkdir(parents=True, exist_ok=True)
        (tmp_path / name).write_text(text)
    done = subprocess.run([sys.executable, ROOT / "tools" / "rules.py", tmp_path],
                          capture_output=True, text=True)
    assert message in done.stdout
    assert done.returncode == (message != "rules hold")
