/*
 * A thread of any CPU. Its code is decoded and followed to its return, a fault in it is diagnosed,
 * and its memory is read as a lock. The input is a struct situation, then the bytes that are both
 * its code and its stack.
 */
#include "base/text.h"
#include "diagnose/analyse.h"
#include "diagnose/locks.h"
#include "fuzz.h"
#include "unwind/emulate.h"

#define CODE 0x400000
#define STACK 0x7f0000
#define MAPPING_SIZE 4096
#define MAX_SIZE 256
#define PID 100

struct situation {
	uint16_t machine; /* as ELF numbers it */
	uint8_t signal, code, trap, error_code;
	uint8_t pc;	  /* from the start of the code */
	uint8_t function; /* that it waits in */
	uint32_t futex_operation, futex_value;
	uint64_t address;   /* of the fault, and of the lock */
	uint64_t values[4]; /* which the registers have in turn */
} __attribute__((packed));

static const char *const waiting_functions[] = { NULL, "pthread_mutex_lock",
						 "pthread_rwlock_wrlock", "pthread_join",
						 "pthread_cond_wait" };

/* Registers index arrays, and a text goes into reports as it is. */
static void check_instruction(const struct arch *arch, const uint8_t *code, size_t size,
			      const struct instruction *in)
{
	char text[INSTRUCTION_TEXT_SIZE];
	struct instruction call;

	require(in->size && in->size <= MIN(size, MAX_INSTRUCTION_SIZE));
	require(MAX(in->source, MAX(in->destination, in->second)) <= REGISTER_NONE);
	require(in->kind != INSTRUCTION_COPY || in->destination != REGISTER_NONE);
	require(in->access_count <= ARRAY_SIZE(in->accesses));
	for (size_t i = 0; i < in->access_count; i++) {
		const struct memory_access *access = &in->accesses[i];

		require(MAX(access->base, access->index) <= REGISTER_NONE && access->alignment);
		require(!access->writeback || access->base != REGISTER_NONE);
	}
	require(arch->format(code, size, in->address, text));
	require(text[0] && text_is_printable(text, strlen(text)));
	if (arch->call_before(code, in->size, in->address + in->size, &call))
		require(call.kind == INSTRUCTION_CALL &&
			call.address + call.size == in->address + in->size);
}

/* With no module, a diagnosis cannot find the instructions before a fault. Here it is given them.
 */
static void check_code(const struct address_space *space, const struct registers *regs,
		       const uint8_t *bytes, size_t size)
{
	const struct stack_frame frame = { .regs = *regs, .interrupted = true };
	AUTO_FUNCTION_CODE code = {};
	const struct instruction *last;
	struct pointer_trace trace;
	struct instruction next;
	AUTO_ARENA arena = {};

	for (size_t at = 0; space->arch->decode(bytes + at, size - at, CODE + at, &next);
	     at += next.size) {
		check_instruction(space->arch, bytes + at, size - at, &next);
		vec_push(&code.instructions, next);
	}
	last = function_code_at(&code, frame_pc(&frame));
	if (!last || !last->access_count || last->accesses->base == REGISTER_NONE)
		return;
	pointer_trace_register(space, &frame, &code, last, last->accesses->base, &arena, &trace);
	pointer_trace_operand(space, &frame, &code, last, &arena, &trace);
	pointer_before_rounding(space, &frame, &code, last, last->accesses->base);
}

static void check_emulation(const struct address_space *space, struct registers regs,
			    enum emulation emulation)
{
	struct instruction last;

	if (emulate_to_return(space, &regs, emulation))
		require(space_decode(space, regs.value[REGISTER_PC], &last) &&
			last.kind == INSTRUCTION_RETURN);
	require(!(regs.known >> MAX_REGISTERS));
}

static void check_wait(const struct address_space *space, const struct snapshot *snapshot,
		       const char *function)
{
	struct frame frame = { .module = "libc.so.6", .function = function };
	AUTO_ARENA arena = {};
	const struct scene scene = { .snapshot = snapshot, .space = space, .arena = &arena };
	CLEANUP(locks_deinit) struct locks locks = { .scene = &scene };
	struct wait wait;

	if (!locks_read_wait(&locks, vec_last(&snapshot->threads),
			     &(struct backtrace){ .frames = { &frame, 1 } }, &wait))
		return;
	require(wait.kind >= WAIT_MUTEX && wait.kind <= WAIT_FUTEX);
	require(!wait.owner || wait.kind <= WAIT_JOIN);
	require(wait.owner || !wait.owner_exited);
}

static int futex_number(const struct arch *arch)
{
	int number = 0;

	while (!streq(arch->syscall_name(number), "futex"))
		number++;
	return number;
}

/* The first faults, and the second waits. */
static void add_threads(struct snapshot *snapshot, const struct situation *s)
{
	struct snapshot_thread thread = { .tid = PID, .ns_tid = PID, .syscall = -1 };
	struct fault fault = { .signal = 1 + s->signal % 31,
			       .code = s->code,
			       .address = s->address,
			       .trap = s->trap,
			       .error_code = s->error_code };

	arch_for_each_register(info, snapshot->arch)
		register_set(&thread.regs, info->reg, s->values[info->reg % 4]);
	register_set(&thread.regs, REGISTER_PC, CODE + s->pc);
	register_set(&thread.regs, REGISTER_SP, STACK);
	register_set(&thread.regs, REGISTER_TLS, STACK + MAX_SIZE / 2);
	thread.regs.known &= ~REGISTER_BIT(REGISTER_FLAGS);
	fault.regs = thread.regs;
	thread.fatal = fault;
	snapshot->wait_status = fault.signal;
	vec_push(&snapshot->threads, thread);
	vec_push(&snapshot->threads,
		 { .tid = PID + 1,
		   .ns_tid = PID + 1,
		   .regs = thread.regs,
		   .waiting = true,
		   .syscall = futex_number(snapshot->arch),
		   .arguments = { s->address, s->futex_operation, s->futex_value } });
}

static void add_memory(struct snapshot *snapshot, uint64_t start, uint32_t flags,
		       const uint8_t *bytes, size_t size)
{
	vec_push(&snapshot->mappings,
		 { .start = start, .end = start + MAPPING_SIZE, .flags = FT_MAP_READ | flags });
	memory_add(&snapshot->memory, start, bytes, size);
	memory_finish(&snapshot->memory);
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
	const struct situation *s = (const void *)data;
	const struct arch *arch = size > sizeof(*s) ? arch_by_elf_machine(s->machine) : NULL;
	CLEANUP(snapshot_deinit)
	struct snapshot snapshot = {
		.arch = arch, .page_size = MAPPING_SIZE, .id = "1", .pid = PID, .ns_pid = PID
	};
	struct code_range range = { .start = CODE, .end = CODE + MAPPING_SIZE, .generated = true };
	const struct layout layout = { .ranges = { &range, 1 } };
	const struct address_space space = { &layout, &snapshot.memory, arch };
	CLEANUP(report_deinit) struct report report = {};

	if (!arch)
		return 0;
	data += sizeof(*s);
	size = MIN(size - sizeof(*s), MAX_SIZE);
	add_memory(&snapshot, CODE, FT_MAP_EXEC, data, size);
	add_memory(&snapshot, STACK, FT_MAP_WRITE, data, size);
	add_threads(&snapshot, s);
	check_code(&space, &snapshot.threads.items->regs, data, size);
	check_emulation(&space, snapshot.threads.items->regs, EMULATE_EXACTLY);
	check_emulation(&space, snapshot.threads.items->regs, EMULATE_ANY_PATH);
	check_wait(&space, &snapshot,
		   waiting_functions[s->function % ARRAY_SIZE(waiting_functions)]);
	snapshot.threads.count = 1;
	if (analyse_crash(&snapshot, &(struct crash_files){}, &report))
		require(report.cause.summary && report.cause.next_step);
	return 0;
}
