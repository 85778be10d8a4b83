/* A stripped Go program says where its runtime's members are only in the code that uses them. */
#include "arch/x86_64/x86_64.h"
#include "base/cursor.h"
#include "runtime/go/go.h"

#define MAX_CODE_SIZE 256

struct code {
	uint64_t address;
	size_t size;
	uint8_t bytes[MAX_CODE_SIZE];
};

static bool read_code(const struct go *go, enum go_landmark landmark, struct code *code)
{
	code->address = go->landmarks[landmark].entry;
	code->size = MIN(go->landmarks[landmark].size, sizeof(code->bytes));
	return exports_read(&go->table->file, code->address, code->bytes, code->size);
}

/* Reads the signed operand after the first such bytes. Returns the address after it, or 0. */
static uint64_t find_operand(const struct code *code, const char *start, size_t size,
			     int64_t *operand)
{
	const uint8_t *found = memmem(code->bytes, code->size, start, strlen(start));
	struct cursor in;
	uint64_t value;

	if (!found)
		return 0;
	in = cursor_over(found, code->bytes + code->size - found);
	cursor_take(&in, strlen(start));
	value = cursor_uint(&in, size);
	*operand = size == 1 ? (int8_t)value : (int32_t)value;
	return in.failed ? 0 : code->address + (in.at - code->bytes);
}

static bool find_g(const struct code *code, struct go_offsets *at)
{
	uint64_t next;
	int64_t distance;

	if (find_operand(code, "\x64\x48\x8b\x04\x25", 4, &at->tls_g) || /* mov rax, fs:[N] */
	    find_operand(code, "\x48\xc7\xc1", 4, &at->tls_g))		 /* mov rcx, N */
		return true;
	next = find_operand(code, "\x48\x8b\x0d", 4, &distance); /* mov rcx, [rip + N] */
	at->tls_slot = next ? next + distance : 0;
	return next;
}

static bool read_go_offsets(struct go *go)
{
	struct go_offsets *at = &go->at;
	struct code code;

	/* systemstack compares its g with two of its m's, and asmcgocall reloads the g it saved. */
	if (!read_code(go, GO_SYSTEMSTACK, &code) || !find_g(&code, at) ||
	    !find_operand(&code, "\x48\x3b\x43", 1, &at->m_signal_g) ||	 /* cmp rax, [rbx + N] */
	    !find_operand(&code, "\x48\x3b\x83", 4, &at->m_current_g) || /* the same */
	    !read_code(go, GO_ASMCGOCALL, &code) ||
	    !find_operand(&code, "\x48\x8b\x7c\x24", 1, &at->cgo_g)) /* mov rdi, [rsp + N] */
		return false;
	at->cgo_depth = at->cgo_g - (int64_t)sizeof(uint64_t);
	return true;
}

const struct runtime_arch runtimes_on_x86_64 = {
	.elf_machine = EM_X86_64,
	.first_key_blocks = 0x510,
	.last_key_blocks = 0x510,
	.hotspot = { .bytecode = -64,
		     .fixed_part = -72,
		     .call_wrapper = -48,
		     .bytecode_register = X86_R(13),
		     .epilogue_instructions = 4 },
	.v8 = { .last_exit = -64,
		.bytecode_register = X86_R(12),
		.offset_register = X86_R(9),
		.code_alignment = 64 },
	.go_g = REGISTER_NONE,
	.read_go_offsets = read_go_offsets,
};
