/* A Go program's file, named and unwound at each of its functions. It is the process's memory too.
 */
#include "arch/arch.h"
#include "fuzz.h"
#include "runtime/go/go.h"
#include "unwind/unwind.h"

#define MAX_FUNCTIONS 32
#define MAX_FRAMES 16
#define MAX_SEARCHED 4096
#define STACK 0x7000

static void check_address(const struct go *go, const struct address_space *space, uint64_t address)
{
	CLEANUP(stack_deinit) struct stack stack = {};
	struct registers regs = { .known = UINT64_MAX };
	struct backtrace named = {};
	AUTO_ARENA arena = {};

	if (go_describe(&go->interpreter, address, address & 1, (struct frame){}, &arena, &named)) {
		require(named.frames.count);
		vec_for_each(frame, &named.frames) {
			require(frame->inlined == (frame < vec_last(&named.frames)));
			require(frame->file || !frame->line);
		}
	}
	vec_free(&named.frames);
	regs.value[REGISTER_PC] = address;
	regs.value[REGISTER_SP] = regs.value[REGISTER_FP] = regs.value[REGISTER_TLS] =
		STACK + address % 1024 * sizeof(uint64_t);
	if (!space->arch->is_32_bit(&regs))
		unwind_briefly(space, &regs, MAX_FRAMES, 0, &stack);
}

static void check_messages(const struct go *go, const struct address_space *space, uint64_t at)
{
	struct reader reader = reader_of_copy(space->memory, space->layout);
	struct stack_frame frame = { .cfa = UINT64_MAX };
	AUTO_ARENA arena = {};
	const char *text = go_panic_message(go, &reader, 0, at, &arena);

	require(!text || strlen(text) < 2 * (size_t)GO_MAX_MESSAGE);
	reader.failed = false;
	register_set(&frame.regs, REGISTER_SP, at);
	text = go_throw_message(go, &reader, 0, &frame, &arena);
	require(!text || text[0]);
}

static void check_module(struct module *module, const uint8_t *data, size_t size)
{
	const struct go *go = (const struct go *)interpreter_of(module);
	CLEANUP(memory_deinit) struct memory memory = {};
	struct code_range range = { .end = UINT64_MAX, .path = "go", .module = module };
	struct layout layout = { .ranges = { &range, 1 } };
	struct address_space space = { &layout, &memory,
				       arch_by_elf_machine(module_file(module)->header.e_machine) };
	struct go_function function;

	if (!go || go->interpreter.runtime != &go_runtime || !space.arch)
		return;
	memory_add(&memory, STACK, data, size);
	memory_finish(&memory);
	for (uint64_t at = 0; at < MIN(size, MAX_SEARCHED); at += 8 * sizeof(uint64_t))
		check_messages(go, &space, STACK + at);
	for (int i = 0; i < MAX_FUNCTIONS && go_function_by_index(go->table, i, &function); i++)
		for (uint64_t part = 0; part < 3; part++)
			check_address(go, &space, function.entry + function.size * part / 3 + part);
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
	struct elf_file *file = elf_file_from_bytes(data, size);
	struct module *module =
		file ? module_create(file, (struct file_origin){ "", -1 }, NULL) : NULL;
	struct plan plan;

	if (module) {
		interpreter_plan(file->fd, &plan);
		check_module(module, data, size);
	}
	module_destroy(module);
	return 0;
}
