/* Methods in C for shop.rb. It declares what it uses of Ruby, so one build serves every release. */
#include <stdint.h>

typedef uintptr_t VALUE;

void rb_define_global_function(const char *name, VALUE (*function)(VALUE), int arguments);
VALUE rb_yield(VALUE value);
void rb_ext_ractor_safe(_Bool safe);

static int *volatile nowhere;

static VALUE write_nowhere(VALUE self)
{
	*nowhere = 1;
	return self;
}

static VALUE call_back(VALUE self)
{
	return rb_yield(self) + *nowhere;
}

void Init_extension(void)
{
	rb_ext_ractor_safe(1);
	rb_define_global_function("poke", write_nowhere, 0);
	rb_define_global_function("with_block", call_back, 0);
}
