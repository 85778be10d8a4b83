/* The fbt and rawtp providers: the kernel's functions and tracepoints, as its BTF has them. */
#include <bpf/btf.h>
#include <errno.h>

#include "base/text.h"
#include "dlang/kernel_types.h"
#include "drun/probes.h"
#include "drun/providers/syscall_text.h"

#define MAX_FUNCTION_PROBES 2000
#define TRACEPOINT_PREFIX "btf_trace_"
/* The program's own, and the trampoline's. */
#define TRAMPOLINE_FRAMES (2 + D_REPEATED_FRAMES)

static struct d_argument argument(struct d_script *script, struct d_type *type, uint32_t word)
{
	static const char *const integers[] = { [1] = "int8_t", [2] = "int16_t", [4] = "int32_t" };
	bool narrow = type->kind == D_INTEGER && type->size < sizeof(uint64_t);

	return (struct d_argument){ arena_printf(&script->arena, "(%s%s)$context(%u)",
						 narrow && !type->is_signed ? "u" : "",
						 narrow ? integers[type->size] : "int64_t", word),
				    .kernel_type = type };
}

static struct d_hook make_hook(struct d_script *script, uint32_t btf_id, bool is_return)
{
	const struct d_type *function = d_kernel_type_by_id(&script->types, btf_id);
	struct d_hook hook = { D_CONTEXT_TRACEPOINT, .interrupts_off = true,
			       .own_frames = TRAMPOLINE_FRAMES };
	uint32_t word = 0, count = 0;

	for (const struct d_member *p = function->members; p; p = p->next) {
		if (!is_return && count < FT_MAX_ARGS)
			hook.arguments[count++] = argument(script, p->type, word);
		word += d_align(p->type->size, sizeof(uint64_t)) / sizeof(uint64_t);
	}
	if (is_return)
		hook.arguments[0] = (struct d_argument){ "0", "int" };
	if (is_return && function->target->kind != D_VOID)
		hook.arguments[1] = argument(script, function->target, word);
	return hook;
}

static void offer(struct d_probes *probes, struct d_description *description, const char *function,
		  uint32_t btf_id, bool is_return)
{
	struct d_probe probe = { .fields = { "fbt", "vmlinux", function,
					     is_return ? "return" : "entry" } };
	struct d_trigger trigger = { is_return ? D_TRIGGER_FUNCTION_RETURN
					       : D_TRIGGER_FUNCTION_ENTRY,
				     .id = btf_id };
	AUTO_FREE char *name = NULL;

	if (!d_description_matches(description, probe.fields))
		return;
	name = must_printf("fbt::%s:%s", function, probe.fields[D_NAME]);
	trigger.optional = !streq(description->fields[D_FUNCTION_NAME], function);
	probe.trigger = d_probes_trigger(probes, name, trigger,
					 make_hook(probes->script, btf_id, is_return));
	d_probes_enable(probes, description, probe);
}

int d_match_kernel_functions(struct d_probes *probes, struct d_description *description,
			     struct error *error)
{
	const struct btf *btf;

	/* Only by its own name: the kernel's types are slow to read, and it has so many. */
	if (!streq(description->fields[D_PROVIDER], "fbt"))
		return 0;
	btf = d_kernel_btf(&probes->script->types);
	if (!btf)
		return error_set(error, ENOENT, "the fbt provider needs a kernel with BTF");
	probes->script->types.scanned += btf__type_cnt(btf);
	for (uint32_t id = 1; id < btf__type_cnt(btf); id++) {
		const struct btf_type *type = btf__type_by_id(btf, id);
		const char *name = btf__name_by_offset(btf, type->name_off);

		if (!btf_is_func(type) ||
		    !d_field_matches(description->fields[D_FUNCTION_NAME], name))
			continue;
		for (int is_return = 0; is_return < 2; is_return++)
			offer(probes, description, name, id, is_return);
		if (probes->trigger_counts[D_TRIGGER_FUNCTION_ENTRY] +
				    probes->trigger_counts[D_TRIGGER_FUNCTION_RETURN] >
			    MAX_FUNCTION_PROBES &&
		    !probes->script->environment.only_listing)
			return d_script_error(
				probes->script, error, &description->position, "LIMIT",
				"the script has more than %d fbt probes; name fewer functions",
				MAX_FUNCTION_PROBES);
	}
	return 0;
}

/* A tracepoint's type is a pointer to a function, whose first parameter is the kernel's own. */
static void offer_tracepoint(struct d_probes *probes, struct d_description *description,
			     const char *name, const struct d_type *type)
{
	const char *module = description->fields[D_MODULE];
	bool of_library = description->position.source->library;
	struct d_probe probe = {
		.fields = { "rawtp", *module && !strpbrk(module, "*?[") ? module : "vmlinux", "",
			    name }
	};
	struct d_trigger trigger = { D_TRIGGER_TRACEPOINT, name, .order = D_LAST_ORDER + of_library,
				     .optional = !streq(description->fields[D_NAME], name) };
	struct d_hook hook = { D_CONTEXT_TRACEPOINT, .unconfined = of_library,
			       .interrupts_off = true, .own_frames = TRACEPOINT_FRAMES };
	AUTO_FREE char *key = must_printf("rawtp %s %d", name, of_library);
	uint32_t count = 0;

	for (const struct d_member *p = type->target->members->next; p && count < FT_MAX_ARGS;
	     p = p->next, count++)
		hook.arguments[count] = argument(probes->script, p->type, count);
	if (starts_with(name, "contention_") && !of_library)
		hook.guard = "!$may_deadlock[arg0]";
	probe.trigger = d_probes_trigger(probes, key, trigger, hook);
	d_probes_enable(probes, description, probe);
}

/* BTF does not say which subsystem a tracepoint is of, so any module will do. */
int d_match_raw_tracepoints(struct d_probes *probes, struct d_description *description,
			    struct error *error)
{
	struct d_types *types = &probes->script->types;
	const struct btf *btf;

	if (!streq(description->fields[D_PROVIDER], "rawtp") ||
	    !d_field_matches(description->fields[D_FUNCTION_NAME], ""))
		return 0;
	btf = d_kernel_btf(types);
	if (!btf)
		return error_set(error, ENOENT, "the rawtp provider needs a kernel with BTF");
	types->scanned += btf__type_cnt(btf);
	for (uint32_t id = 1; id < btf__type_cnt(btf); id++) {
		const struct btf_type *type = btf__type_by_id(btf, id);
		const char *name =
			btf_is_typedef(type) ? btf__name_by_offset(btf, type->name_off) : NULL;

		if (starts_with(name, TRACEPOINT_PREFIX) &&
		    d_field_matches(description->fields[D_NAME], name + strlen(TRACEPOINT_PREFIX)))
			offer_tracepoint(probes, description, name + strlen(TRACEPOINT_PREFIX),
					 d_kernel_type_by_id(types, id));
	}
	return 0;
}
