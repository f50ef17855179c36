# Each kind of Ruby frame in turn, above spin.
require_relative "burn"

module Shop
  module Taxed
    def tax = spin # tax
  end

  class Cart
    include Taxed

    def self.build = spin # build

    class << self
      def restore = spin # restore
    end

    def total
      [1].each do # total
        { a: 1 }.each_pair do # outer
          spin # inner
        end
      end
    end

    def with_match
      "cart" =~ /a/ # The match takes the method's place in the frame.
      spin # with_match
    end

    def escaping
      @kept = binding # The frame's variables move to the heap.
      spin # escaping
    end

    def original = spin # original
    alias renamed original

    define_method(:defined) { spin } # defined

    def recover
      raise "no"
    rescue RuntimeError
      spin # recover
    end

    def method_missing(_name) = spin # method_missing
    def evaluate = eval("\n\nspin", binding, "template.erb", 40)
    def 合計 = spin # unicode
    def a_name_that_is_much_too_long_to_be_kept_inside_of_its_string_object = spin # long
    def mapped = (1..1).map { spin } # mapped
  end

  def self.open = spin # open
end

cart = Shop::Cart.new
anonymous = Class.new { def nameless = spin }.new # nameless
single = Object.new
def single.only = spin # only
lambda = -> { spin } # lambda

repeat do
  Shop.open
  Shop::Cart.build
  Shop::Cart.restore
  cart.tax
  cart.total
  cart.with_match
  cart.escaping
  cart.renamed
  cart.defined
  cart.recover
  cart.absent
  cart.evaluate
  cart.合計
  cart.a_name_that_is_much_too_long_to_be_kept_inside_of_its_string_object
  cart.mapped
  anonymous.nameless
  single.only
  lambda.call
end
