#!/usr/bin/env python3
"""check.py finds each kind of wrong or unchecked declaration. Usage: check_test.py COMPILER"""

import contextlib
import io
import sys
import tempfile
from pathlib import Path

import check

THEIRS = """
typedef struct State* cuThing;
enum cuKind { CU_FIRST, CU_SECOND };
struct cuPair { int left; char right[8]; };
#define CU_LIMIT 7
int cuUse(cuThing thing, cuKind kind, cuPair* pair, unsigned long bytes);
"""

OURS = """#include <array>
// Checked against <vendor.h>
namespace commreplay {
template <typename... Parameters>
class Function {
 public:
  using Signature = int(Parameters...);
  Function(int, const char*);
};
using Thing = struct ThingState*;  // cuThing
enum class Kind : int {  // cuKind
  kFirst,  // CU_FIRST
  kSecond,  // CU_SECOND
};
struct Pair {  // cuPair
  int first = 0;  // left
  std::array<char, 8> second;  // right
};
struct Library {
  static constexpr int kLimit = 7;  // CU_LIMIT
  static constexpr int kOldestVersion = 1;
  int library;
  Function<Thing, Kind, Pair*, unsigned long> use{library, "cuUse"};
};
}
"""

WRONG = [("= 7", "= 8"), ("kSecond,", "kSecond = 2,"), ("char, 8", "char, 4"),
         ("int first", "float first"), ("unsigned long>", "unsigned>"), ("Thing, Kind", "Kind"),
         ("Pair*", "const Pair*"), ("<Thing,", "<void*,"), ('"cuUse"', '"cuOther"')]
UNCHECKED = [("  // CU_LIMIT", ""), ("  // CU_SECOND", ""), ("  // right", ""), ("  // cuPair", ""),
             ("  // cuThing", ""), ("// Checked against", "//"),
             ("struct Pair", "enum class More { kOne };\nstruct Pair"),
             ("  int library;", '  int library = Require("cuOther");'),
             ("  int library;", "  struct Inner {\n    int library;\n  };")]


def status_of(ours, compiler):
    with tempfile.TemporaryDirectory() as folder, contextlib.redirect_stdout(io.StringIO()):
        root = Path(folder)
        (root / "replay").mkdir()
        (root / "replay/api.h").write_text(ours)
        (root / "vendor.h").write_text(THEIRS)
        return check.main(compiler, root)


assert status_of(OURS, sys.argv[1:]) == 0
assert status_of(OURS.replace("vendor.h", "absent.h"), sys.argv[1:]) == check.SKIPPED
for edits, compiler in ((WRONG, sys.argv[1:]), (UNCHECKED, [])):
    for old, new in edits:
        assert status_of(OURS.replace(old, new), compiler) == 1, f"{old} as {new} went unnoticed"
