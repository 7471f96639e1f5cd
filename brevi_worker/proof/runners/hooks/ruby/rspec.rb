require_relative "report"

module Brevi
  # Added to the reporter that RSpec tells of every example, whichever formatters are in use.
  module RSpecReporter
    def start(*)
      # In the order of the files, so that a random order of running gives the same ids.
      examples = ::RSpec.world.example_groups.flat_map(&:descendants).flat_map(&:examples)
      @brevi_tests = examples.map { |example| [example, brevi_test(example)] }.to_h if brevi_report
      super
    end

    def example_passed(example)
      brevi_report&.add(brevi_test(example), "passed")
      super
    end

    def example_pending(example)
      brevi_report&.add(brevi_test(example), "skipped")
      super
    end

    def example_failed(example)
      error = example.exception
      is_assertion = error.class.name.to_s.start_with?("RSpec::Expectations::", "RSpec::Mocks::")
      brevi_report&.add_failure(brevi_test(example), error, is_assertion: is_assertion)
      super
    end

    # For a file that does not load, or a hook that belongs to no example.
    def notify_non_example_exception(error, context)
      file = context[/while loading (\S+)\.(?:\s|\z)/, 1]
      suite = file ? Report.from_top(file) : ""
      brevi_report&.add_failure([file ? suite : context, suite, []], error, is_load_failure: !file.nil?)
      super
    end

    def fail_fast_limit_met?
      brevi_report ? false : super
    end

    def finish
      @brevi_report&.close(tried_every_test: $!.nil? && !::RSpec.world.wants_to_quit)
      @brevi_report = nil
      super
    end

    private

    def brevi_report
      @brevi_report = Report.claim("rspec") unless defined?(@brevi_report)
      @brevi_report
    end

    # An example without a title is given one from its last expectation, which may hold an object's address.
    def brevi_test(example)
      return @brevi_tests[example] if @brevi_tests&.key?(example)

      suite = Report.from_top(example.metadata[:rerun_file_path])
      titles = [*example.example_group.parent_groups.reverse.map(&:description), example.metadata[:description]]
      [brevi_report.unique([suite, *titles].join(" > ")), suite, titles]
    end
  end
end

RSpec::Core::Reporter.prepend(Brevi::RSpecReporter)
