"""Names, lines and inlined calls beside those of llvm-symbolizer and Go's own tools."""

import re

import pytest

from naming import IS_X86, Answer, compile_layers, sh, tools

NR_ADDRESSES = 10_000


def assert_agrees_with_llvm(binary):
    addresses = tools.pick_addresses(binary, NR_ADDRESSES)
    ours = Answer(binary, addresses)
    verdicts = tools.compare_with_llvm(binary, addresses, ours)
    # llvm-symbolizer lends an unsized symbol to all the padding and stubs that follow it.
    unsized = verdicts.pop("only the other has a name, and no line", 0)
    assert verdicts["same"] == len(addresses) - unsized, verdicts
    assert not ours.warnings
    return ours, unsized


def assert_large_program_agrees(binary):
    ours, unsized = assert_agrees_with_llvm(binary)
    assert len(ours) == NR_ADDRESSES and unsized <= 0.005 * NR_ADDRESSES
    assert sum(len(chain) > 1 for chain in ours) > 1000
    return ours


def test_optimised_cpp(tmp_path):
    names = assert_large_program_agrees(tools.build_cpp(tmp_path)).names
    assert {"shop::Ledger::report", "(anonymous namespace)::parse", "std::vector::size"} <= names
    assert not [name for name in names if re.search(r"^_Z|(?<!operator)(?<!<)<\w|\[abi", name)]


def test_rust(tmp_path):
    names = assert_large_program_agrees(tools.build_rust(tmp_path)).names
    assert {"iterators::main", "iterators::Tally::ranked"} <= {re.sub("[<>]", "", n) for n in names}
    assert not [name for name in names if re.search(r"^_[ZR]|::h[0-9a-f]{16}|\$LT\$", name)]


def test_libc_with_its_debug_package():
    assert tools.debug_file_of(tools.libc()) != tools.libc(), "libc6-dbg does not match libc6"
    assert_large_program_agrees(tools.libc())


DROPPING = ["-ffunction-sections", "-Wl,--gc-sections"]
VARIANTS = {
    "gcc, DWARF 2": ("gcc", "-gdwarf-2"),
    "gcc, DWARF 4": ("gcc", "-gdwarf-4"),
    "gcc, DWARF 5": ("gcc", "-gdwarf-5"),
    "gcc, 64-bit DWARF": ("gcc", "-gdwarf-5", "-gdwarf64"),
    "gcc, LTO": ("gcc", "-flto"),
    "gcc, zlib": ("gcc", "-gz=zlib"),
    "clang, DWARF 4": ("clang", "-gdwarf-4", "-ffunction-sections"),
    "clang, DWARF 5": ("clang", "-gdwarf-5", "-ffunction-sections"),
    "clang, lines only": ("clang", "-gline-tables-only"),
    "clang, LTO": ("clang", "-flto=thin", "-fuse-ld=lld"),
    "fixed address": ("gcc", "-no-pie"),
    "high base": ("gcc", "-fuse-ld=lld", "-Wl,--image-base=0x7000000000"),
    "two code segments": ("gcc", "-DAPART", "-Wl,--section-start=.apart=0x900000"),
    "bfd drops code": ("gcc", *DROPPING, "-gdwarf-4", "-Wl,-z,noseparate-code"),
    "gold drops code": ("gcc", *DROPPING, "-fuse-ld=gold"),
    "lld drops code": ("gcc", *DROPPING, "-fuse-ld=lld", "-Wl,--no-rosegment"),
    "mold drops code": ("gcc", *DROPPING, "-fuse-ld=mold"),
    **({"32-bit": ("gcc", "-m32")} if IS_X86 else {}),
}


def line_of(text):
    lines = (tools.PROGRAMS / "layers.c").read_text().splitlines()
    return next(number for number, line in enumerate(lines, 1) if text in line)


def chains_of(binary, function):
    code = next(v for k, v in tools.symbol_table(binary).items() if k.split(".")[0] == function)
    return {tuple((f.name, f.line) for f in chain) for chain in Answer(binary, list(code))}


STORE = (
    ("innermost", line_of("sink = value")),
    ("middle", line_of("innermost(value);")),
    ("hidden_work", line_of("middle(i);")),
)


@pytest.mark.parametrize("variant", VARIANTS)
def test_one_source_gives_the_same_chain_however_it_is_built(tmp_path, variant):
    compiler, *flags = VARIANTS[variant]
    binary = compile_layers(tmp_path / "layers", *flags, compiler=compiler)
    assert STORE in chains_of(binary, "hidden_work")
    if "drops" in variant:
        # Here llvm-symbolizer is no judge: it lays the dropped function over the real ones.
        every = Answer(binary, list(tools.text_range(binary)))
        dropped = line_of("middle(rounds + i)")
        assert "never_called" not in every.names
        assert not [chain for chain in every if chain and chain[-1].line == dropped]
    else:
        assert_agrees_with_llvm(binary)


@pytest.mark.parametrize("packing", ["zlib-gnu", "zstd"])
def test_other_compressions(tmp_path, packing):
    binary = compile_layers(tmp_path / "layers")
    if packing not in sh("objcopy", "--help"):
        pytest.skip(f"this objcopy cannot compress with {packing}")
    sh("objcopy", f"--compress-debug-sections={packing}", binary)
    assert STORE in chains_of(binary, "hidden_work")


def test_a_section_too_large_for_memory_is_unpacked_to_disk(tmp_path):
    filler = tmp_path / "filler.s"
    filler.write_text('.section .note.GNU-stack,""\n.section .debug_str,""\n.fill 64000000,1,0\n')
    binary = compile_layers(tmp_path / "layers", "-gz=zlib", filler)
    answer = Answer(binary, list(tools.text_range(binary)), "--cache-dir", tmp_path)
    assert "innermost" in answer.names and answer.child_kib < 20_000


def test_split_dwarf_keeps_its_lines(tmp_path):
    binary = compile_layers(tmp_path / "layers", "-gsplit-dwarf")
    assert (("hidden_work", STORE[0][1]),) in chains_of(binary, "hidden_work")


def test_start_lines(tmp_path):
    binary = compile_layers(tmp_path / "layers")
    answer = Answer(binary, list(tools.text_range(binary)))
    starts = {(frame.name, frame.start_line) for chain in answer for frame in chain if frame.line}
    assert {("middle", line_of("void middle(")), ("main", line_of("int main("))} <= starts


@pytest.fixture(scope="module")
def cpp_units(tmp_path_factory):
    folder = tmp_path_factory.mktemp("units")
    source = tools.PROGRAMS / "second_unit.cc"
    for entry in ("main", "other"):
        sh("g++", "-O2", "-g", f"-DENTRY={entry}", "-c", "-o", folder / f"{entry}.o", source)
    sh("g++", "-o", folder / "units", folder / "main.o", folder / "other.o")
    return folder / "units"


def test_units_that_share_inline_functions(cpp_units):
    names = assert_agrees_with_llvm(cpp_units)[0].names
    assert {"geometry::Square::area", "(anonymous namespace)::each"} <= names
    assert {"main::{lambda}::operator()", "other::{lambda}::operator()"} <= names


def test_the_demangling_setting(cpp_units, tmp_path):
    area = [span[0] for name, span in tools.symbol_table(cpp_units).items() if "4area" in name][:1]
    names = {
        style: Answer(cpp_units, area, "--demangle", style, "--cache-dir", tmp_path)[0][-1].name
        for style in ("short", "full", "none")
    }
    assert names["short"] == "geometry::Square::area"
    assert names["full"].startswith("geometry::Square<int>::area(int) const")
    assert names["none"].startswith("_ZNK8geometry6SquareIiE4areaEi")


@pytest.mark.parametrize("flags", [[], ["--dwarf-5"]], ids=["GNU", "DWARF 5"])
def test_dwz_alt_file(cpp_units, tmp_path, flags):
    addresses = list(tools.text_range(cpp_units))
    first, second, shared = tmp_path / "first", tmp_path / "second", tmp_path / "shared.dwz"
    for each in (first, second):
        each.write_bytes(cpp_units.read_bytes())
    sh("dwz", *flags, "-m", shared, "-r", first, second)
    whole, split = Answer(cpp_units, addresses), Answer(first, addresses)
    assert split == whole and split.names == whole.names

    shared.unlink()
    alone = Answer(first, addresses)
    assert alone.names < whole.names
    assert [chain[-1:] for chain in alone] == [chain[-1:] for chain in whole]


@pytest.mark.parametrize(
    "flags",
    [
        ["-Wl,-z,lazy"],
        ["-Wl,-z,now"],
        ["-fuse-ld=lld"],
        ["-fuse-ld=gold"],
        ["-fuse-ld=mold"],
        *([["-fcf-protection", "-Wl,-z,ibtplt"], ["-m32"], ["-m32", "-no-pie"]] if IS_X86 else []),
    ],
    ids=" ".join,
)
def test_a_call_through_the_plt_lands_on_a_named_stub(tmp_path, flags):
    binary = compile_layers(tmp_path / "layers", *flags)
    code = sh("objdump", "-d", "--disassemble=last_export", binary)
    targets = [int(each, 16) for each in re.findall(r"\t(?:call|jmp|bl?)\s+(\w+) <", code)]
    names = [chain[0].name.replace("$plt", "@plt") for chain in Answer(binary, targets) if chain]
    assert [name for name in names if "@" in name] == ["strlen@plt", "puts@plt"]


@pytest.mark.parametrize(
    "flags", [[], ["-Wl,-z,force-bti,-z,pac-plt"]], ids=["plain", "BTI and PAC"]
)
def test_arm64_stubs(tmp_path, flags):
    (source := tmp_path / "calls.c").write_text("void a(void), b(void); void f(void) { a(); b(); }")
    target = ["--target=aarch64-linux-gnu", "-fuse-ld=lld", "-nostdlib", "-shared", "-fPIC"]
    sh("clang", *target, *flags, "-o", binary := tmp_path / "calls.so", source)
    start, size = re.findall(r" \.plt +\w+ +(\w+) \w+ (\w+)", sh("readelf", "-SW", binary))[0]
    first, step = int(start, 16) + 32, (int(size, 16) - 32) // 2
    chains = Answer(binary, [first - 4, first, first + 12, first + step])
    assert [chain and chain[0].name for chain in chains] == [[], "a@plt", "a@plt", "b@plt"]


def test_a_name_that_would_never_be_demangled_costs_only_itself(tmp_path):
    doubling = "".join(f"S0_IS{digit}_S{digit}_E" for digit in "123456789ABCDEFGHIJKLMNOPQRSTUVWXY")
    raw = [f"_Z1fDp1bI1aIiiE{doubling}E", "_RNvMINtC1a1bFGzzzzzzzzz_EuEu1f", "_Z4finev"]
    (source := tmp_path / "slow.c").write_text("".join(f"void {name}(void) {{}}" for name in raw))
    sh("gcc", "-g", "-shared", "-o", binary := tmp_path / "slow.so", source)
    code = tools.symbol_table(binary)
    answer = Answer(binary, [code[name][0] for name in raw], "--demangle", "full")
    assert [chain[0].name for chain in answer] == [*raw[:2], "fine()"] and not answer.warnings


def test_aliases_go_by_the_name_people_know():
    known = ["malloc", "free", "calloc", "realloc", "read", "open", "fork", "memcmp", "strchr"]
    known += ["raise", "printf", "fopen", "pthread_mutex_lock", "clock_gettime", "mmap"]
    table = tools.symbol_table(tools.libc(), "-D", "--defined-only")
    code = {name.split("@@")[0]: span for name, span in table.items()}
    chains = Answer(tools.libc(), [code[name][0] for name in known])
    assert [chain[-1].name for chain in chains] == known


def test_stripped_code_never_takes_a_neighbours_name(tmp_path):
    binary = compile_layers(tmp_path / "layers.so", "-shared", "-fPIC", "-fno-toplevel-reorder")
    code = tools.symbol_table(binary)
    hidden = code["hidden_work"]
    assert code["first_export"].stop <= hidden.start
    sh("strip", binary)
    answer = Answer(binary, [*hidden, code["first_export"][-1]])
    assert answer.names == {"first_export"} and not any(answer[:-1])
    assert set(answer.starts[:-1]) == {hidden.start}


GO_BUILDS = {
    "stripped": ["-ldflags=-s -w"],
    "position independent": ["-buildmode=pie", "-ldflags=-s -w"],
    "linked by gcc": ["-ldflags=-s -w -linkmode=external"],
}


def test_stripped_go(tmp_path):
    binary = tools.build_go(tmp_path, "service", *GO_BUILDS["stripped"])
    addresses = tools.pick_addresses(binary, NR_ADDRESSES)
    ours = Answer(binary, addresses)
    verdicts = tools.compare_with_go(binary, addresses, ours)
    assert verdicts["same"] >= 0.999 * NR_ADDRESSES, verdicts


def test_go_inlining_matches_the_compilers_dwarf(tmp_path):
    binary = tools.build_go(tmp_path, "service")
    addresses = tools.pick_addresses(binary, NR_ADDRESSES)
    pairs = list(zip(Answer(binary, addresses), tools.ask_llvm(binary, addresses)))
    inlined = [(ours, theirs) for ours, theirs in pairs if len(theirs) > 1]
    same = [
        ours[:-1] == theirs[:-1] and ours[-1].line == theirs[-1].line for ours, theirs in inlined
    ]
    assert len(same) > 1000 and sum(same) >= 0.995 * len(same)


@pytest.mark.parametrize("kind", GO_BUILDS)
def test_go_variants(tmp_path, kind):
    binary = tools.build_go(tmp_path, "service", *GO_BUILDS[kind])
    answer = Answer(binary, list(tools.text_range(binary)[-12_000:]))
    chains = {tuple(frame.name for frame in chain) for chain in answer}
    assert ("main.(*mixer).step", "main.(*mixer).twice", "main.churn") in chains


@pytest.mark.parametrize("stripped", [False, True], ids=["whole", "stripped"])
def test_go_with_cgo(tmp_path, stripped):
    binary = tools.build_go(tmp_path, "mixed", source="with_cgo.go")
    code = tools.symbol_table(binary)
    if stripped:
        sh("strip", binary)
    in_go, in_c = Answer(binary, list(code["main.viaGo"])), Answer(binary, list(code["in_c"]))
    assert in_go.names == {"main.viaGo"} and in_go[0][0].file.endswith("with_cgo.go")
    assert in_c.names == (set() if stripped else {"in_c", "triple"})
