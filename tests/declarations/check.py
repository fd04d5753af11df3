#!/usr/bin/env python3
"""Checks our declarations of NVIDIA's interfaces against NVIDIA's headers.

Usage: check.py                  fails if a declaration could not be checked
       check.py COMPILER FLAG... also compiles an assertion for each one

A header of declarations says "// Checked against <cuda.h>". In it:

    Function<int*> count{library, "cuDeviceGetCount"};   a function needs nothing more
    static constexpr int kNotReady = 600;  // CUDA_ERROR_NOT_READY
    using CudaEvent = struct CudaEventState*;  // CUevent
    struct NcclId {  // ncclUniqueId
      std::array<char, 128> bytes;  // internal

and likewise an enum and its values. Constants named k...Version are our own.
"""

import re
import subprocess
import sys
from pathlib import Path

ROOT = Path(__file__).resolve().parents[2]
SOURCES = ("replay/**/*.h", "replay/**/*.cc", "record/**/*.h", "record/**/*.cc")
SKIPPED = 77

HEADERS = re.compile(r"^// Checked against (.*)$", re.M)
# A function's name in quotes. NCCL's data types are named alike.
SYMBOL = re.compile(r'"((?:cu|cuda|cublas|nccl|nvml)(?!(?:Bf|F)loat\d|(?:Ui|I)nt\d)[A-Z]\w*)"')
FUNCTION = re.compile(r'(\w+)\{\s*\w+,\s*"(\w+)"[^}]*\};')
# On one line, or up to the brace that closes it at the start of a line.
TYPE = re.compile(r"^(struct|union|enum class|enum) (\w+)[^{;]*\{([^\n]*(?=\};)|.*?^)\};",
                  re.M | re.S)
TWIN = r"(?: *// (\w+)$)?"
ALIAS = re.compile(r"^using (\w+) =[^;]*;" + TWIN, re.M)
CONSTANT = re.compile(r"constexpr [^=;(]*?(\w+)\s*[={][^;]*;" + TWIN, re.M)
FIELD = re.compile(r"^ +[^/\s][^;]*?(\w+)(?: = [^;]*|\{[^;]*\})?;" + TWIN, re.M)
ENUMERATOR = re.compile(r"\b(k[A-Z]\w*)[^,/\n]*,?" + TWIN, re.M)

# Without the first, cuda.h turns a symbol's name into that of its newest version.
PRELUDE = """#define __CUDA_API_VERSION_INTERNAL
#include "tests/declarations/same_abi.h"
"""


class Header:
    """The assertions for one header of ours, and what keeps them from being complete."""

    def __init__(self, path, text):
        self.path = path
        self.includes = HEADERS.search(text)[1].split()
        self.twins, self.assertions, self.faults, self.symbols = [], [], [], []
        text = re.sub(r"^ *//.*\n", "", text, flags=re.M)
        for kind, name, body in TYPE.findall(text):
            if kind.startswith("enum"):
                self.add_enum(name, body)
            elif FUNCTION.search(body):
                self.add_library(name, body)
            else:
                self.add_struct(name, body)
        outside = TYPE.sub("", text)
        self.add_constants("", outside)
        for name, twin in ALIAS.findall(outside):
            self.add_twin(name, twin)
        for name in re.findall(r"^ +(?:struct|union|enum class|enum) (\w+)[^;]*\{", text, re.M):
            self.faults.append(f"{name} is nested; declare it outside")
        for symbol in set(SYMBOL.findall(text)) - set(self.symbols):
            self.faults.append(f'{symbol} is not declared as name{{library, "{symbol}"}}')

    def check(self, ours, twin, assertion):
        if twin:
            self.assertions.append(assertion)
        else:
            self.faults.append(f"{ours} needs NVIDIA's name for it, in a comment at its end")

    def add_twin(self, name, twin):
        self.twins.append(f"template <> struct NvidiaTwin<{name}> {{ using Type = {twin}; }};")
        self.check(name, twin, f"static_assert(sizeof({name}) == sizeof({twin}) && "
                               f"alignof({name}) == alignof({twin}));")

    def add_type(self, name, body):
        twin = re.match(TWIN, body, re.M)[1]
        self.add_twin(name, twin)
        return twin

    def add_value(self, name, twin):
        self.check(name, twin, f"static_assert(static_cast<long long>({name}) == "
                               f"static_cast<long long>({twin}));")

    def add_constants(self, scope, text):
        for name, twin in CONSTANT.findall(text):
            if not name.endswith("Version"):
                self.add_value(scope + name, twin)

    def add_enum(self, name, body):
        self.add_type(name, body)
        for value, twin in ENUMERATOR.findall(body):
            self.add_value(f"{name}::{value}", twin)

    def add_struct(self, name, body):
        theirs = self.add_type(name, body)
        self.add_constants(f"{name}::", body)
        for field, twin in FIELD.findall(re.sub(r"static constexpr[^;]*;.*", "", body)):
            self.check(f"{name}::{field}", twin, f"SAME_FIELD({name}, {field}, {theirs}, {twin});")

    def add_library(self, name, body):
        self.add_constants(f"{name}::", body)
        for member, symbol in FUNCTION.findall(body):
            self.symbols.append(symbol)
            self.assertions.append(f"#undef {symbol}\nstatic_assert(SameAbi<decltype("
                                   f"{name}::{member})::Signature*, decltype(&{symbol})>());")

    def source(self):
        includes = [f"#include {name}" for name in [*self.includes, f'"{self.path}"']]
        return "\n".join([PRELUDE, *includes, "namespace commreplay {", *self.twins,
                          *self.assertions, "}\n"])


def read_headers(root):
    """Returns the headers of declarations, and every fault in them or beside them."""
    headers, faults = [], []
    for file in sorted(file for files in SOURCES for file in root.glob(files)):
        path, text = file.relative_to(root), file.read_text()
        if HEADERS.search(text):
            headers.append(Header(path, text))
            faults += [f"{path}: {fault}" for fault in headers[-1].faults]
        else:
            faults += [f'{path}: {symbol} belongs in a header that says "// Checked against"'
                       for symbol in SYMBOL.findall(text)]
    return headers, faults


def compile_source(command, source, root):
    flags = ["-std=c++20", "-fsyntax-only", "-w", f"-I{root}", f"-I{ROOT}", "-x", "c++", "-"]
    return subprocess.run(command + flags, input=source, text=True, capture_output=True)


def main(command, root=ROOT):
    headers, faults = read_headers(root)
    checked = 0
    for header in headers if command and not faults else []:
        probe = "".join(f"#if !__has_include({name})\n#error\n#endif\n" for name in header.includes)
        if compile_source(command, probe, root).returncode != 0:
            print(f"{header.path}: skipped, for lack of {' or '.join(header.includes)}")
            continue
        checked += 1
        compiled = compile_source(command, header.source(), root)
        if compiled.returncode == 0:
            print(f"{header.path}: {len(header.assertions)} declarations match")
            continue
        lines = header.source().split("\n")
        numbers = sorted({int(at) for at in re.findall(r"<stdin>:(\d+):", compiled.stderr)})
        print(compiled.stderr)
        faults += [f"{header.path}: {lines[at - 1]}" for at in numbers] or [f"{header.path}: fails"]
    for fault in faults:
        print(fault)
    return 1 if faults or not headers else SKIPPED if command and checked == 0 else 0


if __name__ == "__main__":
    sys.exit(main(sys.argv[1:]))
