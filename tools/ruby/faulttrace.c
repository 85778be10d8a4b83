/*
 * `ruby -rfaulttrace` gives Ruby back its object-free, gc-begin, gc-end, line and rescue probes,
 * and turns on its method probes.
 *
 * When the collector frees an object, its class and that class's name may be gone already. So each
 * object's class name is noted as the object is made, and the free hook reads nothing of Ruby's.
 * Neither hook calls Ruby's allocator, which could start a collection inside one.
 */
#include <ruby.h>
#include <ruby/debug.h>
#include <stdio.h>

#define _SDT_HAS_SEMAPHORES 1 /* NOLINT(bugprone-reserved-identifier): sys/sdt.h asks for it */
#include <sys/sdt.h>

/* The kernel raises a probe's semaphore while it is armed. */
#define SEMAPHORE(name)                    \
	__attribute__((section(".probes"), \
		       visibility("hidden"))) volatile unsigned short ruby_##name##_semaphore

SEMAPHORE(object__free);
SEMAPHORE(gc__begin);
SEMAPHORE(gc__end);
SEMAPHORE(line);
SEMAPHORE(rescue);

#define FIRST_CAPACITY 4096

/* Open addressing, with 0 for no key. If memory runs out, an object just goes unreported. */
struct table {
	struct slot {
		uintptr_t key;
		const char *name;
	} * slots;
	size_t capacity, count;
};

/* Ruby's hooks have no other place for state, and run under its lock. */
static struct table objects, names;
static VALUE object_hook, line_hook, match_hook;
static bool is_collecting;

void Init_faulttrace(void);

static size_t home_of(const struct table *table, uintptr_t key)
{
	return (key * 0x9e3779b97f4a7c15ULL >> 32) & (table->capacity - 1);
}

static struct slot *find(const struct table *table, uintptr_t key)
{
	size_t at = home_of(table, key);

	while (table->slots[at].key && table->slots[at].key != key)
		at = (at + 1) & (table->capacity - 1);
	return &table->slots[at];
}

static uintptr_t same_key(uintptr_t key)
{
	return key;
}

static bool rebuild(struct table *table, size_t capacity, uintptr_t (*new_key)(uintptr_t))
{
	struct table larger = { calloc(capacity, sizeof(struct slot)), capacity, table->count };

	if (!larger.slots)
		return false;
	for (const struct slot *slot = table->slots; slot && slot < table->slots + table->capacity;
	     slot++)
		if (slot->key)
			*find(&larger, new_key(slot->key)) =
				(struct slot){ new_key(slot->key), slot->name };
	free(table->slots);
	*table = larger;
	return true;
}

static void put(struct table *table, uintptr_t key, const char *name)
{
	struct slot *slot;

	if (4 * table->count >= 3 * table->capacity &&
	    !rebuild(table, 2 * table->capacity, same_key))
		return;
	slot = find(table, key);
	table->count += !slot->key;
	*slot = (struct slot){ key, name };
}

/* Later entries that were displaced past the slot move back, so that a search still finds them. */
static void take_out(struct table *table, struct slot *slot)
{
	size_t mask = table->capacity - 1, hole = slot - table->slots;

	for (size_t at = (hole + 1) & mask; table->slots[at].key; at = (at + 1) & mask) {
		if (((at - home_of(table, table->slots[at].key)) & mask) >= ((at - hole) & mask)) {
			table->slots[hole] = table->slots[at];
			hole = at;
		}
	}
	table->slots[hole] = (struct slot){};
	table->count--;
}

/* Names are told apart by a 64-bit hash alone, and are never freed. */
static const char *intern(const char *text, size_t length)
{
	uintptr_t key = rb_memhash(text, (long)length) | 1;
	const char *name = find(&names, key)->name;

	if (!name && (name = strndup(text, length)))
		put(&names, key, name);
	return name;
}

/* As object-create gives it. */
static const char *class_name(VALUE class)
{
	VALUE path = rb_class_path_cached(class);
	char unnamed[32];

	if (RB_TYPE_P(path, T_STRING))
		return intern(RSTRING_PTR(path), RSTRING_LEN(path));
	return intern(unnamed, snprintf(unnamed, sizeof(unnamed), "#<Class:0x%016lx>", class));
}

static void note(VALUE object)
{
	enum ruby_value_type type = RB_BUILTIN_TYPE(object);
	VALUE class = RBASIC_CLASS(object);

	/* The interpreter's own objects have no class, or something else in its place. */
	if (type == T_IMEMO || type == T_NODE || type == T_ICLASS || !class ||
	    !RB_TYPE_P(class, T_CLASS))
		return;
	class = rb_class_real(class);
	if (class)
		put(&objects, object, class_name(class));
}

static void on_object(VALUE hook, void *unused)
{
	rb_trace_arg_t *event = rb_tracearg_from_tracepoint(hook);
	VALUE object = rb_tracearg_object(event);
	struct slot *slot;

	if (rb_tracearg_event_flag(event) == RUBY_INTERNAL_EVENT_NEWOBJ) {
		note(object);
		return;
	}
	slot = find(&objects, object);
	if (slot->name)
		STAP_PROBE1(ruby, object__free, slot->name);
	if (slot->key)
		take_out(&objects, slot);
}

/* A collection can go on in steps. Only its first pause is reported. */
static void on_collection(VALUE hook, void *unused)
{
	if (rb_tracearg_event_flag(rb_tracearg_from_tracepoint(hook)) ==
	    RUBY_INTERNAL_EVENT_GC_START) {
		is_collecting = true;
		STAP_PROBE(ruby, gc__begin);
	} else if (is_collecting) {
		is_collecting = false;
		STAP_PROBE(ruby, gc__end);
	}
}

static void set_enabled(VALUE hook, bool enabled)
{
	if (enabled != RTEST(rb_tracepoint_enabled_p(hook)))
		(enabled ? rb_tracepoint_enable : rb_tracepoint_disable)(hook);
}

/* A hook on lines slows all code, so it is on only while its probe is armed. */
static void on_call(VALUE hook, void *unused)
{
	if (ruby_line_semaphore)
		set_enabled(line_hook, true);
}

static void on_line(VALUE hook, void *unused)
{
	if (ruby_line_semaphore)
		STAP_PROBE2(ruby, line, rb_sourcefile(), rb_sourceline());
	else
		set_enabled(line_hook, false);
}

/* Ruby 3.1 has no event for a rescue, but a clause is chosen by a call of === that returns true. */
static void on_raise(VALUE hook, void *unused)
{
	set_enabled(match_hook, ruby_rescue_semaphore);
}

static bool is_in_rescue_clause(void)
{
	VALUE places =
		rb_funcall(rb_mKernel, rb_intern("caller_locations"), 2, INT2FIX(0), INT2FIX(2));

	for (long i = 0; RB_TYPE_P(places, T_ARRAY) && i < RARRAY_LEN(places); i++) {
		VALUE label = rb_funcall(RARRAY_AREF(places, i), rb_intern("label"), 0);

		if (RB_TYPE_P(label, T_STRING) &&
		    !strncmp(StringValueCStr(label), "rescue in ", strlen("rescue in ")))
			return true;
	}
	return false;
}

static void on_match(VALUE hook, void *unused)
{
	rb_trace_arg_t *event = rb_tracearg_from_tracepoint(hook);

	if (rb_tracearg_method_id(event) != ID2SYM(rb_intern("===")) ||
	    !RTEST(rb_tracearg_return_value(event)) || !is_in_rescue_clause())
		return;
	set_enabled(match_hook, false);
	STAP_PROBE2(ruby, rescue, rb_sourcefile(), rb_sourceline());
}

static VALUE add_hook(rb_event_flag_t events, void (*function)(VALUE, void *), bool enabled)
{
	VALUE hook = rb_tracepoint_new(0, events, function, NULL);

	rb_gc_register_mark_object(hook);
	set_enabled(hook, enabled);
	return hook;
}

static void follow_compaction(void *unused)
{
	if (!rebuild(&objects, objects.capacity, rb_gc_location)) {
		memset(objects.slots, 0, objects.capacity * sizeof(*objects.slots));
		objects.count = 0;
	}
}

static VALUE note_existing(RB_BLOCK_CALL_FUNC_ARGLIST(object, unused))
{
	note(object);
	return Qnil;
}

/* Ruby 3.1 crashes if it starts a Ractor while it has a hook on new objects. */
static VALUE stop_before_ractor(int count, VALUE *arguments, VALUE self)
{
	if (RTEST(rb_tracepoint_enabled_p(object_hook))) {
		rb_tracepoint_disable(object_hook);
		memset(objects.slots, 0, objects.capacity * sizeof(*objects.slots));
		objects.count = 0;
		rb_warn("faulttrace: object-free ends here, since it does not work with Ractors");
	}
	return rb_call_super_kw(count, arguments, RB_PASS_CALLED_KEYWORDS);
}

void Init_faulttrace(void)
{
	static const rb_data_type_t mover = { "faulttrace", { .dcompact = follow_compaction } };
	VALUE guard = rb_module_new();

	if (!rebuild(&objects, FIRST_CAPACITY, same_key) ||
	    !rebuild(&names, FIRST_CAPACITY, same_key))
		rb_memerror();
	rb_gc_register_mark_object(TypedData_Wrap_Struct(0, &mover, &objects));
	object_hook =
		add_hook(RUBY_INTERNAL_EVENT_NEWOBJ | RUBY_INTERNAL_EVENT_FREEOBJ, on_object, true);
	add_hook(RUBY_INTERNAL_EVENT_GC_START | RUBY_INTERNAL_EVENT_GC_EXIT, on_collection, true);
	line_hook = add_hook(RUBY_EVENT_LINE, on_line, ruby_line_semaphore);
	match_hook = add_hook(RUBY_EVENT_C_RETURN, on_match, false);
	add_hook(RUBY_EVENT_RAISE, on_raise, true);
	/* Ruby passes its method probes only while something follows calls and returns. */
	add_hook(RUBY_EVENT_CALL | RUBY_EVENT_RETURN, on_call, true);
	rb_block_call(rb_path2class("ObjectSpace"), rb_intern("each_object"), 0, NULL,
		      note_existing, Qnil);
	rb_define_method(guard, "new", stop_before_ractor, -1);
	rb_prepend_module(rb_singleton_class(rb_path2class("Ractor")), guard);
}
