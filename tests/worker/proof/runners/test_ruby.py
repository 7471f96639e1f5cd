"""What RSpec and Minitest report."""

from tests.worker.proof.runners.rig import run_check

SPEC = """
RSpec.describe "cart" do
  it("fails") { expect("one").to eq("two") }
  it("lacks a name") { Gone }
  it("raises") { raise "bad \\xff \\"bytes\\"" }
  xit("is skipped") {}
  it("starts a runner") { expect(system("rspec inner.rb")).to be(false) }
  context "total" do
    it("adds") {}
    it("adds") { raise "again" }
  end
end
"""
TEST = """
require "minitest/autorun"
class CartTest < Minitest::Test
  def test_fails = assert_equal("one", "two")
  def test_lacks_a_name = 1.gone
  def test_is_skipped = skip
  def test_passes = pass
end
describe("total") { it("adds") { pass } }
"""


def causes(checked):
    return {
        result.id.removeprefix("spec/a_spec.rb > "): result.cause or result.outcome for result in checked.by_id.values()
    }


async def test_rspec_reports_every_example_in_any_order_and_despite_fail_fast(tmp_path):
    files = {"spec/a_spec.rb": SPEC, "inner.rb": "RSpec.describe('inner') { it('fails') { raise } }"}
    checked = await run_check(tmp_path, files, "rspec --fail-fast --order random:3")
    assert causes(checked) == {
        "cart > fails": "assertion",
        "cart > lacks a name": "missing-name",
        "cart > raises": "error",
        "cart > is skipped": "skipped",
        "cart > starts a runner": "passed",
        "cart > total > adds": "passed",
        "cart > total > adds #2": "error",
    }
    fails = checked.by_id["spec/a_spec.rb > cart > fails"]
    assert fails.suite == "spec/a_spec.rb"
    assert fails.declared_as == ("cart", "fails")
    assert "two" in fails.output
    assert not checked.reading.is_cut_short


async def test_a_spec_that_does_not_load_keeps_the_others_from_running(tmp_path):
    checked = await run_check(tmp_path, {"spec/a_spec.rb": "require 'gone'", "spec/b_spec.rb": SPEC}, "rspec")
    assert causes(checked) == {"spec/a_spec.rb": "missing-name"}
    assert checked.reading.results[0].is_load_failure
    assert checked.reading.is_cut_short


async def test_minitest_reports_every_test_when_rake_starts_it(tmp_path):
    files = {"test/test_a.rb": TEST, "Rakefile": "require 'rake/testtask'\nRake::TestTask.new"}
    checked = await run_check(tmp_path, files, "rake test")
    assert causes(checked) == {
        "CartTest#test_fails": "assertion",
        "CartTest#test_lacks_a_name": "missing-name",
        "CartTest#test_is_skipped": "skipped",
        "CartTest#test_passes": "passed",
        "total#adds": "passed",
    }
    assert checked.by_id["CartTest#test_fails"].suite == "test/test_a.rb"
    assert not checked.reading.is_cut_short


async def test_a_minitest_run_that_is_ended_early_is_cut_short(tmp_path):
    checked = await run_check(tmp_path, {"a.rb": TEST.replace("= skip", "= raise(Interrupt)")}, "ruby a.rb")
    assert checked.reading.is_cut_short
