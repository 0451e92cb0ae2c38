"""Runs the examples of the README, of docs/ and of `gemmdb --help`.

A page's blocks run in order, in a folder of its own. setup/ has what a page takes for granted: PAGE.sh makes
its input files, and PAGE.c or PAGE.cc (else default.cc) is the program that its fragments go into.
A fence such as ```sh needs=gpu marks a block that cannot run here.
"""

import os
import re
import shutil
import sqlite3
import subprocess
from contextlib import closing
from pathlib import Path

import pytest

HERE = Path(__file__).parent
ROOT = HERE.parents[1]
HELP_EXAMPLES = "tools/gemmdb/examples.sh"
PAGES = ["README.md", *sorted(f"docs/{page.name}" for page in (ROOT / "docs").glob("*.md")), HELP_EXAMPLES]
CODE = {"sh", "python", "c", "cpp", "cmake", "sql"}
DATA = {"", "csv", "json", "text"}
NEEDS = {"needs=gpu", "needs=cluster", "needs=root", "needs=minutes"}

# Only the time that a command may take is cut.
SHORTCUTS = {
    r"(gemmdb (?:tune|verify) (?![^\n]*--(?:budget|exhaustive)))": r"\1--budget 1s ",
    r"--budget [\d.]+[a-z]+": "--budget 0.2s",
    r"--size \d{4}[\d,]*": "--size 128",
    r"(?m)^gemmbench (?=--|$)": "gemmbench 16,16,16,1,f32 --peer none --seconds 0.01 ",
}


def blocks_of(page, language):
    text = (ROOT / page).read_text()
    if page == HELP_EXAMPLES:
        return [text] if language == "sh" else []
    assert not re.search(r"\n\n {4}(gemm|tools/|build/)", text), "an indented command needs a fence"
    blocks = []
    for fence, code in re.findall(r"^ *```([^\n]*)\n(.*?)^ *```$", text, re.DOTALL | re.MULTILINE):
        kind, *marks = fence.split() or [""]
        assert kind in CODE | DATA, f"{page}: no test runs ```{fence}"
        assert set(marks) <= NEEDS, f"{page}: ```{fence} is marked with none of {NEEDS}"
        if kind == language and not marks:
            blocks.append(code)
    return blocks


def shell(script):
    done = subprocess.run(
        ["bash", "-euxo", "pipefail", "-c", script],
        stdin=subprocess.DEVNULL,
        stdout=subprocess.PIPE,
        stderr=subprocess.STDOUT,
        text=True,
        check=False,
    )
    assert done.returncode == 0, done.stdout[-3000:]
    return done.stdout


def run_fragments(name, suffix, fragments):
    """Each fragment opens a scope inside the last one's, so it may use or redeclare that one's names."""
    own = HERE / "setup" / f"{name}.{suffix}"
    program = (own if own.exists() else own.with_stem("default")).read_text()
    body = "".join(f"{{\n{fragment}\nCHECK_EXAMPLE;\n" for fragment in fragments) + "}" * len(fragments)
    include = re.compile(r"^#include.*\n", re.MULTILINE)
    source = "".join(include.findall(body)) + program.replace("// EXAMPLES", include.sub("", body))
    Path(f"fragments.{suffix}").write_text(source)
    compiler = "cc" if suffix == "c" else "c++ -std=c++20"
    libraries = "-lgemmdispatch -lOpenCL" if "<CL/" in source else "-lgemmdispatch"
    shell(
        f"{compiler} -Iinclude fragments.{suffix} -Lbuild/lib {libraries} -Wl,-rpath,$PWD/build/lib\n./a.out"
    )


@pytest.fixture(scope="module")
def inputs(tmp_path_factory):
    """The files that any page may name."""
    torch = pytest.importorskip("torch")
    folder = tmp_path_factory.mktemp("inputs")
    with torch.profiler.profile(record_shapes=True) as profile:
        torch.nn.Linear(48, 32)(torch.ones(8, 48))
    profile.export_chrome_trace(str(folder / "model.pt.trace.json.gz"))
    shutil.copy(ROOT / "tests/data/formats/mkl_verbose.log", folder / "app.log")
    (folder / "app").symlink_to(ROOT / "build/bin/example_blas")
    for name in ("build", "db", "examples", "include"):
        (folder / name).symlink_to(ROOT / name)
    return folder


@pytest.mark.parametrize("page", [page for page in PAGES if any(blocks_of(page, each) for each in CODE)])
def test_the_examples_run(page, inputs, tmp_path, monkeypatch):
    shutil.copytree(inputs, tmp_path, symlinks=True, dirs_exist_ok=True)
    monkeypatch.chdir(tmp_path)
    monkeypatch.setenv("PATH", str(ROOT / "build/bin"), prepend=os.pathsep)
    monkeypatch.setenv("XDG_DATA_HOME", str(tmp_path / "data"))
    monkeypatch.setenv("GEMMDISPATCH_CACHE", str(tmp_path / "cache"))
    monkeypatch.delenv("GEMMDISPATCH_DB", raising=False)
    name = Path(page).stem
    if (setup := HERE / "setup" / f"{name}.sh").exists():
        shell(setup.read_text())

    script = "".join(blocks_of(page, "sh"))
    for pattern, replacement in SHORTCUTS.items():
        script = re.sub(pattern, replacement, script)
    shell((HERE / "excuses.sh").read_text() + script)

    for language, suffix in (("c", "c"), ("cpp", "cc")):
        if fragments := blocks_of(page, language):
            run_fragments(name, suffix, fragments)
    for block in blocks_of(page, "cmake"):
        Path("CMakeLists.txt").write_text(
            f"cmake_minimum_required(VERSION 3.22)\nproject(example C)\n{block}"
        )
        shell("cmake -B project -DCMAKE_PREFIX_PATH=$PWD/prefix\ncmake --build project")
    for query in blocks_of(page, "sql"):
        with closing(sqlite3.connect("data/gemmdispatch/gemm.db")) as database:
            assert database.execute(query).fetchall(), query
    exec(compile("".join(blocks_of(page, "python")), page, "exec"), {})


def test_each_subcommand_has_an_example_in_its_help():
    gemmdb = ROOT / "build/bin/gemmdb"
    names = re.findall(r"^  ([a-z]+)  ", shell(f"'{gemmdb}' --help").split("Subcommands:")[1], re.MULTILINE)
    assert {"run", "tune", "devices"} <= set(names)
    for name in names:
        assert f"Examples:\n  gemmdb {name}" in shell(f"'{gemmdb}' {name} --help")
