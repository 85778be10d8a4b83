/*
 * A sample can come at any instruction of a compiled method. An emulated arm64 takes interrupts
 * only at branches, so this steps through the prologues and epilogues that HotSpot writes for it.
 */
#include "arch/aarch64/aarch64.h"
#include "runtime/hotspot/jvm.h"
#include "unit.h"

#define CODE 0x400
#define FRAME_COMPLETE_AT 0x200 /* from CODE, which stands for the blob too */
#define CALLER_PC 0x800
#define CODE_END 0x1000
#define CALLER_SP 0x1e00
#define CALLER_FP 0x1f00
#define MEMORY_SIZE 0x2000

struct method {
	uint64_t frame_size;
	uint32_t prologue_size;
	uint32_t words[16];
};

static const struct method small = {
	.frame_size = 0x30,
	.prologue_size = 5 * A64_INSTRUCTION_SIZE,
	.words = {
		0xd503201f, /* nop */
		0xd14053e9, /* sub x9, sp, #0x14, lsl #12 */
		0xf900013f, /* str xzr, [x9] */
		0xd100c3ff, /* sub sp, sp, #0x30 */
		0xa9027bfd, /* stp x29, x30, [sp, #32] */
		0xd280001d, /* mov x29, #0x0 */
		0xd280001e, /* mov x30, #0x0 */
		0x94000000, /* bl */
		0xa9427bfd, /* ldp x29, x30, [sp, #32] */
		0x9100c3ff, /* add sp, sp, #0x30 */
		0xf941a388, /* ldr x8, [x28, #832] */
		0xeb2863ff, /* cmp sp, x8 */
		0x54000048, /* b.hi */
		0xd65f03c0, /* ret */
	},
};

static const struct method large = {
	.frame_size = 0x410,
	.prologue_size = 3 * A64_INSTRUCTION_SIZE,
	.words = {
		0xd503231f, /* paciaz */
		0xa9bf7bfd, /* stp x29, x30, [sp, #-16]! */
		0xd11003ff, /* sub sp, sp, #0x400 */
		0xd280001e, /* mov x30, #0x0 */
		0x94000000, /* bl */
		0x911003ff, /* add sp, sp, #0x400 */
		0xa8c17bfd, /* ldp x29, x30, [sp], #16 */
		0xd503239f, /* autiaz */
		0xd65f03c0, /* ret */
	},
};

static bool read_memory(const void *memory, uint64_t address, void *buffer, size_t size)
{
	if (address > MEMORY_SIZE - size)
		return false;
	memcpy(buffer, (const uint8_t *)memory + address, size);
	return true;
}

/* Runs only what moves the stack pointer, the frame pointer and the link register. */
static void run(const struct instruction *it, struct registers *regs, uint8_t *memory)
{
	uint64_t *value = regs->value, address;

	value[REGISTER_PC] += it->size;
	if (it->kind == INSTRUCTION_CALL)
		value[A64_LINK] = value[REGISTER_PC];
	if (it->kind == INSTRUCTION_COPY)
		value[it->destination] =
			it->addend + (it->source == REGISTER_NONE ? 0 : value[it->source]);
	if (it->second != A64_LINK || !access_address(it->accesses, regs, &address))
		return;
	if (it->accesses->writes) {
		memcpy(memory + address, &value[REGISTER_FP], JAVA_WORD);
		memcpy(memory + address + JAVA_WORD, &value[A64_LINK], JAVA_WORD);
	} else {
		memcpy(&value[REGISTER_FP], memory + address, JAVA_WORD);
		memcpy(&value[A64_LINK], memory + address + JAVA_WORD, JAVA_WORD);
	}
	value[REGISTER_SP] += it->accesses->writeback;
}

static void caller_is_found_from_every_instruction(void **state)
{
	const struct method *method = *state;
	const struct hotspot hotspot = { .fields[BLOB_FRAME_COMPLETE].size = sizeof(uint32_t) };
	const struct java_code code = { .kind = CODE_NMETHOD,
					.blob = CODE,
					.frame_size = method->frame_size };
	uint8_t memory[MEMORY_SIZE] = {};
	struct reader reader = { .read = read_memory, .source = memory, .reads_left = SIZE_MAX };
	struct jvm jvm = { .hotspot = &hotspot,
			   .arch = runtime_arch_of(EM_AARCH64),
			   .reader = &reader,
			   .code_low = CODE,
			   .code_high = CODE_END,
			   .offsets[BLOB_FRAME_COMPLETE] = FRAME_COMPLETE_AT + 1 };
	struct stack_frame frame = { .interrupted = true }, caller;
	struct instruction next;

	memcpy(memory + CODE, method->words, sizeof(method->words));
	memcpy(memory + CODE + FRAME_COMPLETE_AT, &method->prologue_size, sizeof(uint32_t));
	register_set(&frame.regs, REGISTER_PC, CODE);
	register_set(&frame.regs, REGISTER_SP, CALLER_SP);
	register_set(&frame.regs, REGISTER_FP, CALLER_FP);
	register_set(&frame.regs, A64_LINK, CALLER_PC);
	do {
		assert_true(jvm_step(&jvm, &code, &frame, &caller));
		assert_int_equal(frame_pc(&caller), CALLER_PC);
		assert_int_equal(frame_sp(&caller), CALLER_SP);
		assert_int_equal(caller.regs.value[REGISTER_FP], CALLER_FP);
		a64_decode(memory + frame_pc(&frame), A64_INSTRUCTION_SIZE, frame_pc(&frame),
			   &next);
		run(&next, &frame.regs, memory);
	} while (next.kind != INSTRUCTION_RETURN);
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test_prestate(caller_is_found_from_every_instruction, (void *)&small),
		cmocka_unit_test_prestate(caller_is_found_from_every_instruction, (void *)&large),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
