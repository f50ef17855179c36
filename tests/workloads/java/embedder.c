/*
 * embedder LIBRARY CLASSES [VERSION]: runs shop.Chains in a JVM of its own. With VERSION, that JVM
 * claims to be of that release.
 */
#include <dlfcn.h>
#include <jni.h>
#include <stdint.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

static uint64_t table_variable(void *library, const char *name)
{
	return *(const uint64_t *)dlsym(library, name);
}

static void claim_version(void *library, int version)
{
	uint64_t field = table_variable(library, "gHotSpotVMStructEntryFieldNameOffset");
	uint64_t entry = table_variable(library, "gHotSpotVMStructs");
	while (strcmp(*(const char **)(entry + field), "_vm_major_version") != 0)
		entry += table_variable(library, "gHotSpotVMStructEntryArrayStride");
	**(int **)(entry + table_variable(library, "gHotSpotVMStructEntryAddressOffset")) = version;
}

int main(int count, char **arguments)
{
	void *library = count > 2 ? dlopen(arguments[1], RTLD_NOW | RTLD_GLOBAL) : NULL;
	char *class_path;
	if (!library || asprintf(&class_path, "-Djava.class.path=%s", arguments[2]) < 0)
		return 2;
	JavaVMInitArgs options = { JNI_VERSION_10, 1, &(JavaVMOption){ class_path } };
	JavaVM *vm;
	JNIEnv *env;
	__typeof__(JNI_CreateJavaVM) *create = dlsym(library, "JNI_CreateJavaVM");
	if (create(&vm, (void **)&env, &options) != JNI_OK)
		return 1;
	if (count > 3)
		claim_version(library, (int)strtol(arguments[3], NULL, 10));
	jclass chains = (*env)->FindClass(env, "shop/Chains");
	jobject none =
		(*env)->NewObjectArray(env, 0, (*env)->FindClass(env, "java/lang/String"), NULL);
	(*env)->CallStaticVoidMethod(
		env, chains,
		(*env)->GetStaticMethodID(env, chains, "main", "([Ljava/lang/String;)V"), none);
	return (*env)->ExceptionCheck(env);
}
