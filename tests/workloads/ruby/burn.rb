# Uses CPU time in Ruby code alone. Tests find a line by the word in the comment at its end.
def cpu_seconds = Process.clock_gettime(Process::CLOCK_THREAD_CPUTIME_ID)

def spin
  i = 0; i += 1 while i < 200_000 # spin
end

def burn(seconds)
  goal = cpu_seconds + seconds
  spin while cpu_seconds < goal # burn
end

SECONDS = Float(ARGV.fetch(0, 0.3))

# Called until a JIT has compiled all of it.
def repeat(seconds = SECONDS)
  goal = cpu_seconds + seconds
  yield while cpu_seconds < goal # repeat
end

# What runs before the profiler has found the interpreter has another process name.
if (signal = ENV["START_FILE"])
  spin until File.exist?(signal)
  File.write("/proc/self/comm", "measured")
end
