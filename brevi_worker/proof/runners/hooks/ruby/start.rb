# Waits for RSpec or Minitest to define its reporter, and only then loads the hook for it.
# Every Ruby process of a check runs this file. No hook loads a gem, since Bundler may want another release of it.

if ENV["BREVI_REPORT_FOLDER"] && !ENV["BREVI_INSIDE_RUNNER"]
  hooks = {"RSpec::Core::Reporter" => "rspec", "Minitest::CompositeReporter" => "minitest"}
  name_of = Module.instance_method(:name) # a class may have a `name` of its own
  watcher = TracePoint.new(:end) do |event|
    hook = hooks.delete(name_of.bind(event.self).call)
    require_relative hook if hook
  end
  watcher.enable
end
