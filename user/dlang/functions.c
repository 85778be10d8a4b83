/* D's subroutines. A new one is a line here, and a routine, a definition or a way to emit it. */
#include <limits.h>

#include "base/text.h"
#include "d_text.h"
#include "dlang/check/check.h"
#include "dlang/emit/emit.h"
#include "dlang/kernel_types.h"
#include "dlang/parse/parser.h"

#define USER_REGISTER(slot) "$user_regs()[" slot "]"
#define MAX_KERNEL_FRAMES 127 /* the kernel's perf_event_max_stack, unless that was changed */

static void check_allocation(struct d_compiler *c, struct d_node *call)
{
	const struct d_node *size = call->arguments[call->count - 1];

	if (size->kind == D_NODE_CONSTANT &&
	    (uint64_t)size->value > (uint64_t)c->options->scratchsize)
		d_fail(c, NULL, "ALLOCA_SIZE",
		       "size %llu larger than scratchsize %lld; raise that option",
		       (unsigned long long)size->value, (long long)c->options->scratchsize);
	c->uses_scratch = true;
}

/* A script that was written for open() gives copyinstr() the first argument of openat() too. */
static void check_copyinstr(struct d_compiler *c, struct d_node *call)
{
	struct d_binding address = { NULL, "a", call->arguments[0] };

	if (c->hook && c->hook->path_for)
		call->arguments[0] =
			d_check_with(c, d_parse_expression_text(c, c->hook->path_for), &address);
}

static void check_copyin(struct d_compiler *c, struct d_node *call)
{
	check_copyinstr(c, call);
	check_allocation(c, call);
}

/* Becomes a constant: whether a struct of the kernel's has a member. */
static void check_has(struct d_compiler *c, struct d_node *call)
{
	struct d_type *record = d_kernel_type(c->types, call->arguments[0]->text);

	call->kind = D_NODE_CONSTANT;
	call->value = record && d_type_member(c->types, record, call->arguments[1]->text,
					      &(struct d_member){});
}

static void check_system(struct d_compiler *c, struct d_node *call)
{
	c->script->reads_system = true;
}

static void check_destination(struct d_compiler *c, struct d_node *call)
{
	const struct d_node *to = call->arguments[streq(call->function->name, "bcopy") ? 1 : 2];

	if (to->kind == D_NODE_CAST && to->left->type->kind == D_STRING)
		d_fail(c, &to->position, "PROTO_ARG", "%s( ) must copy to memory from alloca( )",
		       call->function->name);
	c->uses_scratch = true;
}

static void check_last_is_constant(struct d_compiler *c, struct d_node *call)
{
	if (call->arguments[call->count - 1]->kind != D_NODE_CONSTANT)
		d_fail(c, NULL, "PROTO_ARG", "%s( ) argument #%u must be an integer constant",
		       call->function->name, call->count);
}

static void check_destructive(struct d_compiler *c, struct d_node *call)
{
	if (!c->options->destructive)
		d_fail(c, NULL, "DESTRUCTIVE", "destructive actions not allowed: %s( ) needs -w",
		       call->function->name);
	if (c->hook && c->hook->is_off_cpu)
		d_fail(c, NULL, "DESTRUCTIVE",
		       "%s( ) would signal another process: this probe fires before its thread "
		       "runs; use a later one, such as its next system call",
		       call->function->name);
}

static uint32_t frame_count(struct d_compiler *c, const struct d_node *call, int64_t unless_given,
			    const char *tag)
{
	const struct d_node *frames = call->arguments[0];

	if (call->value && (frames->kind != D_NODE_CONSTANT || (int32_t)frames->value <= 0))
		d_fail(c, NULL, tag,
		       "%s( ) argument #1 must be a non-zero positive integer constant",
		       call->function->name);
	return MIN(call->value ? frames->value : unless_given, c->options->maxframes);
}

static struct d_type *stack_type(struct d_compiler *c, enum d_type_kind kind, uint32_t frames,
				 uint32_t size)
{
	const char *name = arena_printf(c->arena, "stack of %u frame%s", frames, plural(frames));

	return d_type_new(c->types, (struct d_type){ kind, name, size, .count = frames });
}

static void note_user_addresses(struct d_compiler *c)
{
	c->script->names_user_addresses = true;
	if (c->hook)
		c->hook->names_user_addresses = true;
}

static void check_stack(struct d_compiler *c, struct d_node *call)
{
	uint32_t frames = frame_count(c, call, c->options->stackframes, "STACK_SIZE");

	/* The tracer's own frames come first, and are left out when it is printed. */
	call->type = stack_type(c, D_STACK, frames, 8 * MIN(frames + 4, MAX_KERNEL_FRAMES));
}

static void check_user_stack(struct d_compiler *c, struct d_node *call)
{
	uint32_t frames = frame_count(c, call, c->options->ustackframes, "USTACK_FRAMES");

	if (call->arguments[1]->kind != D_NODE_CONSTANT || (int32_t)call->arguments[1]->value < 0)
		d_fail(c, NULL, "USTACK_STRSIZE",
		       "%s( ) argument #2 must be a positive integer constant",
		       call->function->name);

	call->type = stack_type(c, D_USER_STACK, frames, 0);
	note_user_addresses(c);
	if (c->clause.enabled && c->hook && c->hook->task && c->hook->context != D_CONTEXT_PACKET)
		c->clause.enabled->uses_kept_stack = true;
	else if (c->clause.enabled)
		c->clause.enabled->copies_stack = true;
}

static void check_script_stack(struct d_compiler *c, struct d_node *call)
{
	check_user_stack(c, call);
	call->type->with_scripts = true;
	if (c->clause.enabled)
		c->script->copies_scripts = c->clause.enabled->copies_scripts = true;
}

static void check_symbol(struct d_compiler *c, struct d_node *call)
{
	const char *name = call->function->name;
	struct d_type type = { D_SYMBOL, "symbol", sizeof(uint64_t),
			       .count = call->function->absent };

	if (*name == 'u') {
		type.kind = D_USER_SYMBOL;
		type.size *= 3;
		call->arguments =
			arena_copy(c->arena,
				   (struct d_node *[]){ call->arguments[0], d_check_text(c, "pid"),
							d_check_text(c, "timestamp") },
				   3 * sizeof(*call->arguments));
		call->count = 3;
		note_user_addresses(c);
	}
	call->type = d_type_new(c->types, type);
}

#define ROUTINE(name) .routine = "d_" #name
#define OF_TASK .reads_task = true
#define SYMBOL(style) \
	"void", "uintptr_t", .emit = d_emit_not_a_value, .absent = style, .check = check_symbol

static const struct d_function functions[] = {
	{ "alloca", "void *", "size_t", .emit = d_emit_alloca, .check = check_allocation },
	{ "bcopy", "void", "void *, void *, size_t", .emit = d_emit_bcopy,
	  .check = check_destination },
	{ "copyin", "void *", "uintptr_t, size_t", .emit = d_emit_copyin, OF_TASK,
	  .check = check_copyin },
	{ "copyinto", "void", "uintptr_t, size_t, void *", .emit = d_emit_copyinto, OF_TASK,
	  .check = check_destination },
	{ "copyinstr", "string", "uintptr_t, size_t?", ROUTINE(copyinstr), .absent = INT_MAX,
	  OF_TASK, .check = check_copyinstr },

	{ "strlen", "size_t", "char *", ROUTINE(strlen) },
	{ "strjoin", "string", "char *, char *", ROUTINE(strjoin) },
	{ "substr", "string", "char *, int, int?", ROUTINE(substr), .absent = INT_MAX },
	{ "index", "int", "char *, char *, int?", ROUTINE(index) },
	{ "rindex", "int", "char *, char *, int?", ROUTINE(rindex), .absent = INT_MAX },
	{ "strstr", "string", "char *, char *", ROUTINE(strstr) },
	{ "strchr", "string", "char *, char", .definition = "$find_character(a, b, 1)" },
	{ "strrchr", "string", "char *, char", .definition = "$find_character(a, b, -1)" },
	{ "strtok", "string", "char *, char *", ROUTINE(strtok) },
	{ "toupper", "string", "char *", .definition = "$change_case(a, 'a')" },
	{ "tolower", "string", "char *", .definition = "$change_case(a, 'A')" },
	{ "basename", "string", "char *", ROUTINE(basename) },
	{ "dirname", "string", "char *", ROUTINE(dirname) },
	{ "cleanpath", "string", "char *", ROUTINE(cleanpath) },
	{ "lltostr", "string", "int64_t, int?", ROUTINE(lltostr), .absent = 10 },
	{ "strtoll", "int64_t", "char *, int?", ROUTINE(strtoll), .absent = 10 },
	{ "inet_ntoa", "string", "ipaddr_t *", .definition = "inet_ntop(AF_INET, a)" },
	{ "inet_ntoa6", "string", "struct in6_addr *, int?", ROUTINE(inet_ntoa6),
	  .check = check_last_is_constant },
	{ "inet_ntop", "string", "int, void *", ROUTINE(inet_ntop) },
	{ "link_ntop", "string", "int, void *", ROUTINE(link_ntop) },

	{ "htons", "uint16_t", "uint16_t", .emit = d_emit_byte_swap },
	{ "htonl", "uint32_t", "uint32_t", .emit = d_emit_byte_swap },
	{ "htonll", "uint64_t", "uint64_t", .emit = d_emit_byte_swap },
	{ "ntohs", "uint16_t", "uint16_t", .emit = d_emit_byte_swap },
	{ "ntohl", "uint32_t", "uint32_t", .emit = d_emit_byte_swap },
	{ "ntohll", "uint64_t", "uint64_t", .emit = d_emit_byte_swap },
	{ "rand", "int", "", .definition = "$random() >> 1" },
	{ "getmajor", "dev_t", "dev_t", .definition = "a >> 20" },
	{ "getminor", "dev_t", "dev_t", .definition = "a & 0xfffff" },
	{ "progenyof", "int", "pid_t",
	  .definition = "$descends(curthread, a, $pid_level[curthread])" },
	{ "d_path", "string", "struct path *", .definition = "$path_text[a]" },
	{ "mutex_owner", "struct task_struct *", "struct mutex *",
	  .definition = "a->owner.counter & ~7" },
	{ "mutex_owned", "int", "struct mutex *", .definition = "mutex_owner(a) == curthread" },
	{ "mutex_type_adaptive", "int", "struct mutex *", .definition = "1" },
	{ "mutex_type_spin", "int", "struct mutex *", .definition = "0" },

	{ "speculation", "int", "", .emit = d_emit_speculation },
	{ "raise", "void", "int", .emit = d_emit_raise, OF_TASK, .check = check_destructive },
	{ "stop", "void", "", .definition = "raise(SIGSTOP)", .check = check_destructive },

	/* These can only be recorded or be keys, so they are emitted where they are stored. */
	{ "stack", "void", "uint32_t?", .emit = d_emit_not_a_value, OF_TASK, .check = check_stack },
	{ "ustack", "void", "uint32_t?, uint32_t?", .emit = d_emit_not_a_value, OF_TASK,
	  .check = check_user_stack },
	{ "jstack", "void", "uint32_t?, uint32_t?", .emit = d_emit_not_a_value, OF_TASK,
	  .check = check_script_stack },
	{ "func", SYMBOL(D_AS_FUNCTION) },
	{ "sym", SYMBOL(D_AS_FUNCTION) },
	{ "mod", SYMBOL(D_AS_MODULE) },
	{ "ufunc", SYMBOL(D_AS_FUNCTION) },
	{ "usym", SYMBOL(D_AS_FUNCTION) },
	{ "umod", SYMBOL(D_AS_MODULE) },
	{ "uaddr", SYMBOL(D_AS_ADDRESS) },

	{ "$clock", "uint64_t", "", .helper = BPF_FUNC_ktime_get_ns },
	{ "$random", "uint32_t", "", .helper = BPF_FUNC_get_prandom_u32 },
	{ "$cpu", "int", "", .helper = BPF_FUNC_get_smp_processor_id },
	{ "$task", "struct task_struct *", "", .helper = BPF_FUNC_get_current_task, OF_TASK },
	{ "$task_address", "uint64_t", "", .helper = BPF_FUNC_get_current_task },
	{ "$pid_tid", "uint64_t", "", .helper = BPF_FUNC_get_current_pid_tgid, OF_TASK },
	{ "$tid", "uint32_t", "", .helper = BPF_FUNC_get_current_pid_tgid },
	{ "$gid_uid", "uint64_t", "", .helper = BPF_FUNC_get_current_uid_gid, OF_TASK },
	{ "$comm", "string", "", .emit = d_emit_comm, OF_TASK },
	{ "$user_regs", "uint64_t *", "", .emit = d_emit_user_regs, OF_TASK },
	{ "$stack_depth", "int", "int", .emit = d_emit_stack_depth, OF_TASK },
	{ "$caller", "uint64_t", "int", .emit = d_emit_caller, OF_TASK },
	{ "$context", "int64_t", "int", .emit = d_emit_context },
	{ "$error_argument", "int64_t", "int", .emit = d_emit_error_argument },
	{ "$probe_id", "uint32_t", "", .emit = d_emit_probe_id },
	{ "$site_flags", "uint64_t", "", .emit = d_emit_site_flags },
	{ "$is_nested", "uint64_t", "", .emit = d_emit_is_nested },
	{ "$context_address", "uint64_t", "", .emit = d_emit_context_address },
	{ "$system", "uint64_t", "int", .emit = d_emit_system, .check = check_system },
	{ "$has", "int", "@, @", .check = check_has },
	{ "$peek", "uint64_t", "uintptr_t", ROUTINE(peek) },
	{ "$last_link", "uint64_t", "uintptr_t, size_t", ROUTINE(last_link) },
	{ "$is_readable", "int", "uintptr_t", ROUTINE(is_readable) },
	{ "$caller_at_entry", "uint64_t", "", .definition = D_CALLER_AT_ENTRY },
	{ "$current_syscall", "int64_t", "", .definition = D_SYSCALL_NUMBER(USER_REGISTER) },
	{ "$first_syscall_argument", "int64_t", "", .definition = USER_REGISTER(D_SYSCALL_ARG0) },
	{ "$site_name", "string", "int", .emit = d_emit_site_name, .check = d_use_site_name },
	{ "$site_argument", "int64_t", "int", .emit = d_emit_site_argument,
	  .check = d_use_site_arguments },
	{ "$cookie", "uint32_t", "", .emit = d_emit_cookie },
	{ "$moment", "uint64_t", "", .emit = d_emit_moment },
	{ "$end_epoch", "uint64_t", "", .emit = d_emit_end_epoch },
	{ "$speculate", "void", "int", .emit = d_emit_speculate },
	{ "$end_speculation", "uint32_t", "int", .emit = d_emit_end_speculation },
	{ "$exit", "int", "int", .emit = d_emit_exit },
	{ "$compare", "int", "char *, char *", ROUTINE(compare) },
	{ "$find_character", "string", "char *, char, int", ROUTINE(find_character) },
	{ "$change_case", "string", "char *, char", ROUTINE(change_case) },
	{ "$quantize", "int64_t", "int64_t", ROUTINE(quantize) },
	{ "$lquantize", "int64_t", "int64_t, int, int, int", ROUTINE(lquantize) },
	{ "$llquantize", "int64_t", "int64_t, int, int, int", ROUTINE(llquantize) },
	{ "$path", "string", "void *, void *", ROUTINE(path) },
	{ "$arguments", "string", "uint64_t, uint64_t", ROUTINE(arguments) },
	{ "$descends", "int", "void *, int, int", ROUTINE(descends) },
	{ "$is_in_cgroup", "int", "void *, uint64_t", ROUTINE(is_in_cgroup) },
};

const struct d_function *d_function_find(const char *name)
{
	array_for_each(function, functions)
		if (*function->name == *name && streq(function->name, name))
			return function;
	return NULL;
}
