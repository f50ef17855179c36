# Goes in and out of C all the time, so that samples land on every step of the way.
require_relative "burn"
require ARGV.fetch(1)

def leaf(number) = number + 1
def through_c = Native.count(20_000) { |number| leaf(number) }

repeat { through_c }
