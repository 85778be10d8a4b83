/*
 * A name is a hash key, in Latin-1 or UTF-8. A sub has a glob, which has its name and its package;
 * or it has those two itself. A package is a hash, with its name in an extra part.
 */
#include "runtime/perl/perl.h"

#include "base/text.h"

#define FILE_GLOB_PREFIX "_<"
#define EACH_BYTE 0x0101010101010101LL

/* Keeps the key in PERL_KEY, with the flags that follow its NUL. */
static void plan_key(const struct perl_offsets *at, struct plan *plan)
{
	plan_load_sized(plan, PERL_NUMBER, PERL_KEY, at->key_length, sizeof(uint32_t));
	plan_add(plan, PERL_KEY, PERL_KEY, at->key_bytes);
	plan_keep_counted(plan, PERL_KEY, PERL_NUMBER, 2, MAX_READ_TEXT);
	plan_keep_text(plan, PERL_KEY, PERL_NUMBER);
}

/* Keeps the value in PERL_OBJECT, and sets PERL_BODY. */
static void plan_value(const struct perl_offsets *at, struct plan *plan)
{
	plan_keep(plan, PERL_OBJECT, 0, at->value_pointer + sizeof(uint64_t));
	plan_load(plan, PERL_BODY, PERL_OBJECT, at->value_body);
}

/* Keeps and marks the text at PERL_KEY, a word at a time, up to its NUL. */
static void plan_string(struct plan *plan)
{
	int each = plan_new_label(plan);

	plan_label(plan, each);
	plan_load(plan, PERL_OBJECT, PERL_KEY, 0);
	plan_add(plan, PERL_KEY, PERL_KEY, sizeof(uint64_t));
	/* The lowest bit of (word - ones) & ~word & highs is in the first byte that is 0. */
	plan_add(plan, PERL_NUMBER, PERL_OBJECT, -EACH_BYTE);
	plan_compute(plan, PERL_BODY, FT_PLAN_ZERO, FT_PLAN_SUBTRACT, PERL_OBJECT, 1);
	plan_compute(plan, PERL_NUMBER, PERL_NUMBER, FT_PLAN_AND, PERL_BODY, 0);
	plan_and(plan, PERL_NUMBER, PERL_NUMBER, (int64_t)((uint64_t)EACH_BYTE << 7));
	/* What follows the NUL differs from run to run. */
	plan_compute(plan, PERL_BODY, FT_PLAN_ZERO, FT_PLAN_SUBTRACT, PERL_NUMBER, 0);
	plan_compute(plan, PERL_BODY, PERL_BODY, FT_PLAN_AND, PERL_NUMBER, 0);
	plan_compute(plan, PERL_OBJECT, PERL_OBJECT, FT_PLAN_AND, PERL_BODY, -1);
	plan_mark(plan, PERL_OBJECT);
	plan_if_zero(plan, PERL_NUMBER, each);
}

void perl_plan_file(const struct perl *perl, struct plan *plan)
{
	const struct perl_offsets *at = &perl->at;

	plan_load(plan, PERL_OBJECT, PERL_STATEMENT, at->statement_file);
	if (perl->has_threads) {
		plan_add(plan, PERL_KEY, PERL_OBJECT, 0);
		plan_string(plan);
	} else {
		plan_value(at, plan);
		plan_load(plan, PERL_KEY, PERL_BODY, at->glob_name);
		plan_key(at, plan);
	}
}

/* Keeps the name of the package in PERL_OBJECT. */
static void plan_package(const struct perl_offsets *at, struct plan *plan)
{
	int has_key = plan_new_label(plan);

	plan_value(at, plan);
	if (at->hash_extra) {
		plan_add(plan, PERL_BODY, PERL_BODY, at->hash_extra);
	} else {
		plan_load(plan, PERL_NUMBER, PERL_BODY, at->hash_last_bucket);
		plan_load(plan, PERL_BODY, PERL_OBJECT, at->value_pointer);
		plan_element(plan, PERL_BODY, PERL_BODY, PERL_NUMBER, sizeof(uint64_t),
			     sizeof(uint64_t));
	}
	plan_load(plan, PERL_KEY, PERL_BODY, at->extra_name);
	plan_load_sized(plan, PERL_NUMBER, PERL_BODY, at->extra_name_count, sizeof(uint32_t));
	plan_if_zero(plan, PERL_NUMBER, has_key);
	plan_load(plan, PERL_KEY, PERL_KEY, 0);
	plan_label(plan, has_key);
	plan_key(at, plan);
}

void perl_plan_sub_name(const struct perl_offsets *at, struct plan *plan)
{
	int has_glob = plan_new_label(plan), original = plan_new_label(plan);
	int has_both = plan_new_label(plan);

	plan_add(plan, PERL_OBJECT, PERL_SUB, 0);
	plan_value(at, plan);
	plan_load_sized(plan, PERL_NUMBER, PERL_BODY, at->sub_flags, sizeof(uint32_t));
	plan_load(plan, PERL_KEY, PERL_BODY, at->sub_name);
	plan_if_none_of(plan, PERL_NUMBER, at->sub_has_no_glob, has_glob);
	plan_load(plan, PERL_OBJECT, PERL_BODY, at->sub_package);
	plan_go_to(plan, has_both);

	plan_label(plan, has_glob);
	plan_keep(plan, PERL_KEY, 0, at->value_pointer);
	plan_load(plan, PERL_OBJECT, PERL_KEY, at->value_pointer);
	plan_load(plan, PERL_OBJECT, PERL_OBJECT, at->glob_original);
	plan_if_not_zero(plan, PERL_OBJECT, original);
	plan_add(plan, PERL_OBJECT, PERL_KEY, 0);
	plan_label(plan, original);
	plan_value(at, plan);
	plan_load(plan, PERL_KEY, PERL_BODY, at->glob_name);
	plan_load(plan, PERL_OBJECT, PERL_BODY, at->glob_package);

	plan_label(plan, has_both);
	plan_key(at, plan);
	plan_package(at, plan);
}

static int64_t flags_of(const struct perl_offsets *at, struct reader *reader, uint64_t value)
{
	return (int64_t)read_number(reader, value + at->value_flags, sizeof(uint32_t));
}

/* It fails unless the value has that type. */
static uint64_t body_of(const struct perl_offsets *at, struct reader *reader, uint64_t value,
			int64_t type)
{
	reader->failed |= (flags_of(at, reader, value) & at->value_type_mask) != type;
	return read_word(reader, value + at->value_body);
}

/* Its bytes as they are, and whether those are UTF-8. */
static const char *read_key(const struct perl_offsets *at, struct script_thread *thread,
			    uint64_t key, bool *is_utf8)
{
	struct reader *reader = &thread->reader;
	uint64_t length = read_number(reader, key + at->key_length, sizeof(uint32_t));
	uint64_t end = read_number(reader, key + at->key_bytes + length, 2);

	reader->failed |= !length || (uint8_t)end;
	*is_utf8 = end >> 8 & at->key_is_utf8;
	return read_text(reader, key + at->key_bytes, length, thread->arena);
}

static const char *read_name(const struct perl_offsets *at, struct script_thread *thread,
			     uint64_t key)
{
	bool is_utf8;
	const char *bytes = read_key(at, thread, key, &is_utf8);
	char name[2 * MAX_READ_TEXT];
	size_t size = 0;

	if (!bytes || is_utf8)
		return bytes;
	for (const uint8_t *next = (const uint8_t *)bytes; *next; next++) {
		if (*next >= 0x80)
			name[size++] = (char)(0xc0 | *next >> 6);
		name[size++] = (char)(*next < 0x80 ? *next : *next & 0xbf);
	}
	return arena_copy(thread->arena, name, size);
}

const char *perl_read_file(const struct perl *perl, struct script_thread *thread,
			   uint64_t statement)
{
	const struct perl_offsets *at = &perl->at;
	struct reader *reader = &thread->reader;
	uint64_t file = read_word(reader, statement + at->statement_file);
	const char *name;
	bool is_utf8;

	if (perl->has_threads) {
		name = read_string(reader, file, thread->arena);
	} else {
		file = body_of(at, reader, file, at->value_is_glob);
		name = read_key(at, thread, read_word(reader, file + at->glob_name), &is_utf8);
		name = name && starts_with(name, FILE_GLOB_PREFIX) ? name + strlen(FILE_GLOB_PREFIX)
								   : NULL;
	}
	reader->failed = false;
	return name && *name ? name : NULL;
}

static const char *read_package(const struct perl_offsets *at, struct script_thread *thread,
				uint64_t package)
{
	struct reader *reader = &thread->reader;
	uint64_t body, extra, key;

	if (!package)
		return "__ANON__";
	body = body_of(at, reader, package, at->value_is_hash);
	reader->failed |= !(flags_of(at, reader, package) & at->hash_has_extra);
	if (at->hash_extra)
		extra = body + at->hash_extra;
	else
		extra = read_word(reader, package + at->value_pointer) +
			(read_word(reader, body + at->hash_last_bucket) + 1) * sizeof(uint64_t);
	key = read_word(reader, extra + at->extra_name);
	if (read_number(reader, extra + at->extra_name_count, sizeof(uint32_t)))
		key = read_word(reader, key);
	return read_name(at, thread, key);
}

const char *perl_read_sub_name(const struct perl_offsets *at, struct script_thread *thread,
			       uint64_t sub)
{
	struct reader *reader = &thread->reader;
	bool is_format = (flags_of(at, reader, sub) & at->value_type_mask) == at->value_is_format;
	uint64_t body =
		body_of(at, reader, sub, is_format ? at->value_is_format : at->value_is_sub);
	int64_t flags = (int64_t)read_number(reader, body + at->sub_flags, sizeof(uint32_t));
	uint64_t key = read_word(reader, body + at->sub_name), package;
	const char *name, *package_name;

	if (flags & at->sub_has_no_glob) {
		package = read_word(reader, body + at->sub_package);
	} else {
		uint64_t slots = read_word(reader, key + at->value_pointer);
		uint64_t glob = (slots ? read_word(reader, slots + at->glob_original) : 0) ?: key;

		body = body_of(at, reader, glob, at->value_is_glob);
		key = read_word(reader, body + at->glob_name);
		package = read_word(reader, body + at->glob_package);
	}
	name = read_name(at, thread, key);
	if (name && !(flags & at->sub_is_lexical)) {
		package_name = read_package(at, thread, package);
		name = package_name ? arena_printf(thread->arena, "%s::%s", package_name, name)
				    : NULL;
	}
	reader->failed = false;
	return name;
}
