#include "drun/walker.h"

#include <bpf/bpf.h>
#include <bpf/btf.h>
#include <errno.h>

#include "d_walker.skel.h"
#include "kernel/object.h"
#include "kernel/refusal.h"

/* libbpf calls this once it has relocated link_walker(), and appended what that calls. */
static int copy_code(struct bpf_program *program, struct bpf_prog_load_opts *options, long context)
{
	struct d_walker *walker = (struct d_walker *)context;
	const struct bpf_func_info *functions = options->func_info;
	uint32_t start;

	if (options->func_info_cnt < 2)
		return -ENOTSUP;
	start = functions[1].insn_off;
	for (size_t i = start; i < bpf_program__insn_cnt(program); i++)
		vec_push(&walker->code, bpf_program__insns(program)[i]);
	for (uint32_t i = 1; i < options->func_info_cnt; i++)
		vec_push(&walker->functions, { .insn_off = functions[i].insn_off - start,
					       .type_id = functions[i].type_id });
	return 0;
}

int d_walker_init(struct d_walker *walker, struct tracer *tracer, struct btf *btf,
		  struct error *error)
{
	LIBBPF_OPTS(libbpf_prog_handler_opts, options, .cookie = (long)walker,
		    .prog_prepare_load_fn = copy_code);
	int handler =
		libbpf_register_prog_handler("d_walker", BPF_PROG_TYPE_RAW_TRACEPOINT, 0, &options);
	AUTO_OBJECT_LOADER loader;
	int result, first_type;

	walker->bpf = d_walker_bpf__open_opts(object_loader_init(&loader));
	result = walker->bpf ? object_load_beside(&loader, walker->bpf->skeleton, "searched_images",
						  tracer, error)
			     : refusal_explain(error, errno, "open the BPF programs");
	libbpf_unregister_prog_handler(handler);
	if (result)
		return result;
	first_type = btf__add_btf(btf, bpf_object__btf(walker->bpf->obj));
	if (first_type < 0)
		return error_set_errno(error, -first_type, "cannot add the types of jstack()");
	vec_for_each(function, &walker->functions)
		function->type_id += first_type - 1;
	return 0;
}

void d_walker_deinit(struct d_walker *walker)
{
	d_walker_bpf__destroy(walker->bpf);
	vec_free(&walker->code);
	vec_free(&walker->functions);
}

void d_walker_link(const struct d_walker *walker, d_code_vec *code, d_function_info_vec *functions)
{
	size_t start = code->count;
	bool called = false;

	for (size_t i = 0; i < start; i++) {
		struct bpf_insn *call = &code->items[i];

		if (call->code == (BPF_JMP | BPF_CALL) && call->imm == D_CALL_OF_WALKER) {
			call->imm = (int32_t)(start - i - 1);
			called = true;
		}
	}
	if (!called)
		return;
	vec_for_each(instruction, &walker->code)
		vec_push(code, *instruction);
	vec_for_each(function, &walker->functions)
		vec_push(functions,
			 { .insn_off = start + function->insn_off, .type_id = function->type_id });
}
