/* An addon for Node. Its interface is stable, and Debian's headers for it are in a large package.
 */
#include <stddef.h>
#include <stdint.h>
#include <string.h>

typedef void *value;

int napi_get_cb_info(void *env, void *info, size_t *count, value *arguments, value *self,
		     void **data);
int napi_get_value_int32(void *env, value number, int32_t *result);
int napi_call_function(void *env, value self, value function, size_t count, const value *arguments,
		       value *result);
int napi_create_function(void *env, const char *name, size_t length,
			 value (*function)(void *env, void *info), void *data, value *result);

enum order {
	RETURN,
	FAULT,
	DAMAGE_FUNCTION
};

int *volatile nowhere;

/* With a large frame, and no frame pointer to lead out of it. */
__attribute__((noinline)) static void fault(void)
{
	volatile char buffer[20000];

	buffer[0] = 1;
#ifdef __x86_64__
	__asm__ volatile("xor %%ebp, %%ebp" ::: "rbp");
#endif
	*nowhere = (unsigned char)buffer[0];
}

/* submit(order, callback, victim) calls back, and then does as it is told. */
static value submit(void *env, void *info)
{
	value arguments[3], self, result;
	size_t count = 3;
	int32_t order;

	napi_get_cb_info(env, info, &count, arguments, &self, NULL);
	napi_get_value_int32(env, arguments[0], &order);
	napi_call_function(env, self, arguments[1], 0, NULL, &result);
	/* A handle points to the object's address plus 1. */
	if (order == DAMAGE_FUNCTION)
		memset(*(char **)arguments[2] - 1 + 8, 0x41, 32);
	if (order != RETURN)
		fault();
	return NULL;
}

value napi_register_module_v1(void *env, value exports)
{
	napi_create_function(env, "submit", strlen("submit"), submit, NULL, &exports);
	return exports;
}
