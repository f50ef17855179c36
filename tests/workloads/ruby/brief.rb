# Workers that each define a method of their own in the same place, and are gone within 20 ms.
require_relative "burn"

Integer(SECONDS * 100).times do |number|
  name = format("%05d", number)
  Process.wait(fork do
    File.write("/proc/self/comm", "worker_#{name}")
    eval("class Job; def job_#{name} = burn(0.01); end", TOPLEVEL_BINDING, "job.rb")
    Job.new.send("job_#{name}")
    exit!(0)
  end)
end
