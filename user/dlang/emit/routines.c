/*
 * Links the functions of bpf/d_routines.bpf.c into a program. Their object is part of our own
 * binary, so it is trusted. The verifier checks a function just once only if BTF calls it global,
 * so that is written here too, with the size that a routine's memory has in this script.
 */
#include <bpf/btf.h>
#include <gelf.h>

#include "base/text.h"
#include "d_routines.skel.h"
#include "dlang/emit/emit.h"
#include "dlang/kernel_types.h"

#define INSTRUCTION sizeof(struct bpf_insn)
#define LOAD_WIDE (BPF_LD | BPF_DW)

struct routine {
	const char *name;
	size_t start, end; /* in the object's instructions */
	bool is_global;
	size_t linked_at; /* in the current program, or 0 */
};

struct d_routines {
	char *object;
	Elf *elf;
	const struct bpf_insn *code;
	Elf_Data *relocations;
	VEC(struct routine) list;
	int global_type, static_type;
};

static const char *const kernel_members[D_CONSTANTS][2] = {
	[D_OFFSET_DENTRY_PARENT] = { "struct dentry", "d_parent" },
	[D_OFFSET_DENTRY_NAME] = { "struct dentry", "d_name" },
	[D_OFFSET_QSTR_NAME] = { "struct qstr", "name" },
	[D_OFFSET_MOUNT_MNT] = { "struct mount", "mnt" },
	[D_OFFSET_MOUNT_PARENT] = { "struct mount", "mnt_parent" },
	[D_OFFSET_MOUNT_POINT] = { "struct mount", "mnt_mountpoint" },
	[D_OFFSET_TASK_PARENT] = { "struct task_struct", "real_parent" },
	[D_OFFSET_TASK_LEADER] = { "struct task_struct", "group_leader" },
	[D_OFFSET_TASK_PID] = { "struct task_struct", "thread_pid" },
	[D_OFFSET_TASK_MM] = { "struct task_struct", "mm" },
	[D_OFFSET_TASK_THREAD] = { "struct task_struct", "thread" },
	[D_OFFSET_THREAD_POINTER] = { "struct thread_struct", FT_THREAD_POINTER },
	[D_OFFSET_MM_START_STACK] = { "struct mm_struct", "start_stack" },
	[D_OFFSET_PID_LEVEL] = { "struct pid", "level" },
	[D_OFFSET_PID_NUMBERS] = { "struct pid", "numbers" },
	[D_OFFSET_CGROUP_NODE] = { "struct cgroup", "kn" },
	[D_OFFSET_CSS_PARENT] = { "struct cgroup_subsys_state", "parent" },
	[D_OFFSET_NODE_ID] = { "struct kernfs_node", "id" },
};

static void read_object(struct d_routines *routines)
{
	size_t size;
	const void *bytes = d_routines_bpf__elf_bytes(&size);

	elf_version(EV_CURRENT);
	routines->object = memcpy(must_calloc(1, size), bytes, size);
	routines->elf = elf_memory(routines->object, size);
	for (Elf_Scn *section = NULL; (section = elf_nextscn(routines->elf, section));) {
		Elf_Data *data = elf_getdata(section, NULL);
		GElf_Shdr header;
		GElf_Sym symbol;

		gelf_getshdr(section, &header);
		if (header.sh_flags & SHF_EXECINSTR)
			routines->code = data->d_buf;
		if (header.sh_type == SHT_REL)
			routines->relocations = data;
		for (int i = 0; header.sh_type == SHT_SYMTAB && gelf_getsym(data, i, &symbol); i++)
			if (GELF_ST_TYPE(symbol.st_info) == STT_FUNC)
				vec_push(
					&routines->list,
					{ elf_strptr(routines->elf, header.sh_link, symbol.st_name),
					  symbol.st_value / INSTRUCTION,
					  (symbol.st_value + symbol.st_size) / INSTRUCTION,
					  GELF_ST_BIND(symbol.st_info) == STB_GLOBAL });
	}
}

static void describe_functions(struct d_emitter *e, struct d_routines *routines)
{
	static const char *const parameters[] = { "a", "b", "c", "d" };
	struct btf *btf = e->script->btf = btf__new_empty();
	int number = btf__add_int(btf, "long", WORD, BTF_INT_SIGNED);
	int work = btf__add_ptr(btf, btf__add_struct(btf, "d_work", e->temporaries - e->work));
	int prototype = btf__add_func_proto(btf, number);

	btf__add_func_param(btf, "work", work);
	array_for_each(parameter, parameters)
		btf__add_func_param(btf, *parameter, number);
	routines->global_type = btf__add_func(btf, "d_routine", BTF_FUNC_GLOBAL, prototype);
	routines->static_type =
		btf__add_func(btf, "d_clauses", BTF_FUNC_STATIC, btf__add_func_proto(btf, number));
}

void d_routines_destroy(struct d_routines *routines)
{
	if (!routines)
		return;
	elf_end(routines->elf);
	free(routines->object);
	vec_free(&routines->list);
	free(routines);
}

uint32_t d_constant(struct d_emitter *e, enum d_constant constant)
{
	const char *const *names = kernel_members[constant];
	const uint32_t sizes[] = { [D_STRING_SIZE] = e->script->options.strsize,
				   [D_BUFFER_SIZE] = e->buffer_size,
				   [D_RECORD_OFFSET] = e->record - e->work,
				   [D_RECORD_SIZE] = e->script->largest_record };
	struct d_type *record;
	struct d_member member;

	if (constant < ARRAY_SIZE(sizes))
		return sizes[constant];
	record = d_kernel_type(&e->script->types, names[0]);
	if (!record || !d_type_member(&e->script->types, record, names[1], &member))
		d_fail(e->compiler, NULL, "TYPE_MEMBER",
		       "this needs %s's member %s, which the kernel's BTF does not have", names[0],
		       names[1]);
	return member.offset;
}

/* name may be NULL, and then it is the one that starts there. */
static struct routine *find(struct d_routines *routines, const char *name, size_t start)
{
	vec_for_each(routine, &routines->list)
		if (name ? streq(routine->name, name) : routine->start == start)
			return routine;
	abort();
}

static bool is_relocated(const struct d_routines *routines, size_t index)
{
	GElf_Rel relocation;

	for (int i = 0; gelf_getrel(routines->relocations, i, &relocation); i++)
		if (relocation.r_offset == index * INSTRUCTION)
			return true;
	return false;
}

static size_t link_routine(struct d_emitter *e, struct d_hook *hook, struct routine *routine);

static void link_instruction(struct d_emitter *e, struct d_hook *hook, size_t at, size_t origin)
{
	struct bpf_insn *code = &hook->code.items[at];
	size_t target;

	if (code->code == (BPF_JMP | BPF_CALL) && !code->src_reg &&
	    code->imm == BPF_FUNC_copy_from_user && !e->may_sleep) {
		code->imm = BPF_FUNC_probe_read_user;
	} else if (code->code == LOAD_WIDE && code[1].imm == D_CONSTANT_MARK >> 32) {
		code->imm = (int32_t)d_constant(e, code->imm);
		code[1].imm = 0;
	} else if (code->code == LOAD_WIDE && is_relocated(e->routines, origin)) {
		/* The only relocations are addresses of a loop's steps, as offsets in the code. */
		code->src_reg = BPF_PSEUDO_FUNC;
		target = link_routine(e, hook, find(e->routines, NULL, code->imm / INSTRUCTION));
		hook->code.items[at].imm = (int32_t)(target - at - 1);
	}
}

static size_t link_routine(struct d_emitter *e, struct d_hook *hook, struct routine *routine)
{
	const struct d_routines *routines = e->routines;

	if (routine->linked_at)
		return routine->linked_at;
	routine->linked_at = hook->code.count;
	vec_push(&hook->functions,
		 { routine->linked_at,
		   routine->is_global ? routines->global_type : routines->static_type });
	for (size_t i = routine->start; i < routine->end; i++)
		vec_push(&hook->code, routines->code[i]);
	for (size_t i = routine->start; i < routine->end; i++)
		link_instruction(e, hook, routine->linked_at + i - routine->start, i);
	return routine->linked_at;
}

void d_link_routines(struct d_emitter *e, struct d_hook *hook, size_t error_start)
{
	if (!e->routines) {
		e->routines = must_calloc(1, sizeof(*e->routines));
		read_object(e->routines);
		describe_functions(e, e->routines);
	}
	vec_for_each(routine, &e->routines->list)
		routine->linked_at = 0;
	vec_push(&hook->functions, { 0, e->routines->static_type });
	if (error_start)
		vec_push(&hook->functions, { error_start, e->routines->static_type });
	vec_for_each(call, &e->calls) {
		size_t target = call->name ? link_routine(e, hook, find(e->routines, call->name, 0))
					   : error_start;

		hook->code.items[call->position].imm = (int32_t)(target - call->position - 1);
	}
}
