"""The package's own declarations agree with xarxa.h."""

import ctypes
import os
import re
import subprocess
import sys

import xarxa
from support.command import ROOT
from xarxa import _keywords, _structs
from xarxa._signatures import SIGNATURES

HEADER = re.sub(r"/\*.*?\*/", "", (ROOT / "include/xarxa.h").read_text(), flags=re.S)
C_TYPES = {
    ctypes.c_bool: "bool",
    ctypes.c_int: "int",
    ctypes.c_int64: "int64_t",
    ctypes.c_size_t: "size_t",
    ctypes.c_double: "double",
    ctypes.c_char_p: "const char *",
    _structs.Array: "xarxa_array",
}


def claims_of(struct):
    name = "xarxa" + re.sub("([A-Z])", r"_\1", struct.__name__).lower()
    for member, kind in struct._fields_:
        place, value = getattr(struct, member), f"(({name} *)0)->{member}"
        yield f"offsetof({name}, {member}) == {place.offset}"
        yield f"sizeof({value}) == {place.size}"
        if kind is ctypes.c_void_p:
            yield f"__builtin_classify_type({value}) == __builtin_classify_type((void *)0)"
        elif kind in C_TYPES and member not in ("event", "stop"):  # which are enums
            yield f"_Generic({value}, {C_TYPES[kind]}: 1, default: 0)"


def test_every_member_and_constant_is_as_the_header_has_it():
    members = vars(_structs)
    structs = [each for each in members.values() if hasattr(each, "_fields_")]
    claims = [claim for each in structs for claim in claims_of(each)]
    numbers = {name: each for name, each in members.items() if isinstance(each, int)}
    claims += [f"XARXA_{name} == {number}" for name, number in numbers.items()]
    assert len(structs) > 10
    source = "".join(f'_Static_assert({claim}, "{claim}");\n' for claim in claims)
    line = [*os.environ.get("CC", "cc").split(), "-fsyntax-only", "-xc", "-"]
    line += ["-include", ROOT / "include/xarxa.h"]
    result = subprocess.run(line, input=source, text=True, capture_output=True, check=False)
    assert result.returncode == 0, result.stderr


def kind_of(declaration):
    if re.fullmatch(r"const char \*\w*", declaration.strip()):
        return "text"
    words = {"xarxa_status": "status", "size_t": "size"}
    return "ref" if "*" in declaration else words.get(first := declaration.split()[0], first)


def test_every_function_has_the_headers_signature():
    declared = {
        name: [
            kind_of(result),
            *(kind_of(each) for each in parameters.split(",") if each != "void"),
        ]
        for result, name, parameters in re.findall(
            r"^([\w ]+[ *])xarxa_(\w+)\((.*?)\);", HEADER, re.M | re.S
        )
    }
    assert {name: each.split() for name, each in SIGNATURES.items()} == {
        name: declared.get(name) for name in SIGNATURES
    }


def test_every_declared_function_is_used():
    text = "".join(path.read_text() for path in (ROOT / "python/xarxa").rglob("*.py"))
    unused = [name for name in SIGNATURES if not re.search(rf"c\.{name}\b", text)]
    assert [name for name in unused if not name.startswith("options_")] == []


def test_train_takes_every_option_of_the_commands(command):
    flags = set(re.findall(r"^  --([\w-]+)", command("train", "--help").stdout, re.M))
    own = {"data", "net", "resume", "json", "quiet", "help"}
    assert {flag.replace("-", "_") for flag in flags - own} == set(_keywords.TRAIN.names) - {
        "lengths"
    }


def test_the_calls_name_only_options_that_exist():
    calls = [each for each in vars(_keywords).values() if isinstance(each, _keywords.Call)]
    named = {name for call in calls for name in [*call.names, *call._but.split()]}
    assert named - set(_keywords.keywords()) == {"lengths"}


def test_the_version_is_the_commands(command):
    assert xarxa.__version__ in command("--version").stdout.split()


def run_python(code, **variables):
    environment = {**os.environ, "PYTHONPATH": str(ROOT / "python"), **variables}
    return subprocess.run(
        [sys.executable, "-c", code], env=environment, capture_output=True, text=True, check=False
    )


def test_importing_it_imports_nothing_heavy():
    code = "import sys, numpy; old = set(sys.modules); import xarxa; print(*set(sys.modules) - old)"
    added = {name.split(".")[0] for name in run_python(code).stdout.split()}
    assert "xarxa" in added
    assert added - {"xarxa"} <= set(sys.stdlib_module_names) - {"logging", "tempfile", "difflib"}


def test_a_missing_library_is_explained():
    assert "install the package with pip" in run_python("import xarxa", XARXA_LIBRARY="").stderr
    result = run_python("import xarxa", XARXA_LIBRARY="libm.so.6")
    assert "ImportError: cannot use xarxa's library" in result.stderr
