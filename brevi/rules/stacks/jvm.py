"""Projects that Maven or Gradle builds."""

import re

from brevi.rules.stacks.ci import CiJob
from brevi.rules.stacks.folder import Folder
from brevi.rules.stacks.found import Way
from brevi.rules.stacks.stack import FolderPlan
from brevi.rules.stacks.versions import Version, between, first_number, parse_version, pinned_version

_GRADLE_FILES = ("build.gradle.kts", "build.gradle", "settings.gradle.kts", "settings.gradle")
_GRADLE_WRAPPER = "gradle/wrapper/gradle-wrapper.properties"
_LONG_TERM_RELEASES = (8, 11, 17, 21, 25)
_NEWEST_JAVA_BY_GRADLE = {(9, 1): 25, (8, 5): 21, (7, 3): 17, (5, 0): 11, (0,): 8}

_TARGET = re.compile(
    r"(?:<(?:maven\.compiler\.)?(?:release|source|target)>|<java\.version>|JavaVersion\.VERSION_"
    r"|sourceCompatibility[ =\"']{1,5})(?:1[._])?(\d{1,2})\b"
)
_TOOLCHAIN = re.compile(r"(?:JavaLanguageVersion\.of|jvmToolchain)\((\d{1,2})\)")


class Jvm:
    """The stack of Maven and Gradle projects."""

    name = "jvm"
    manifests = r"pom\.xml|(?:build|settings)\.gradle(?:\.kts)?"
    dependency_files = rf"{manifests}|gradle/libs\.versions\.toml|gradle/wrapper/gradle-wrapper\.properties"
    other_files = manifests
    test_samples = ""
    suffixes: tuple[str, ...] = (".java", ".kt", ".scala", ".groovy")
    is_fallback = False

    def plan(self, folder: Folder, ci: list[CiJob]) -> FolderPlan | None:
        tools = {"java": _java_version(folder, ci)}
        ways = []
        if folder.has("pom.xml"):
            programs = ["sh ./mvnw", "mvn"] if folder.has("mvnw") else ["mvn"]
            ways += [_maven(f"{program} --batch-mode", folder.full("pom.xml")) for program in programs]
            tools["maven"] = ""
        if name := folder.first(*_GRADLE_FILES):
            has_wrapper = folder.has("gradlew") and folder.has("gradle/wrapper/gradle-wrapper.jar")
            ways.append(_gradle("./gradlew" if has_wrapper else "gradle", folder.full(name)))
            if not has_wrapper:
                tools["gradle"] = ""
        return FolderPlan(ways, tools, members=["*"]) if ways else None


def _maven(maven: str, source: str) -> Way:
    # Maven fetches the test runner only once there is a test to run, so the checks use the hosts that set-up reached.
    return Way([f"{maven} test-compile"], [f"{maven} --fail-at-end test", f"{maven} --fail-at-end verify"], [], source)


def _gradle(program: str, source: str) -> Way:
    gradle = f"{program} --no-daemon --console=plain"
    # A result from Gradle's cache, or from an earlier try, must not stand in for a test.
    return Way([f"{gradle} testClasses"], [f"{gradle} --no-build-cache --continue cleanTest test"], [], source)


def _java_version(folder: Folder, ci: list[CiJob]) -> str:
    text = "\n".join(folder.text(name) for name in ("pom.xml", *_GRADLE_FILES))
    if toolchain := _TOOLCHAIN.search(text):
        return toolchain[1]
    if pinned := pinned_version(folder, "java"):
        return str(_major(pinned))
    targets = [int(number) for number in _TARGET.findall(text)]
    in_ci = [_major(version) for job in ci for one in job.versions.get("java", []) if (version := parse_version(one))]
    limits = [max([number for number in in_ci if number in _LONG_TERM_RELEASES] or in_ci)] if in_ci else []
    if targets and min(targets) < 8:
        limits.append(17 if min(targets) == 7 else 8)  # later compilers refuse so old a target
    if gradle := re.search(r"gradle-(\d[\d.]*)-", folder.text(_GRADLE_WRAPPER)):
        limits.append(next(java for since, java in _NEWEST_JAVA_BY_GRADLE.items() if first_number(gradle[1]) >= since))
    oldest = max([8, min(in_ci)]) if in_ci else max([8, *targets])
    return between((oldest,), (min(limits),) if limits else ())


def _major(version: Version) -> int:
    """Java 8 was called 1.8."""
    return version[1] if version[0] == 1 and len(version) > 1 else version[0]
