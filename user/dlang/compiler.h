/*
 * The state of one compilation, shared by its passes: directives, parsing, checking and emission.
 * An error unwinds them all at once with d_fail(), so they allocate only from the script's arena
 * and in the containers here.
 */
#pragma once

#include <setjmp.h>

#include "dlang/script.h"
#include "dlang/syntax.h"

#define D_MAX_NESTING 1000
#define D_MAX_OBJECT_SIZE (1 << 20)

enum d_name_kind {
	D_NAME_VARIABLE,
	D_NAME_INLINE,
	D_NAME_ENUMERATOR,
	D_NAME_EXTERN,
};

/* What an identifier stands for. */
struct d_name {
	enum d_name_kind kind;
	const char *name;
	struct d_position position;
	struct d_type *type;	     /* of the value, for an associative array */
	struct d_member *parameters; /* of an associative array or an inline */
	bool from_library;

	enum d_scope scope;
	bool keys_are_declared;
	bool may_widen;	  /* only a constant gave it its type */
	uint32_t offset;  /* among the globals or clause-locals; or in a thread's slot, or 0 */
	uint32_t id, map; /* of one that lives in a map */

	struct d_syntax *definition;
	bool expanding;
	int64_t value;
};

struct d_translation {
	struct d_translation *next;
	struct d_position position;
	struct d_member member;
	struct d_syntax *definition;
};

struct d_translator {
	struct d_position position;
	struct d_type *output, *input;
	const char *parameter;
	struct d_translation *translations;
	uint32_t count;
};

/* One of these is set. They are checked in the order that they were written. */
struct d_item {
	struct d_clause *clause;
	struct d_name *inlined;
	struct d_translator *translator;
};

/* Where a variable is first assigned, which gives its type to uses that come before. */
struct d_first_store {
	struct d_syntax *store;
	struct d_clause *clause;
	bool being_checked, keys_being_checked;
};

/* Its keys are known only once the whole script has been checked. */
struct d_printa {
	const struct d_syntax *call;
	const struct d_action *action;
};

/* A branch of a ?: that a constant rules out. It is not checked, as in DTrace. */
struct d_dead_statement {
	const struct d_syntax *syntax;
	struct d_hook *hook;
	struct d_enabled_clause *enabled;
};

struct d_binding {
	const struct d_binding *next;
	const char *name;
	struct d_node *value;
};

/* What the clause that is being checked has done so far. */
struct d_clause_state {
	struct d_enabled_clause *enabled;
	struct d_action **next_action;
	int conditional_depth;
	bool records, speculates, commits;
};

struct d_compiler {
	struct d_script *script;
	struct arena *arena;
	struct d_types *types;
	struct d_options *options;
	struct error *error;
	jmp_buf failed;

	struct map names[D_SCOPES], library_names, first_stores[D_SCOPES], aggregations;
	VEC(struct d_item) items;
	VEC(struct d_translator *) translators;
	VEC(struct d_printa) printas;
	VEC(struct d_dead_statement) dead_statements;
	struct map library_sections;
	bool *macros_used;
	uint32_t clause_count, description_count;

	struct d_hook *hook; /* NULL outside a clause */
	struct d_clause_state clause;
	const struct d_binding *bindings;
	struct d_position user_position; /* the last one that is not in the library */
	int depth;
	size_t operations;

	uint32_t globals_size, locals_size, thread_size, variable_count, largest_value;
	uint32_t thread_uses; /* of thread-local variables */
	VEC(struct d_name *) locals;
	bool uses_scratch;
	bool has_local_pointers; /* so scratch memory has to outlast its clause */
	struct d_emitter *emitter;
};

/* With no position, or one in the library, the error is at user_position. */
_Noreturn void d_fail(struct d_compiler *c, const struct d_position *position, const char *tag,
		      const char *format, ...) PRINTF_LIKE(4);

/*
 * Counts one operation, and one more for every 64 bytes or entries that it went through. A script
 * can have anything repeated many times over, so this bounds a compilation's time and memory.
 */
void d_spend(struct d_compiler *c, size_t scanned);

#define D_NEW(c, type, ...) ((type *)arena_copy((c)->arena, &(type){ __VA_ARGS__ }, sizeof(type)))

static inline struct d_name *d_name_find(const struct map *names, const char *name)
{
	return map_get(names, name, strlen(name));
}

/* directives.c */

/* Applies a source's pragmas, wherever in it they are. */
void d_apply_directives(struct d_compiler *c, struct d_source *source);

/* library.c */

/* Parses the built-in definition of a name or type, the first time. False if there is none. */
bool d_library_load(struct d_compiler *c, const char *name);
/* The same, and gives the variable or inline; or NULL. */
struct d_name *d_library_find(struct d_compiler *c, const char *name);

/* constants.c */
struct d_number {
	const char *name;
	int64_t value;
};

/* The table ends with an entry of zeroes. */
bool d_number_find(const struct d_number *table, const char *name, int64_t *value);

bool d_library_constant(const char *name, int64_t *value);

/* check/clause.c */

void d_check_script(struct d_compiler *c);

/* emit/program.c */

void d_emit_script(struct d_compiler *c);
void d_emitter_destroy(struct d_emitter *emitter);
