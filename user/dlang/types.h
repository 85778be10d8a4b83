/*
 * D's types: C's, with strings, stacks and symbols. A struct that the script does not define is
 * the kernel's, and the kernel's BTF is read only when the inside of one is needed.
 */
#pragma once

#include "base/arena.h"
#include "base/map.h"

enum d_type_kind {
	D_VOID,
	D_INTEGER,
	D_FLOAT,
	D_POINTER,
	D_ARRAY,
	D_STRUCT,
	D_UNION,
	D_STRING,
	D_FUNCTION,
	D_TUPLE, /* an associative array */
	D_STACK,
	D_USER_STACK,
	D_SYMBOL,
	D_USER_SYMBOL,
	D_AGGREGATION,
};

/* How a D_SYMBOL or D_USER_SYMBOL prints. */
enum d_symbol_style {
	D_AS_FUNCTION,
	D_AS_MODULE,
	D_AS_ADDRESS,
};

/* Of a struct, union or enum; or a parameter of a function or tuple. */
struct d_member {
	struct d_member *next;
	const char *name;      /* or NULL */
	const char *type_name; /* as declared, if that was by a typedef */
	struct d_type *type;
	uint32_t offset;
	uint8_t bit_offset, bit_size; /* from offset; bit_size is 0 unless it is a bit-field */
	int64_t value;		      /* of an enumerator */
};

struct d_type {
	enum d_type_kind kind;
	const char *name; /* "unsigned int", "struct file"; NULL for derived types */
	uint32_t size, align;
	bool is_signed, is_enum;
	bool with_scripts; /* a user stack that is jstack()'s */
	bool incomplete, being_defined;
	uint32_t depth;	       /* of the types that it is made from */
	struct d_type *target; /* of a pointer, array, function or tuple */
	uint32_t count; /* an array's items, 0 if unknown; a stack's frames; a symbol's style */
	struct d_member *members;
	uint32_t member_count; /* with those of its anonymous members; 0 for the kernel's */

	uint32_t btf_id; /* while the members have yet to be read from there */
	struct d_type *pointer;
};

struct d_types {
	struct arena *arena;
	struct map by_name; /* typedefs, and tags with their keyword */
	struct d_type *void_type, *string, *aggregation;
	struct d_type *char_type, *int_type, *long_type, *uint_type, *ulong_type;

	const char *btf_path;
	struct btf *btf;
	int btf_failure; /* an errno */
	struct map by_btf_id;
	struct map searches; /* what each search of the BTF by name has found */
	size_t scanned;	     /* types and members, by all searches */
};

void d_types_init(struct d_types *types, struct arena *arena, uint32_t string_size,
		  const char *btf_path);
void d_types_deinit(struct d_types *types);

struct d_type *d_type_new(struct d_types *types, struct d_type model);
struct d_type *d_type_pointer(struct d_types *types, struct d_type *target);
struct d_type *d_type_array(struct d_types *types, struct d_type *item, uint32_t count);
/* One that is built in or that the script has declared; or NULL. */
struct d_type *d_type_find(const struct d_types *types, const char *name);
void d_type_define(struct d_types *types, const char *name, struct d_type *type);
const char *d_type_name(struct d_types *types, const struct d_type *type);

/* Fills in a struct or union from the kernel if need be. False if it stays incomplete. */
bool d_type_complete(struct d_types *types, struct d_type *type);
/* Looks inside anonymous members too, and gives the offset from the start of `type`. */
bool d_type_member(struct d_types *types, struct d_type *type, const char *name,
		   struct d_member *found);
bool d_types_compatible(const struct d_type *a, const struct d_type *b);

/* The number of that type with those low bits. */
int64_t d_type_wrap(const struct d_type *type, uint64_t bits);

static inline bool d_is_record(const struct d_type *type)
{
	return type->kind == D_STRUCT || type->kind == D_UNION;
}

static inline bool d_is_scalar(const struct d_type *type)
{
	return type->kind == D_INTEGER || type->kind == D_POINTER;
}

/* Whether an expression of that type is evaluated to its address. */
static inline bool d_is_by_reference(const struct d_type *type)
{
	return type->kind == D_STRING || type->kind == D_ARRAY || d_is_record(type);
}

/* A string, or a pointer to or array of characters. */
static inline bool d_is_text(const struct d_type *type)
{
	return type->kind == D_STRING ||
	       ((type->kind == D_POINTER || type->kind == D_ARRAY) &&
		type->target->kind == D_INTEGER && type->target->size == 1);
}

static inline uint32_t d_align(uint64_t size, uint32_t alignment)
{
	return (size + alignment - 1) / alignment * alignment;
}
