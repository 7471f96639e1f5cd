"""Go, Rust, the JVM, CMake and Make, and Ruby with them."""

import pytest

from tests.rules.stacks.samples import SAMPLES, best, detected, workflow

GRADLE = {
    "build.gradle": "",
    "gradlew": "",
    "gradle/wrapper/gradle-wrapper.jar": "",
    "gradle/wrapper/gradle-wrapper.properties": "distributionUrl=gradle-7.6.1-bin.zip",
}

CASES = {
    "Go": (SAMPLES["go"], "go test -vet=off ./...", {"go": ">=1.22"}),
    "a Cargo workspace, with the features that CI tests": (
        {"Cargo.toml": "[workspace]\n[features]\nserde = []\nnightly = []", "rust-toolchain": "1.79.0\n"}
        | workflow("steps:\n- run: cargo test --features serde,nightly"),
        "cargo test --no-fail-fast --workspace --features serde",
        {"rust": "1.79", "cc": ""},
    ),
    "Maven": (SAMPLES["jvm"], "mvn --batch-mode --fail-at-end test", {"java": ">=17", "maven": ""}),
    "Maven's wrapper, and a target that new compilers refuse": (
        {"pom.xml": "<source>1.6</source>", "mvnw": ""},
        "sh ./mvnw --batch-mode --fail-at-end test",
        {"java": "8", "maven": ""},
    ),
    "Gradle's wrapper, which limits Java": (
        GRADLE,
        "./gradlew --no-daemon --console=plain --no-build-cache --continue cleanTest test",
        {"java": ">=8,<18"},
    ),
    "RSpec": (SAMPLES["ruby"], "bundle exec rspec", {"ruby": "3.3", "cc": "", "make": ""}),
    "Make": (SAMPLES["make"], "make test", {"make": "", "cc": ""}),
    "a Makefile beside the tests": ({"a.c": "", "test/Makefile": "check:\n\t./run"}, "cd test && make check", None),
    "a target that only compiles": ({"Makefile": "test: a.c\n\t$(CC) -o $@ a.c"}, "make test && ./test", None),
    "a target that formats first": (
        {"Makefile": "test: fmt\n\t./a\nfmt:\n\tgofmt -w .\ncheck:\n\t./a"},
        "make check",
        None,
    ),
}


@pytest.mark.parametrize(("files", "command", "tools"), CASES.values(), ids=CASES)
def test_the_first_candidate_and_the_tools(files, command, tools):
    assert best(files).tests[0] == command
    assert tools in (None, detected(files).tools)


def test_cmake_turns_the_tests_on_and_leaves_other_options_alone():
    options = ("BUILD_TESTING", "MY_SHOP_TESTS", "SHOP_WERROR", "SHOP_NO_TESTS", "SHOP_INSTALL_TESTS", "SHOP_DOCS")
    text = "cmake_minimum_required(VERSION 2.8)\nproject(my_shop)\n" + "".join(
        f"option({name} x)\n" for name in options
    )
    check = best({"CMakeLists.txt": text, "tests/CMakeLists.txt": "add_test(a a)"}).tests[0]
    assert [word for word in check.split() if word.startswith("-D")] == [
        "-DBUILD_TESTING=ON",
        "-DMY_SHOP_TESTS=ON",
        "-DSHOP_WERROR=OFF",
        "-DCMAKE_POLICY_VERSION_MINIMUM=3.5",
    ]
