/* The native half of shop/Bridge.java. */
#include <jni.h>

static __attribute__((noinline)) jlong work_in_c(jlong x)
{
	for (volatile int i = 0; i < 40000; i++)
		x = (jlong)((unsigned long)x * 31 + 7);
	return x;
}

static __attribute__((noinline)) jlong call_back(JNIEnv *env, jclass class, jlong x)
{
	static jmethodID back;
	if (!back)
		back = (*env)->GetStaticMethodID(env, class, "back", "(J)J");
	return (*env)->CallStaticLongMethod(env, class, back, x) ^ 1;
}

JNIEXPORT jlong Java_shop_Bridge_across(JNIEnv *env, jclass class, jlong x);

JNIEXPORT jlong Java_shop_Bridge_across(JNIEnv *env, jclass class, jlong x)
{
	return call_back(env, class, work_in_c(x)) ^ 1;
}
