/* A program that has an interpreter inside, and calls it from a function of its own. */
#include <stdlib.h>

int Py_BytesMain(int argc, char **argv);

static __attribute__((noinline)) int host_calls_python(int argc, char **argv)
{
	exit(Py_BytesMain(argc, argv));
}

int main(int argc, char **argv)
{
	return host_calls_python(argc, argv);
}
