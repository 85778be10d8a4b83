/*
 * Strings, paths and symbols. A method that is written in C has only an ID for a name. The table of
 * symbols is an array of pages, and a page has a string and a symbol for each ID's serial number.
 */
#include "runtime/ruby/ruby.h"

/* No header that Ruby installs has these, so ruby_read_symbol() checks what they lead to. */
#define PAGE_SHIFT_OF_IDS 9
#define IDS_PER_PAGE (1 << PAGE_SHIFT_OF_IDS)
#define STATIC_SYMBOL_SHIFT 8
#define STATIC_SYMBOL_TAG 0x0c
#define WORD ((int64_t)sizeof(uint64_t))
#define SYMBOLS_PAGES (2 * WORD)
#define DYNAMIC_SYMBOL_ID (4 * WORD)

struct symbol_entry {
	uint64_t string, symbol;
};

void ruby_plan_string(const struct ruby_offsets *at, struct plan *plan)
{
	int embedded = plan_new_label(plan), keep = plan_new_label(plan);

	plan_load(plan, RUBY_INDEX, RUBY_OBJECT, 0);
	plan_load(plan, RUBY_SIZE, RUBY_OBJECT, at->string_length);
	plan_if_none_of(plan, RUBY_INDEX, at->string_is_apart, embedded);
	plan_load(plan, RUBY_OBJECT, RUBY_OBJECT, at->string_pointer);
	plan_go_to(plan, keep);
	plan_label(plan, embedded);
	plan_add(plan, RUBY_OBJECT, RUBY_OBJECT, at->string_embedded);
	if (at->embedded_length_mask) {
		plan_and(plan, RUBY_SIZE, RUBY_INDEX, at->embedded_length_mask);
		plan_shift_right(plan, RUBY_SIZE, RUBY_SIZE, at->embedded_length_shift);
	}
	plan_label(plan, keep);
	plan_keep_text(plan, RUBY_OBJECT, RUBY_SIZE);
}

/* From an array in RUBY_OBJECT to the address of its elements. */
static void plan_elements(const struct ruby_offsets *at, struct plan *plan)
{
	int apart = plan_new_label(plan), done = plan_new_label(plan);

	plan_load(plan, RUBY_SIZE, RUBY_OBJECT, 0);
	plan_if_none_of(plan, RUBY_SIZE, at->array_is_embedded, apart);
	plan_add(plan, RUBY_OBJECT, RUBY_OBJECT, at->array_embedded);
	plan_go_to(plan, done);
	plan_label(plan, apart);
	plan_load(plan, RUBY_OBJECT, RUBY_OBJECT, at->array_pointer);
	plan_label(plan, done);
}

/* A path is a string, or an array of the path as it was given and the real one. */
void ruby_plan_path(const struct ruby_offsets *at, struct plan *plan)
{
	int string = plan_new_label(plan);

	plan_load(plan, RUBY_SIZE, RUBY_OBJECT, 0);
	plan_and(plan, RUBY_SIZE, RUBY_SIZE, at->type_mask);
	plan_if(plan, RUBY_SIZE, FT_PLAN_IF_UNEQUAL, FT_PLAN_ZERO, at->type_array, string);
	plan_elements(at, plan);
	plan_load(plan, RUBY_OBJECT, RUBY_OBJECT, 0);
	plan_label(plan, string);
	ruby_plan_string(at, plan);
}

/*
 * The VM keeps some objects alive in an array of arrays. The table of symbols is the second that
 * Ruby puts there, which is how to find it in a stripped file.
 */
void ruby_plan_pages(const struct ruby *ruby, struct plan *plan)
{
	const struct ruby_offsets *at = &ruby->at;

	if (ruby->symbols) {
		plan_load(plan, RUBY_OBJECT, FT_PLAN_BIAS, (int64_t)ruby->symbols + SYMBOLS_PAGES);
	} else {
		plan_load(plan, RUBY_OBJECT, RUBY_VM, at->vm_kept_objects);
		plan_elements(at, plan);
		plan_load(plan, RUBY_OBJECT, RUBY_OBJECT, 0);
		plan_elements(at, plan);
		plan_load(plan, RUBY_OBJECT, RUBY_OBJECT, WORD);
	}
	plan_elements(at, plan);
	plan_add(plan, RUBY_PAGES, RUBY_OBJECT, 0);
}

void ruby_plan_symbol(const struct ruby_offsets *at, struct plan *plan)
{
	int serial = plan_new_label(plan);

	plan_add(plan, RUBY_POSITION, RUBY_OBJECT, 0);
	plan_if(plan, RUBY_POSITION, FT_PLAN_IF_BELOW, FT_PLAN_ZERO, at->last_operator_id + 1,
		serial);
	plan_shift_right(plan, RUBY_POSITION, RUBY_POSITION, at->id_shift);
	plan_label(plan, serial);
	plan_shift_right(plan, RUBY_INDEX, RUBY_POSITION, PAGE_SHIFT_OF_IDS);
	plan_element(plan, RUBY_OBJECT, RUBY_PAGES, RUBY_INDEX, WORD, 0);
	plan_load(plan, RUBY_OBJECT, RUBY_OBJECT, 0);
	plan_elements(at, plan);
	plan_and(plan, RUBY_INDEX, RUBY_POSITION, IDS_PER_PAGE - 1);
	plan_element(plan, RUBY_OBJECT, RUBY_OBJECT, RUBY_INDEX, sizeof(struct symbol_entry), 0);
	plan_load(plan, RUBY_SIZE, RUBY_OBJECT, offsetof(struct symbol_entry, symbol));
	plan_load(plan, RUBY_SIZE, RUBY_SIZE, DYNAMIC_SYMBOL_ID);
	plan_load(plan, RUBY_OBJECT, RUBY_OBJECT, offsetof(struct symbol_entry, string));
	ruby_plan_string(at, plan);
}

const char *ruby_read_string(const struct ruby_offsets *at, struct script_thread *thread,
			     uint64_t object)
{
	struct reader *reader = &thread->reader;
	uint64_t flags = read_word(reader, object),
		 length = read_word(reader, object + at->string_length);
	uint64_t bytes = object + at->string_embedded;
	const char *text = NULL;

	if (flags & at->string_is_apart)
		bytes = read_word(reader, object + at->string_pointer);
	else if (at->embedded_length_mask)
		length = (flags & at->embedded_length_mask) >> at->embedded_length_shift;
	if ((flags & at->type_mask) == (uint64_t)at->type_string && length)
		text = read_text(reader, bytes, length, thread->arena);
	reader->failed = false;
	return text;
}

/* The address of an array's elements. */
static uint64_t read_elements(const struct ruby_offsets *at, struct reader *reader, uint64_t array)
{
	uint64_t flags = read_word(reader, array);

	reader->failed |= (flags & at->type_mask) != (uint64_t)at->type_array;
	return flags & at->array_is_embedded ? array + at->array_embedded
					     : read_word(reader, array + at->array_pointer);
}

static uint64_t read_element(const struct ruby_offsets *at, struct reader *reader, uint64_t array,
			     uint64_t index)
{
	return read_word(reader, read_elements(at, reader, array) + index * WORD);
}

const char *ruby_read_path(const struct ruby_offsets *at, struct script_thread *thread,
			   uint64_t object)
{
	if ((read_word(&thread->reader, object) & at->type_mask) == (uint64_t)at->type_array)
		object = read_element(at, &thread->reader, object, 0);
	return ruby_read_string(at, thread, object);
}

static uint64_t read_pages(const struct ruby *ruby, struct script_thread *thread)
{
	const struct ruby_offsets *at = &ruby->at;
	struct reader *reader = &thread->reader;
	uint64_t kept;

	if (ruby->symbols)
		return read_word(reader, thread->bias + ruby->symbols + SYMBOLS_PAGES);
	kept = read_word(reader, read_word(reader, thread->bias + ruby->vm) + at->vm_kept_objects);
	return read_element(at, reader, read_element(at, reader, kept, 0), 1);
}

const char *ruby_read_symbol(const struct ruby *ruby, struct script_thread *thread, uint64_t id)
{
	const struct ruby_offsets *at = &ruby->at;
	struct reader *reader = &thread->reader;
	uint64_t serial = id > (uint64_t)at->last_operator_id ? id >> at->id_shift : id;
	uint64_t page = read_element(at, reader, read_pages(ruby, thread), serial / IDS_PER_PAGE);
	struct symbol_entry entry;

	read_bytes(reader, read_elements(at, reader, page) + serial % IDS_PER_PAGE * sizeof(entry),
		   &entry, sizeof(entry));
	/* The symbol has the ID too, which proves that this is the table, and the entry. */
	if (entry.symbol != (id << STATIC_SYMBOL_SHIFT | STATIC_SYMBOL_TAG))
		reader->failed |= read_word(reader, entry.symbol + DYNAMIC_SYMBOL_ID) != id;
	return ruby_read_string(at, thread, entry.string);
}
