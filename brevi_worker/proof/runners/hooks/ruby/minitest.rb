require_relative "report"

module Brevi
  # Added to the reporter that hands each of Minitest's results to all the others, whichever process ran the test.
  module MinitestReporter
    def start
      @brevi_report = Report.claim("minitest")
      @brevi_unfinished = 0
      super
    end

    def prerecord(*)
      @brevi_unfinished += 1 if @brevi_report
      super
    end

    def record(result)
      @brevi_unfinished -= 1 if @brevi_report
      MinitestReporter.add(@brevi_report, result) if @brevi_report
      super
    end

    def report
      # After an interrupt, Minitest reports as usual, but the test that it had begun has no result.
      @brevi_report&.close(tried_every_test: @brevi_unfinished <= 0)
      @brevi_report = nil
      super
    end

    def self.add(report, result)
      group = result.respond_to?(:klass) ? result.klass : result.class.name # before 5.11, the result is the test
      file, = result.respond_to?(:source_location) ? result.source_location : result.method(result.name).source_location
      # A spec's method is numbered by its place in the file, which changes when another is added above it.
      title = result.name.to_s.sub(/\Atest_\d{4}_/, "")
      test = [report.unique("#{group}##{title}"), Report.from_top(file.to_s), [group.to_s, title]]
      return report.add(test, "skipped") if result.skipped?
      return report.add(test, "passed") if result.passed?

      is_assertion = !result.failure.is_a?(::Minitest::UnexpectedError)
      report.add_failure(test, is_assertion ? result.failure : result.failure.error, is_assertion: is_assertion)
    end
  end
end

Minitest::CompositeReporter.prepend(Brevi::MinitestReporter)
