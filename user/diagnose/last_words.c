#include "diagnose/last_words.h"

#include "base/text.h"
#include "symbols/names.h"
#include "unwind/emulate.h"

#define WORD sizeof(uint64_t)
#define MAX_MESSAGE 1000
#define MAX_ABORT_MAPPING (16 * FT_PAGE_SIZE)
#define SHORTEST_LIBC_MESSAGE 8
#define SEARCHED_TLS_WORDS 128
#define SEARCHED_STACK_WORDS 512
#define OBJECT_WORDS 10
#define MAX_PANIC_FRAME_WORDS 32

/* The Itanium C++ ABI's __cxa_exception, from its exceptionType on. */
enum {
	EXCEPTION_CLASS = 80,
	EXCEPTION_OBJECT = 112,
	TYPE_INFO_NAME = 8,
	VTABLE_WHAT = 16, /* after the two destructors */
};

/* An assertion is known by its words, so it may have any bytes: colours, or Latin-1. */
static char *raw_assertion(const struct memory *memory, uint64_t address, struct arena *arena)
{
	const uint8_t *bytes;
	size_t size = memory_view(memory, address, &bytes);
	char *text = size ? arena_copy(arena, bytes, MIN(size, MAX_MESSAGE)) : NULL;

	return text && strstr(text, ": Assertion `") ? text : NULL;
}

/* It maps whole pages, puts their size in the first 32 bits, and the text after that. */
const char *last_words_of_libc(const struct snapshot *snapshot, const struct address_space *space,
			       struct arena *arena)
{
	vec_for_each(region, &snapshot->memory.regions) {
		uint64_t page = (region->address + FT_PAGE_SIZE - 1) & -FT_PAGE_SIZE;

		for (; page - region->address < region->bytes.size; page += FT_PAGE_SIZE) {
			uint32_t size = 0;
			char *text;

			memory_read(&snapshot->memory, page, &size, sizeof(size));
			if (!size || size % FT_PAGE_SIZE || size > MAX_ABORT_MAPPING ||
			    snapshot_file_of(snapshot, snapshot_mapping_at(snapshot, page)))
				continue;
			text = (char *)space_text(space, page + sizeof(size), MAX_MESSAGE, arena);
			text = text ?: raw_assertion(&snapshot->memory, page + sizeof(size), arena);
			if (!text || strlen(text) < SHORTEST_LIBC_MESSAGE)
				continue;
			if (text[strlen(text) - 1] == '\n')
				text[strlen(text) - 1] = '\0';
			return text;
		}
	}
	return NULL;
}

static uint64_t word_at(const struct scene *s, uint64_t address)
{
	uint64_t word = 0;

	return space_read(s->space, address, &word, WORD) == WORD ? word : 0;
}

static bool is_exception(const struct scene *s, uint64_t header)
{
	uint64_t vendor = word_at(s, header + EXCEPTION_CLASS) >> 8;

	return vendor == 0x474e5543432b2bULL /* GNUCC++ */ ||
	       vendor == 0x434c4e47432b2bULL /* CLNGC++ */;
}

static uint64_t find_exception_from(const struct scene *s, uint64_t start, size_t words)
{
	for (size_t i = 0; i < words; i++) {
		uint64_t value = 0;

		memory_word(s->space->memory, start + i * WORD, &value);
		if (value && is_exception(s, value))
			return value;
		if (value && is_exception(s, value - EXCEPTION_CLASS))
			return value - EXCEPTION_CLASS;
	}
	return 0;
}

/* Exactly `length` bytes of text, as a std::string or a Rust string has. */
static const char *counted_text(const struct scene *s, uint64_t address, uint64_t length)
{
	const char *text =
		length && length >> 24 == 0
			? space_text(s->space, address, MIN(length, MAX_MESSAGE), s->arena)
			: NULL;

	/* Only the start of a long one was copied. */
	return text && strlen(text) >= MIN(length, 256) ? text : NULL;
}

/* Runs a what() that only returns a literal or a member, as nearly all do. */
static const char *run_what(const struct scene *s, uint64_t function, uint64_t object)
{
	struct registers regs = {};

	register_set(&regs, REGISTER_PC, function);
	register_set(&regs, register_of_argument(0), object);
	if (!emulate_to_return(s->space, &regs, EMULATE_EXACTLY) ||
	    !register_known(&regs, REGISTER_RESULT))
		return NULL;
	return space_text(s->space, regs.value[REGISTER_RESULT], MAX_MESSAGE, s->arena);
}

static bool is_what(const struct scene *s, uint64_t function)
{
	const struct code_range *range = layout_find(s->space->layout, function);
	const struct symbol *symbol = NULL;

	if (range && range->module)
		symbol = symtab_at(module_symbols(range->module), function - range->bias);
	return symbol && strstr(symbol->name, "4whatEv");
}

static const char *exception_message(const struct scene *s, const char *type, uint64_t object)
{
	uint64_t first = word_at(s, object);
	const char *text = NULL;

	if (streq(type, "char const*") || streq(type, "char*"))
		return space_text(s->space, first, MAX_MESSAGE, s->arena);
	if (streq(type, "int"))
		return arena_printf(s->arena, "%d", (int)first);
	/* std::exception need not be its first base. */
	for (uint64_t base = object; !text && base < object + OBJECT_WORDS * WORD; base += WORD) {
		uint64_t what = word_at(s, word_at(s, base) + VTABLE_WHAT);

		text = is_what(s, what) ? run_what(s, what, base) : NULL;
	}
	for (size_t i = 0; !text && i < OBJECT_WORDS; i++)
		text = counted_text(s, word_at(s, object + i * WORD),
				    word_at(s, object + (i + 1) * WORD));
	return text;
}

bool last_words_of_exception(const struct scene *s, bool thrown, struct exception *exception)
{
	const uint64_t *regs = s->fault->regs.value;
	/* The runtime's thread-local list is exact. The stack may also point to dead exceptions. */
	uint64_t header = find_exception_from(s, regs[REGISTER_TLS] - SEARCHED_TLS_WORDS * WORD,
					      SEARCHED_TLS_WORDS);
	const char *mangled;

	*exception = (struct exception){};
	if (!header && thrown)
		header = find_exception_from(s, regs[REGISTER_SP], SEARCHED_STACK_WORDS);
	if (!header)
		return false;
	/* One thrown from an exception_ptr only refers to the first. */
	if (word_at(s, header + EXCEPTION_CLASS) & 1)
		header = word_at(s, header) - EXCEPTION_OBJECT;
	mangled = space_text(s->space, word_at(s, word_at(s, header) + TYPE_INFO_NAME), MAX_MESSAGE,
			     s->arena);
	exception->type = mangled ? name_of_mangled_type(mangled, s->arena) : NULL;
	exception->message = exception_message(s, exception->type, header + EXCEPTION_OBJECT);
	return true;
}

static bool frame_is_named(const struct scene *s, const struct stack_frame *frame,
			   const char *globs)
{
	vec_for_each(named, &s->report->backtrace.frames)
		if (named->address == frame_pc(frame) && matches_any(named->function, globs))
			return true;
	return false;
}

/*
 * The payload is a local of the closure that starts the panic: a &str, or a String that the hook
 * has filled. Rust fixes neither's layout, but in every release the length is one or two words
 * after the pointer, and is the smaller of the two where the other is a capacity.
 */
static const char *panic_payload(const struct scene *s, const struct stack_frame *frame)
{
	uint64_t end = MIN(frame->cfa - WORD, frame_sp(frame) + MAX_PANIC_FRAME_WORDS * WORD);

	for (uint64_t at = frame_sp(frame); frame->cfa && at + WORD < end; at += WORD) {
		uint64_t pointer = word_at(s, at), length = word_at(s, at + WORD);
		uint64_t next = word_at(s, at + 2 * WORD);
		const struct mapping *mapping = snapshot_mapping_at(s->snapshot, pointer);
		const char *text;

		if (!mapping || (pointer >= frame_sp(frame) && pointer < frame->cfa + FT_PAGE_SIZE))
			continue;
		if ((mapping->flags & FT_MAP_WRITE) && next && next < length)
			length = next;
		text = counted_text(s, pointer, length);
		if (text)
			return text;
	}
	return NULL;
}

const char *last_words_of_panic(const struct scene *s)
{
	vec_for_each(frame, &s->stack->frames)
		if (frame_is_named(s, frame, "std::panicking::*panic*::{*closure*"))
			return panic_payload(s, frame);
	return NULL;
}
