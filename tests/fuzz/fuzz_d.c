/*
 * A D script, from its text to instructions, with the real providers. The types of our own BPF
 * object stand in for the kernel's, so that every host compiles an input alike.
 */
#include <bpf/btf.h>

#include "drun/probes.h"
#include "fuzz.h"
#include "kernel/tracer_parts.h"

#define TARGET 4121

static struct fd_path types_path;

static void write_types(void)
{
	size_t object_size;
	const void *object = watch_bpf__elf_bytes(&object_size), *raw;
	AUTO_CLOSE int fd = input_file(object, object_size);
	struct btf *btf = btf__parse_elf(fd_path(fd).text, NULL);
	uint32_t size;

	require(btf);
	raw = btf__raw_data(btf, &size);
	types_path = fd_path(input_file(raw, size));
	btf__free(btf);
}

static uint64_t kernel_symbol(void *context, const char *name)
{
	return *name == 'j' ? 0xffffffff81000000 : 0;
}

/* What the verifier would refuse first: a jump out of the program, and a map that is not there. */
static void check_code(const struct d_script *script, const struct d_hook *hook)
{
	vec_for_each(instruction, &hook->code) {
		size_t next = instruction - hook->code.items + 1;

		if (instruction->code == (BPF_JMP | BPF_CALL))
			require(!instruction->src_reg ||
				next + instruction->imm < hook->code.count);
		else if (BPF_CLASS(instruction->code) == BPF_JMP &&
			 BPF_OP(instruction->code) != BPF_EXIT)
			require(next + instruction->off < hook->code.count);
		else if (instruction->code == (BPF_LD | BPF_DW) &&
			 instruction->src_reg == BPF_PSEUDO_MAP_FD)
			require((size_t)instruction->imm < script->maps.count);
	}
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
	const char *macros[] = { "script.d", "-7", "word", "two words" };
	AUTO_FREE char *text = input_string(data, size);
	struct d_options options = d_default_options();
	CLEANUP(d_script_deinit) struct d_script script;
	CLEANUP(d_probes_deinit) struct d_probes probes;
	struct error error = {};

	if (!types_path.text[0])
		write_types();
	options.argref = true;
	options.json = size & 1;
	d_script_init(&script, &options,
		      &(struct d_environment){ { macros, ARRAY_SIZE(macros) },
					       TARGET,
					       .cgroup = size & 2,
					       .cpus = 2,
					       .btf_path = types_path.text,
					       .context = &probes,
					       .match = d_probes_match,
					       .kernel_symbol = kernel_symbol });
	d_probes_init(&probes, &script);
	if (d_script_compile(&script, &(struct d_source){ "script.d", text, D_NAME }, 1, &error)) {
		require(error.message[0]);
		return 0;
	}
	vec_for_each(hook, &script.hooks)
		check_code(&script, *hook);
	return 0;
}
