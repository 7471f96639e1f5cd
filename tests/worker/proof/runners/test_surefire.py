from pathlib import Path

from tests.worker.proof.runners.rig import run_check

SYSTEM_REPOSITORY = Path("/usr/share/maven-repo")
# Maven writes to its repository, so it gets a copy made of links. The options make a short run start sooner.
MAVEN = (
    f"cp -rs {SYSTEM_REPOSITORY} /tmp/repository && "
    "MAVEN_OPTS='-XX:TieredStopAtLevel=1 -XX:+UseSerialGC' mvn --offline -Dmaven.repo.local=/tmp/repository"
)


def plugin(name):
    """The system's repository has one version of each, and not the one that Maven would choose."""
    versions = (SYSTEM_REPOSITORY / f"org/apache/maven/plugins/maven-{name}-plugin").iterdir()
    return f"<plugin><artifactId>maven-{name}-plugin</artifactId><version>{min(versions).name}</version></plugin>"


def project(*modules):
    parent = "<groupId>shop</groupId><artifactId>shop</artifactId><version>1</version>"
    files = {
        "pom.xml": f"""<project><modelVersion>4.0.0</modelVersion>{parent}
        <packaging>{"pom" if modules else "jar"}</packaging>
        <modules>{"".join(f"<module>{module}</module>" for module in modules)}</modules>
        <properties><maven.compiler.source>8</maven.compiler.source><maven.compiler.target>8</maven.compiler.target>
        </properties>
        <dependencies><dependency>
          <groupId>junit</groupId><artifactId>junit</artifactId><version>4.x</version><scope>test</scope>
        </dependency></dependencies>
        <build><plugins>{"".join(map(plugin, ["resources", "compiler", "surefire"]))}</plugins></build></project>"""
    }
    for module in modules:
        files[f"{module}/pom.xml"] = (
            f"<project><modelVersion>4.0.0</modelVersion><parent>{parent}</parent><artifactId>{module}</artifactId></project>"
        )
    return files


def cart_test(body):
    return f"package shop; import org.junit.*; public class CartTest {{ {body} }}"


SOURCE = "src/test/java/shop/CartTest.java"
PASSING = cart_test("@Test public void adds() {}")
MIXED = cart_test("""
    static int tries;
    @Test public void adds() {}
    @Test public void totals() { System.out.println("its own print"); Assert.assertEquals(2, 1); }
    @Test public void crashes() { throw new IllegalStateException("no stock"); }
    @Test public void flakes() { Assert.assertTrue(tries++ > 0); }
    @Test @Ignore public void waits() {}
""")


async def test_each_module_is_read_until_one_fails(tmp_path):
    files = project("core", "web", "last")
    files |= {f"core/{SOURCE}": PASSING, f"web/{SOURCE}": MIXED, f"last/{SOURCE}": PASSING}
    checked = await run_check(tmp_path, files, f"{MAVEN} test -Dsurefire.rerunFailingTestsCount=1")
    assert checked.outcomes == {
        "core/shop.CartTest.adds": "passed",
        "web/shop.CartTest.adds": "passed",
        "web/shop.CartTest.totals": "failed",
        "web/shop.CartTest.crashes": "failed",
        "web/shop.CartTest.flakes": "passed",
        "web/shop.CartTest.waits": "skipped",
    }, checked.output
    assert checked.reading.is_cut_short
    failure = checked.by_id["web/shop.CartTest.totals"]
    assert failure.suite == "shop.CartTest"
    assert failure.declared_as == ("CartTest", "totals")
    assert failure.cause == "assertion"
    assert "expected:<2> but was:<1>" in failure.output
    assert "its own print" in failure.output
    assert checked.by_id["web/shop.CartTest.crashes"].cause == "error"

    checked = await run_check(tmp_path, {}, "true")
    assert not checked.reading.has_runner


async def test_a_class_that_does_not_compile_is_a_load_failure(tmp_path):
    files = project() | {SOURCE: cart_test("@Test public void adds() { new Discount(); }")}
    checked = await run_check(tmp_path, files, f"{MAVEN} -q test")
    (failure,) = checked.reading.results
    assert failure.suite == "shop.CartTest"
    assert failure.is_load_failure
    assert failure.cause == "missing-name"
    assert "class Discount" in failure.output


async def test_the_folders_of_failsafe_and_gradle_are_read_once(tmp_path):
    report = '<testsuite><testcase classname="shop.{}" name="adds()"/></testsuite>'
    files = {
        "backend/settings.gradle": "",
        "backend/app/build/test-results/test/TEST-shop.CartTest.xml": report.format("CartTest$Empty"),
        "backend/it/target/failsafe-reports/TEST-shop.CartIT.xml": report.format("CartIT"),
        "backend/it/target/failsafe-reports/failsafe-summary.xml": "<failsafe-summary/>",
    }
    checked = await run_check(tmp_path, files, "find . -type f | xargs touch", reports=["**/TEST-*.xml"])
    assert {result.id: result.declared_as for result in checked.reading.results} == {
        "backend/app/shop.CartTest$Empty.adds()": ("CartTest", "Empty", "adds"),
        "backend/it/shop.CartIT.adds()": ("CartIT", "adds"),
    }
    assert checked.reading.problems == []
