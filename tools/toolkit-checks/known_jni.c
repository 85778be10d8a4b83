/* The native method of Known.java. */
#include <jni.h>

JNIEXPORT void JNICALL Java_shop_Known_callBack(JNIEnv *java, jclass class)
{
	jmethodID called = (*java)->GetStaticMethodID(java, class, "called", "()V");

	for (int i = 0; i < 5; i++)
		(*java)->CallStaticVoidMethod(java, class, called);
	for (int i = 0; i < 50; i++)
		(*java)->ExceptionOccurred(java);
}
