# Threads with and without the GVL, fibers, a Ractor and forked workers, each in its own methods.
require "zlib"
require_relative "burn"

def first_thread = burn(SECONDS)
def second_thread = burn(SECONDS)

def compressing_thread
  data = Random.new(1).bytes(1 << 20)
  repeat { Zlib::Deflate.deflate(data) } # deflate
end

def first_fiber = loop { Fiber.yield(spin) }
def second_fiber = loop { Fiber.yield(spin) }
def in_ractor(seconds) = burn(seconds)
def first_worker = burn(SECONDS)
def second_worker = burn(SECONDS)

case ARGV.fetch(1)
when "threads"
  %i[first_thread second_thread compressing_thread].map { |name| Thread.new { send(name) } }.each(&:join)
when "fibers"
  fibers = [Fiber.new { first_fiber }, Fiber.new { second_fiber }]
  repeat(2 * SECONDS) { fibers.each(&:resume) }
when "ractor"
  Warning[:experimental] = false
  ractor = Ractor.new(SECONDS) { |seconds| in_ractor(seconds) }
  first_thread
  ractor.respond_to?(:value) ? ractor.value : ractor.take
when "workers"
  burn(SECONDS)
  fork { first_worker }
  fork { second_worker }
  Process.waitall
end
