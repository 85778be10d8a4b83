/* The native half of Shop.java. */
#include <jni.h>
#include <string.h>

#include "../common.h"

enum {
	FAULT = -1,
	CALL_BACK = -2,
	SMASH = -3,
	DEOPTIMIZE = -4,
	DAMAGE = -5
};

static void call(JNIEnv *java, jclass shop, const char *name)
{
	(*java)->CallStaticVoidMethod(java, shop,
				      (*java)->GetStaticMethodID(java, shop, name, "()V"));
}

static NOINLINE int fault(void)
{
	return *HIDE((volatile int *)0x10);
}

/* Overwrites its own return address. */
static NOINLINE int smash(void)
{
	memset((void **)__builtin_frame_address(0) + 1, 'A', sizeof(void *));
	return fault() + 1;
}

/* A jmethodID points to a pointer to the JVM's Method, whose second word leads to its name. */
static void damage(JNIEnv *java, jclass shop)
{
	void ***id = (void ***)(*java)->GetStaticMethodID(java, shop, "checkOut", "(I)I");

	(*id)[1] = *id;
}

JNIEXPORT jint Java_shop_Shop_submit(JNIEnv *java, jclass shop, jint order)
{
	if (order >= 0)
		return order;
	if (order == CALL_BACK)
		call(java, shop, "calledBack");
	if (order == DEOPTIMIZE)
		call(java, shop, "loadSubclass");
	call(java, shop, "printStacks");
	if (order == DAMAGE)
		damage(java, shop);
	return (order == SMASH ? smash() : fault()) + 1;
}
