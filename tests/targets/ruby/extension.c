/* Methods in C for shop.rb. It declares what it uses of Ruby, so one build serves every release. */
#include <pthread.h>
#include <signal.h>
#include <stdint.h>

typedef uintptr_t VALUE;

void rb_define_global_function(const char *name, VALUE (*function)(VALUE), int arguments);
VALUE rb_yield(VALUE value);
void rb_ext_ractor_safe(_Bool safe);
VALUE rb_eval_string(VALUE text);
VALUE rb_protect(VALUE (*work)(VALUE), VALUE data, int *state);
void *rb_thread_call_without_gvl(void *(*work)(void *), void *data, void *stop, void *stop_data);
void *rb_thread_call_with_gvl(void *(*work)(void *), void *data);

static int *volatile nowhere;

/*
 * Ruby's crash report overruns the signal stack that Ruby allocates for it. What lies below that in
 * the heap differs between runs, and is now and then the thread's own state.
 */
static void make_room_for_report(void)
{
	static char room[1 << 18];

	sigaltstack(&(stack_t){ .ss_sp = room, .ss_size = sizeof(room) }, NULL);
}

static VALUE write_nowhere(VALUE self)
{
	make_room_for_report();
	*nowhere = 1;
	return self;
}

static VALUE call_back(VALUE self)
{
	return rb_yield(self) + *nowhere;
}

/* With a bad pointer, Ruby faults whether or not the caller holds the GVL. */
static void *evaluate(void *text)
{
	make_room_for_report();
	return rb_protect(rb_eval_string, (VALUE)text, NULL) ? NULL : text;
}

static void *evaluate_with_gvl(void *text)
{
	return rb_thread_call_with_gvl(evaluate, text) ? NULL : text;
}

static VALUE without_gvl(VALUE self)
{
	rb_thread_call_without_gvl(evaluate, (void *)8, NULL, NULL);
	return self;
}

static VALUE with_gvl_again(VALUE self)
{
	rb_thread_call_without_gvl(evaluate_with_gvl, (void *)8, NULL, NULL);
	return self;
}

static VALUE on_own_thread(VALUE self)
{
	pthread_t thread;

	pthread_create(&thread, NULL, evaluate, "1");
	pthread_join(thread, NULL);
	return self;
}

void Init_extension(void)
{
	rb_ext_ractor_safe(1);
	rb_define_global_function("poke", write_nowhere, 0);
	rb_define_global_function("with_block", call_back, 0);
	rb_define_global_function("without_gvl", without_gvl, 0);
	rb_define_global_function("with_gvl_again", with_gvl_again, 0);
	rb_define_global_function("on_own_thread", on_own_thread, 0);
}
