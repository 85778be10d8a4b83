/*
 * Finds out whether the crash is in code that ran only because we armed a probe.
 *
 * A program computes a probe's costly arguments under `if (semaphore)`. A frame is in such code if
 * it can be reached from the test's non-zero side, and from nowhere else in its function.
 */
#include "base/map.h"
#include "base/text.h"
#include "diagnose/rules/rules.h"
#include "usdt/catalogue.h"

#define MAX_FRAMES 16
#define MAX_TEST_LENGTH 6 /* instructions from the semaphore's load to the branch */
#define MAX_REACHED 32768

/* Whether goal can be reached from start by direct jumps, without going from `cut` to `cut_to`. */
static bool reaches(const struct scene *s, const struct function_code *code, uint64_t start,
		    uint64_t goal, uint64_t cut, uint64_t cut_to)
{
	AUTO_VEC VEC(uint64_t) pending = {};
	AUTO_MAP seen = {};

	vec_push(&pending, start);
	while (pending.count && seen.count < MAX_REACHED) {
		uint64_t at = pending.items[--pending.count], next;
		const struct instruction *instruction = function_code_at(code, at);
		struct instruction outside;

		if (map_get(&seen, KEY(at)))
			continue;
		map_put(&seen, KEY(at), &seen);
		/* The compiler may have moved an unlikely branch out of the function. */
		if (!instruction && space_decode(s->space, at, &outside))
			instruction = &outside;
		if (!instruction)
			continue;
		if (goal - at < instruction->size)
			return true;
		next = at + instruction->size;
		if (instruction->target && instruction->kind != INSTRUCTION_CALL &&
		    (at != cut || instruction->target != cut_to))
			vec_push(&pending, instruction->target);
		if (instruction->kind != INSTRUCTION_JUMP &&
		    instruction->kind != INSTRUCTION_RETURN &&
		    instruction->kind != INSTRUCTION_TRAP && (at != cut || next != cut_to))
			vec_push(&pending, next);
	}
	return false;
}

/*
 * A compiler may copy what follows the `if` into its guarded side. That comes after the probe; so
 * the pc must come before it, unless the probe is not in this function at all.
 */
static bool precedes_probe(const struct scene *s, const struct function_code *code,
			   const struct raised_semaphore *guard, uint64_t branch, uint64_t enabled,
			   uint64_t pc)
{
	uint64_t bias = snapshot_mapping_at(s->snapshot, pc)->bias;
	bool is_here = false;

	vec_for_each(other, &s->snapshot->semaphores) {
		if (other->file != guard->file || other->address != guard->address ||
		    !reaches(s, code, enabled, other->site + bias, branch, enabled))
			continue;
		if (reaches(s, code, pc, other->site + bias, branch, enabled))
			return true;
		is_here = true;
	}
	return !is_here;
}

static bool guards(const struct scene *s, const struct function_code *code,
		   const struct instruction *load, const struct raised_semaphore *guard,
		   uint64_t pc)
{
	const struct instruction *branch = load, *last = vec_last(&code->instructions);
	uint64_t next, enabled, disabled;

	while (branch < last && branch < load + MAX_TEST_LENGTH &&
	       branch->kind != INSTRUCTION_BRANCH && branch->kind != INSTRUCTION_CALL)
		branch++;
	if (branch->zero_test == ZERO_UNKNOWN)
		return false;
	next = branch->address + branch->size;
	enabled = branch->zero_test == ZERO_BRANCHES ? next : branch->target;
	disabled = branch->zero_test == ZERO_BRANCHES ? branch->target : next;
	return reaches(s, code, enabled, pc, 0, 0) &&
	       !reaches(s, code, disabled, pc, branch->address, enabled) &&
	       !reaches(s, code, code->instructions.items->address, pc, branch->address, enabled) &&
	       precedes_probe(s, code, guard, branch->address, enabled, pc);
}

/* The semaphore that an instruction reads, or takes the address of. */
static const struct raised_semaphore *semaphore_read_by(const struct scene *s,
							const struct mapping *mapping,
							const struct instruction *instruction)
{
	uint64_t address = 0;

	if (instruction->kind == INSTRUCTION_COPY && instruction->source == REGISTER_NONE)
		address = instruction->addend;
	else if (!instruction->access_count ||
		 !access_address(instruction->accesses, &(struct registers){}, &address))
		return NULL;
	/* A library reaches its own exported semaphore through the GOT. */
	if (instruction->kind == INSTRUCTION_LOAD)
		memory_word(s->space->memory, address, &address);
	vec_for_each(semaphore, &s->snapshot->semaphores)
		if (semaphore->file == mapping->file &&
		    semaphore->address + mapping->bias == address)
			return semaphore;
	return NULL;
}

static bool has_semaphores(const struct scene *s, const struct mapping *mapping)
{
	vec_for_each(semaphore, &s->snapshot->semaphores)
		if (mapping && semaphore->file == mapping->file)
			return true;
	return false;
}

/* GCC names the part that it moves out of a function after it. */
static uint64_t main_part(const struct scene *s, uint64_t pc)
{
	const struct code_range *range = layout_find(s->space->layout, pc);
	const struct symtab *symbols =
		range && range->module ? module_symbols(range->module) : NULL;
	const struct symbol *symbol = symbols ? symtab_at(symbols, pc - range->bias) : NULL;
	const char *suffix = symbol ? strstr(symbol->name, ".cold") : NULL;

	if (!suffix)
		return pc;
	symbol = symtab_find(symbols, arena_copy(s->arena, symbol->name, suffix - symbol->name));
	return symbol ? symbol->address + range->bias : pc;
}

static const char *guarding_probe(const struct scene *s, uint64_t pc)
{
	const struct mapping *mapping = snapshot_mapping_at(s->snapshot, pc);
	AUTO_FUNCTION_CODE code = {};

	if (!has_semaphores(s, mapping))
		return NULL;
	function_code_read(s->space, main_part(s, pc), &code);
	vec_for_each(instruction, &code.instructions) {
		const struct raised_semaphore *guard = semaphore_read_by(s, mapping, instruction);

		if (guard && guards(s, &code, instruction, guard, pc))
			return guard->probe;
	}
	return NULL;
}

static const char *probe_by_guard(const struct scene *s)
{
	const char *probe = NULL;

	for (size_t i = 0; !probe && i < MIN(s->stack->frames.count, MAX_FRAMES); i++) {
		const struct stack_frame *frame = &s->stack->frames.items[i];
		struct instruction call = { .address = frame_pc(frame) };

		if (frame->interrupted || space_call_before(s->space, frame_pc(frame), &call))
			probe = guarding_probe(s, call.address);
	}
	return probe;
}

/* An interpreter's guards are too tangled to follow, but the function that they call is known. */
static const char *probes_by_catalogue(const struct scene *s)
{
	const char *probes = NULL;

	vec_for_each(semaphore, &s->snapshot->semaphores) {
		AUTO_FREE char *provider = must_strdup(semaphore->probe);
		char *name = provider;
		const struct known_probe *known =
			(strsep(&name, ":"), catalogue_find(provider, name));

		if (known && known->prepared_by && scene_frame_named(s, known->prepared_by) &&
		    !(probes && strstr(probes, semaphore->probe)))
			probes = probes ? arena_printf(s->arena, "%s or %s", probes,
						       semaphore->probe)
					: semaphore->probe;
	}
	return probes;
}

void remark_armed_code(struct scene *s)
{
	struct cause *cause = &s->report->cause;
	const char *probe, *sentence;

	if (cause->kind == CAUSE_KILLED || cause->kind == CAUSE_OOM_KILL)
		return;
	probe = probe_by_guard(s) ?: probes_by_catalogue(s);
	if (!probe)
		return;
	cite(s, "This code runs only because faulttrace armed the probe %s", probe);
	/* Nothing matters more to the reader than that tracing had a part in it. */
	sentence = *vec_last(&cause->evidence);
	memmove(cause->evidence.items + 1, cause->evidence.items,
		(cause->evidence.count - 1) * sizeof(sentence));
	cause->evidence.items[0] = sentence;
	advise(s, "Stop arming %s (--no-probes, or name others with --probe), and fix that code",
	       probe);
}
