/* Has the symbols of a CPython of some VERSION, and nothing behind them. */
#include "../burn.h"

#ifndef VERSION
#define VERSION 0
#endif

const unsigned long Py_Version = VERSION;
char PyCode_Type[512] = "?";
char _PyRuntime[512] = "?"; // NOLINT(bugprone-reserved-identifier,cert-dcl37-c,cert-dcl51-cpp)

void PyEval_EvalCode(void);

__attribute__((noinline)) void PyEval_EvalCode(void)
{
	burn(0.4);
}

int main(void)
{
	PyEval_EvalCode();
	return 0;
}
