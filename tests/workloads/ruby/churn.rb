# Makes code, runs it and frees it, so that the next takes its place; with "compact", moves it too.
# Code number N is in the file made_N.rb, and always runs under the lasting method caller_M, where
# M is N modulo 7.
require_relative "burn"

7.times { |m| eval "def caller_#{m} = yield" }

1.upto(24) do |number|
  # Always of one length, so that each allocation is the size of the one before.
  name = format("%05d", number)
  source = "Class.new { def work_#{name} = spin }.new"
  made = eval(source, TOPLEVEL_BINDING, "made_#{name}.rb")
  block = eval("proc { spin }", TOPLEVEL_BINDING, "made_#{name}.rb")
  3.times do
    send("caller_#{number % 7}") { made.send("work_#{name}") }
    send("caller_#{number % 7}", &block)
  end
  made = block = nil
  ARGV[1] == "compact" ? GC.compact : GC.start
end
