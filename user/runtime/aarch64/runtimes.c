/* A stripped Go program says where its runtime's members are only in the code that uses them. */
#include "arch/aarch64/aarch64.h"
#include "runtime/go/go.h"

#define MAX_INSTRUCTIONS 96
#define GO_G A64_X(28)
#define GO_TEMPORARY A64_X(27)
#define MOVK_TO_TEMPORARY 0xf280001b /* with no shift, and without its constant */
#define MOVK_CONSTANT 0x001fffe0

struct code {
	size_t count;
	uint32_t words[MAX_INSTRUCTIONS];
	struct instruction items[MAX_INSTRUCTIONS];
};

static bool read_code(const struct go *go, enum go_landmark landmark, struct code *code)
{
	uint64_t entry = go->landmarks[landmark].entry;

	code->count = MIN(go->landmarks[landmark].size / A64_INSTRUCTION_SIZE, MAX_INSTRUCTIONS);
	if (!exports_read(&go->table->file, entry, code->words, code->count * sizeof(*code->words)))
		return false;
	for (size_t i = 0; i < code->count; i++)
		a64_decode((const uint8_t *)&code->words[i], A64_INSTRUCTION_SIZE,
			   entry + i * A64_INSTRUCTION_SIZE, &code->items[i]);
	return true;
}

/* The offset of the first load or store of a register that goes through `base`. */
static bool find_access(const struct code *code, enum reg reg, enum reg base, bool writes,
			int64_t *offset)
{
	for (const struct instruction *it = code->items; it < code->items + code->count; it++) {
		if (it->access_count && it->accesses->base == base &&
		    it->accesses->writes == writes &&
		    (writes ? it->source : it->destination) == reg) {
			*offset = it->accesses->displacement;
			return true;
		}
	}
	return false;
}

/*
 * After reading the thread pointer, it builds the offset of g: as a constant in one or two parts,
 * or in a library by loading it from a page.
 */
static bool find_g(const struct code *code, struct go_offsets *at)
{
	for (size_t i = 0; i + 2 < code->count; i++) {
		const struct instruction *first = &code->items[i + 1], *second = first + 1;
		uint32_t word = code->words[i + 2];

		if (code->items[i].source != REGISTER_TLS || first->kind != INSTRUCTION_COPY ||
		    first->destination != GO_TEMPORARY)
			continue;
		if (second->kind == INSTRUCTION_LOAD && second->accesses->base == GO_TEMPORARY)
			at->tls_slot = (uint64_t)first->addend + second->accesses->displacement;
		else if ((word & ~MOVK_CONSTANT) == MOVK_TO_TEMPORARY)
			at->tls_g = first->addend | (word & MOVK_CONSTANT) >> 5;
		else
			at->tls_g = first->addend;
		return true;
	}
	return false;
}

static bool read_go_offsets(struct go *go)
{
	struct go_offsets *at = &go->at;
	struct code code;

	/* systemstack compares its g with those of its m, and asmcgocall reloads what it saved. */
	return read_code(go, GO_SYSTEMSTACK, &code) &&
	       find_access(&code, A64_X(5), A64_X(4), false, &at->m_signal_g) &&
	       find_access(&code, A64_X(6), A64_X(4), false, &at->m_current_g) &&
	       read_code(go, GO_ASMCGOCALL, &code) &&
	       find_access(&code, GO_G, REGISTER_SP, false, &at->cgo_g) &&
	       find_access(&code, A64_X(6), REGISTER_SP, false, &at->cgo_depth) &&
	       read_code(go, GO_MORESTACK, &code) &&
	       find_access(&code, A64_X(3), GO_G, true, &at->g_saved_link) &&
	       read_code(go, GO_SAVE_G, &code) && find_g(&code, at);
}

const struct runtime_arch runtimes_on_aarch64 = {
	.elf_machine = EM_AARCH64,
	.tls_follows_pointer = true,
	/* glibc's structure of a thread ends at the thread pointer, and its size varies. */
	.first_key_blocks = -0x700,
	.last_key_blocks = -0x300,
	.hotspot = { .bytecode = -72,
		     .fixed_part = -80,
		     .call_wrapper = -64,
		     .bytecode_register = A64_X(22),
		     .epilogue_instructions = 8 },
	.v8 = { .last_exit = -24,
		.bytecode_register = A64_X(20),
		.offset_register = A64_X(19),
		.code_alignment = 32 },
	.go_g = GO_G,
	.read_go_offsets = read_go_offsets,
};
