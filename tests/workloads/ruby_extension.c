/* C methods that call each other, and Ruby. It fits every Ruby version. */
#include "burn.h"

typedef unsigned long value;

value rb_define_module(const char *name);
void rb_define_singleton_method(value object, const char *name, value (*function)(value, value),
				int nr_arguments);
value rb_intern(const char *name);
value rb_funcall(value receiver, value method, int nr_arguments, ...);
value rb_yield(value argument);
void Init_extension(void);

static OWN_FRAME value send_on(value receiver, const char *method, int nr_arguments, value argument)
{
	value result = rb_funcall(receiver, rb_intern(method), nr_arguments, argument);
	STAY();
	return result;
}

static OWN_FRAME value native_enter(value self, value chain)
{
	value result = send_on(self, "relay", 1, chain);
	STAY();
	return result;
}

static OWN_FRAME value native_relay(value self, value chain)
{
	value result = send_on(chain, "step_50", 0, 0);
	STAY();
	return result;
}

/* A small integer is kept as twice itself, plus one. */
static OWN_FRAME value native_count(value self, value limit)
{
	for (value number = 1; number < limit; number += 2)
		rb_yield(number);
	return self;
}

void Init_extension(void)
{
	value module = rb_define_module("Native");
	rb_define_singleton_method(module, "enter", native_enter, 1);
	rb_define_singleton_method(module, "relay", native_relay, 1);
	rb_define_singleton_method(module, "count", native_count, 1);
}
