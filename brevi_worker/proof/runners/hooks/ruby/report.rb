module Brevi
  # Writes one run's results in the format that `hook_reports.py` reads. A report that cannot be written is let go.
  class Report
    TOP = "/workspace/".freeze
    MAX_TEXT_CHARS = 8000

    # A file's path from the top of the repository, or its absolute path if it lies elsewhere.
    def self.from_top(file)
      File.expand_path(file).delete_prefix(TOP)
    end

    # Only the outermost run gets a report. A runner that its tests start, in any process, is a part of those tests.
    def self.claim(runner)
      return if ENV["BREVI_INSIDE_RUNNER"]

      ENV["BREVI_INSIDE_RUNNER"] = "1"
      new(File.open("#{ENV["BREVI_REPORT_FOLDER"]}/#{runner}-#{Random.new.bytes(6).unpack1("H*")}.results", "wx"))
    rescue SystemCallError
      nil
    end

    def initialize(file)
      @file = file
      @file.sync = true # so that each line survives the process
      @counts = Hash.new(0)
    end

    # A test's id: its name, with ` #2` after a name that comes again.
    def unique(name)
      count = @counts[name] += 1
      count == 1 ? name : "#{name} ##{count}"
    end

    # `test` holds the id, the file, and the titles that lead to the test in it.
    def add(test, outcome, *details)
      id, suite, declared_as = test
      write(["test", id, outcome, suite, declared_as, *details])
    end

    def add_failure(test, error, is_assertion: false, is_load_failure: false)
      message = "#{error.class}: #{text(error.message)}"
      output = [message, *Array(error.backtrace).first(20).map { |line| text(line) }].join("\n")
      add(test, "failed", is_assertion, message[0, MAX_TEXT_CHARS], output[0, MAX_TEXT_CHARS], is_load_failure)
    end

    def close(tried_every_test:)
      write(["end"]) if tried_every_test
      @file.close
      ENV.delete("BREVI_INSIDE_RUNNER")
    end

    private

    def write(record)
      @file.write("#{json(record)}\n")
    rescue IOError, SystemCallError
      nil
    end

    def json(value)
      case value
      when Array then "[#{value.map { |item| json(item) }.join(",")}]"
      when true, false then value.to_s
      else "\"#{text(value).gsub(/["\\\x00-\x1f]/) { |character| format("\\u%04x", character.ord) }}\""
      end
    end

    def text(value)
      value.to_s.dup.force_encoding("UTF-8").scrub
    end
  end
end
