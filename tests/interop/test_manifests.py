"""The files for ESP-IDF, Zephyr, PlatformIO and Arduino, as far as they go without those tools.
Stand-ins take the place of the vendors' CMake commands and headers, so these tests show that our
side compiles and runs, and nothing about theirs."""

import json
import re
import sys
import zipfile

import kconfiglib
import pytest
import yaml

from serving import curl, free_port, listening
from support import BUILD, ROOT, need
from test_packages import run

SOURCES = {path for path in (ROOT / "src").rglob("*") if path.suffix in (".c", ".S")}
ESP_IDF = """#pragma once
#include <stdlib.h>
#include <sys/random.h>
#include <time.h>
#define ESP_ERROR_CHECK(call) if (call) abort()
#define esp_fill_random(output, size) if (getentropy(output, size)) abort()
#define nvs_flash_init() 0
#define esp_netif_init() 0
#define esp_event_loop_create_default() 0
#define example_connect() 0
#define esp_cpu_get_cycle_count() ((uint32_t)clock())
void app_main(void);
int main(void) { app_main(); }
"""
COMPONENT = """cmake_minimum_required(VERSION 3.18)
project(example C)
macro(idf_component_register)
  cmake_parse_arguments(given "" "" "SRCS;PRIV_INCLUDE_DIRS" ${{ARGN}})
  set(COMPONENT_LIB example)
  add_executable(example ${{given_SRCS}})
  target_include_directories(example PRIVATE ${{given_PRIV_INCLUDE_DIRS}} {root}/include {here})
  target_link_libraries(example {build}/libtare.a)
endmacro()
add_compile_options(-Wall -Wextra -Werror [[-DSERVER_URL="{url}"]])
add_subdirectory({root}/examples/esp_idf/{name}/main main)
"""
ARDUINO = """#include <stdio.h>
enum { WL_CONNECTED };
static struct {
    void begin(int) {}
    void begin(const char *, const char *) {}
    int status() { return WL_CONNECTED; }
    void println(const char *text) { puts(text); }
} Serial, WiFi;
static void delay(int) {}
void setup(), loop();
int main() { for (setup();;) loop(); }
"""


def test_the_manifests_have_the_version_of_the_headers():
    version = re.search(r'VERSION "(.*)"', (ROOT / "include/tare/version.h").read_text())[1]
    library = json.loads((ROOT / "library.json").read_text())
    assert yaml.safe_load((ROOT / "idf_component.yml").read_text())["version"] == version
    assert library["version"] == version and len(library["description"]) <= 255
    assert all((ROOT / path).exists()
               for path in [*library["build"].values(), *library["export"]["include"]])
    number = sum(int(part) * 1000 ** i for i, part in enumerate(reversed(version.split("."))))
    assert f"VERSION_NUMBER {number}\n" in (ROOT / "include/tare/version.h").read_text()


def registered(folder, setting, commands, path):
    script = folder / "script.cmake"
    script.write_text(f"set({setting} ON)\n" + "".join(
        f'function({name})\nmessage("${{ARGN}};")\nendfunction()\n' for name in commands)
        + f"include({path})\n")
    return {(ROOT / word.strip()).resolve() for word in run("cmake", "-P", script).split(";")}


def test_the_esp_idf_component_registers_every_source(tmp_path):
    assert registered(tmp_path, "ESP_PLATFORM", ["idf_component_register"],
                      ROOT / "CMakeLists.txt") > SOURCES | {ROOT / "include"}


def test_the_zephyr_module_registers_the_sources_and_its_option(tmp_path):
    build = yaml.safe_load((ROOT / "zephyr/module.yml").read_text())["build"]
    commands = ["zephyr_include_directories", "zephyr_library_named", "zephyr_library_sources"]
    named = registered(tmp_path, "CONFIG_TARE", commands, ROOT / build["cmake"] / "CMakeLists.txt")
    assert ROOT / "include" in named and SOURCES - named == set(ROOT.glob("src/port/posix/*.c"))
    options = kconfiglib.Kconfig(str(ROOT / build["kconfig"]))
    assert options.syms["TARE"].orig_type == kconfiglib.BOOL and not options.warnings


@pytest.mark.parametrize("name", ["server", "benchmark"])
def test_an_esp_idf_example_runs_on_stand_ins(name, tmp_path):
    port = free_port()
    url = f"http://127.0.0.1:{port}"
    (tmp_path / "stand_in.h").write_text(ESP_IDF)
    for header in ("esp_cpu", "esp_event", "esp_netif", "esp_random", "nvs_flash",
                   "protocol_examples_common"):
        (tmp_path / f"{header}.h").write_text('#include "stand_in.h"\n')
    (tmp_path / "CMakeLists.txt").write_text(
        COMPONENT.format(root=ROOT, here=tmp_path, build=BUILD, url=url, name=name))
    run("cmake", "-S", tmp_path, "-B", tmp_path / "build")
    run("cmake", "--build", tmp_path / "build")
    if name == "server":
        with listening([tmp_path / "build/main/example"], port):
            assert curl(url) == (200, b"Hello, world\n")
    else:
        lines = run(tmp_path / "build/main/example").splitlines()
        assert len(lines) > 100
        assert [line for line in lines if not re.fullmatch(r"\w+ bytes \d+ cycles \d+", line)] == []


def test_the_arduino_archive_has_all_that_its_sketch_needs(tmp_path):
    run(sys.executable, ROOT / "tools/arduino_archive.py", tmp_path / "Tare.zip")
    zipfile.ZipFile(tmp_path / "Tare.zip").extractall(tmp_path)
    library, port = tmp_path / "Tare", free_port()
    assert re.findall(r"^(\w+)=", (library / "library.properties").read_text(), re.M)[:9] == [
        "name", "version", "author", "maintainer", "sentence", "paragraph", "category", "url",
        "architectures"]
    assert all((library / path.relative_to(ROOT)).read_bytes() == path.read_bytes()
               for path in (ROOT / "src").rglob("*.*"))
    (tmp_path / "WiFi.h").write_text(ARDUINO)
    run(need("g++"), "-Wall", "-Werror", f'-DSERVER_URL="http://127.0.0.1:{port}"', "-I.",
        "-ITare/src", "-xc++", "Tare/examples/Hello/Hello.ino", "-xnone", BUILD / "libtare.a",
        "-o", "sketch", cwd=tmp_path)
    with listening([tmp_path / "sketch"], port):
        assert curl(f"http://127.0.0.1:{port}") == (200, b"Hello, world\n")
