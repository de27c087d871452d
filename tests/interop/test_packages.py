"""Installs the library and the program outside the checkout, each way, and serves a page."""

import json
import os
import re
import shutil
import subprocess

import pytest

import api
from serving import curl, free_port, listening, serve
from support import BUILD, ROOT, need

PROJECT = """cmake_minimum_required(VERSION 3.18)
project(user C)
{}
add_executable(hello hello.c)
target_link_libraries(hello PRIVATE tare::tare)
tare_embed_folder(hello pages www)
"""


def run(*command, **options):
    done = subprocess.run(list(map(str, command)), capture_output=True, text=True, **options)
    assert done.returncode == 0, done.stdout + done.stderr
    return done.stdout + done.stderr


def check_serves(program):
    port = free_port()
    with listening([program, f"http://127.0.0.1:{port}"], port):
        assert curl(f"http://127.0.0.1:{port}/") == (200, b"Hello, world\n")


def check_project(folder, finding, *options):
    (folder / "www").mkdir(parents=True)
    (folder / "www/index.html").write_text("hello")
    (folder / "CMakeLists.txt").write_text(PROJECT.format(finding))
    shutil.copy(ROOT / "examples/hello.c", folder)
    run("cmake", "-S", folder, "-B", folder / "build", *options)
    run("cmake", "--build", folder / "build")
    check_serves(folder / "build/hello")


def check_prefix(prefix, folder):
    version = run(prefix / "bin/tare", "--version").split()[1]
    assert version == json.loads((ROOT / "library.json").read_text())["version"]
    check_project(folder, f"find_package(tare {version} REQUIRED)", f"-DCMAKE_PREFIX_PATH={prefix}")
    flags = run(need("pkg-config"), "--cflags", "--libs", f"tare = {version}", env={
        **os.environ, "PKG_CONFIG_LIBDIR": str(next(prefix.glob("lib*/**/pkgconfig")))})
    run("cc", "hello.c", *flags.split(), "-o", "plain", cwd=folder)
    check_serves(folder / "plain")


@pytest.fixture(scope="module")
def prefix(tmp_path_factory):
    folder = tmp_path_factory.mktemp("prefix")
    run("cmake", "--install", BUILD, "--prefix", folder)
    return folder


def test_an_installed_library_is_found_by_cmake_and_pkg_config(prefix, tmp_path):
    check_prefix(prefix, tmp_path)
    assert str(ROOT) not in "".join(path.read_text() for path in prefix.glob("lib*/**/*.cmake"))


def test_the_manual_page_has_every_command_and_setting(prefix, program):
    page = run(need("man"), "--warnings", "-l", prefix / "share/man/man1/tare.1",
               env={**os.environ, "LC_ALL": "C", "MANWIDTH": "120"})
    commands = api.commands(program)
    settings = re.findall(r"^  (--\S+)", run(program, "serve", "--help"), re.M)
    assert len(commands) > 10 and len(settings) > 100 and "troff" not in page
    assert [name for name in commands if f"\n   tare {name}\n" not in page] == []
    assert [name for name in settings if name not in page] == []


def test_systemd_finds_no_fault_in_the_unit(prefix):
    unit = prefix / "lib/systemd/system/tare.service"
    assert f"ExecStart={prefix}/bin/tare serve" in unit.read_text()
    assert run(need("systemd-analyze"), "verify", "--man=no", unit) == ""


def test_the_debian_package_installs_and_serves(tmp_path):
    run(need("cpack"), "--config", BUILD / "CPackConfig.cmake", "-B", tmp_path)
    package, root = next(tmp_path.glob("tare_*.deb")), tmp_path / "root"
    assert run("dpkg-deb", "-f", package, "Depends").startswith("libc6 ")
    (root / "var/lib/dpkg").mkdir(parents=True)
    dpkg = [need("dpkg"), f"--root={root}", f"--log={tmp_path}/log",
            "--force-depends,not-root,bad-path"]
    run(*dpkg, "-i", package)
    check_prefix(root / "usr", tmp_path / "user")
    command = re.search(r"^ExecStart=(/usr/bin/tare) serve --config (\S+)$",
                        (root / "usr/lib/systemd/system/tare.service").read_text(), re.M)
    with serve("--config", f"{root}{command[2]}", "--http.port", 0,
               program=f"{root}{command[1]}") as server:
        assert curl("-u", f"admin:{server.password}", server.url + "/api/points").code == 200
    run(*dpkg, "-r", "tare")
    assert not (root / "usr/bin/tare").exists() and (root / "etc/tare/tare.ini").exists()


def test_fetch_content_builds_only_the_library(tmp_path):
    origin = tmp_path / "origin"
    shutil.copytree(ROOT, origin, ignore=shutil.ignore_patterns("build", ".git", "tests"))
    git = [need("git"), "-C", origin, "-c", "user.name=test", "-c", "user.email=test@localhost"]
    for words in (["init", "-b", "main"], ["add", "."], ["commit", "-m", "All"]):
        run(*git, *words)
    check_project(tmp_path / "user", f"""include(FetchContent)
FetchContent_Declare(tare GIT_REPOSITORY file://{origin} GIT_TAG main)
FetchContent_MakeAvailable(tare)""")
    assert not (tmp_path / "user/build/_deps/tare-build/tare").exists()
