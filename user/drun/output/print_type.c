/* print(): an object as a C initialiser, without the members that are zero. */
#include <inttypes.h>

#include "base/cursor.h"
#include "drun/output/text.h"

#define MARGIN 44
/* Unions of unions can have millions in a few bytes. */
#define MAX_MEMBERS 65536

struct walk {
	struct strbuf *out;
	struct d_types *types;
	const char *bytes;
	size_t size;
	size_t visited;
	bool cut; /* the end of the bytes has been reached, and marked */
};

static void put_member(struct walk *w, const struct d_member *member, uint32_t offset, int depth);

static bool is_zero(const struct walk *w, uint32_t offset, uint32_t size)
{
	for (uint32_t at = offset; at < offset + size; at++)
		if (at >= w->size || w->bytes[at])
			return false;
	return true;
}

static int64_t read_number(const struct walk *w, const struct d_member *member, uint32_t offset)
{
	struct cursor cursor = cursor_over(w->bytes + offset, w->size - offset);
	uint64_t bits = cursor_uint(&cursor, member->type->size) >> member->bit_offset;
	unsigned int unused = member->bit_size ? 64 - member->bit_size : 0;

	bits <<= unused;
	return d_type_wrap(member->type, member->type->is_signed
						 ? (uint64_t)((int64_t)bits >> unused)
						 : bits >> unused);
}

static void put_number(struct walk *w, const struct d_type *type, int64_t number, bool as_character)
{
	const struct d_member *named = type->is_enum ? type->members : NULL;

	while (named && named->value != number)
		named = named->next;
	if (named)
		strbuf_puts(w->out, named->name);
	else if (type->kind == D_POINTER)
		strbuf_printf(w->out, "0x%" PRIx64, number);
	else if (type->kind == D_FLOAT)
		strbuf_printf(w->out, "%g", d_datum_float(&(struct d_datum){ type, number }));
	else if (as_character && number >= ' ' && number <= '~')
		strbuf_printf(w->out, "'%c'", (char)number);
	else if (type->is_signed)
		strbuf_printf(w->out, "%" PRId64, number);
	else
		strbuf_printf(w->out, "%" PRIu64, number);
}

static void put_parts(struct walk *w, struct d_type *type, uint32_t offset, int depth)
{
	bool is_record = d_is_record(type), is_text = d_is_text(type);

	strbuf_puts(w->out, is_record ? " {\n" : " [\n");
	d_type_complete(w->types, type);
	for (const struct d_member *member = is_record ? type->members : NULL; member;
	     member = member->next)
		put_member(w, member, offset + member->offset, depth + 1);
	for (uint32_t at = offset; !is_record && at < offset + type->size && !w->cut;
	     at += type->target->size) {
		if (is_text && (at == w->size || is_zero(w, at, 1)))
			break;
		put_member(w, &(struct d_member){ .type = type->target }, at, depth + 1);
	}
	strbuf_printf(w->out, "%*s%s", MARGIN + depth, "", is_record ? "}" : "]");
}

static void put_member(struct walk *w, const struct d_member *member, uint32_t offset, int depth)
{
	struct d_type *type = member->type;
	bool is_whole = !d_is_by_reference(type);

	if (w->cut || (depth && member->name && is_zero(w, offset, type->size)))
		return;
	if (offset + (is_whole ? type->size : 1) > w->size || ++w->visited > MAX_MEMBERS) {
		strbuf_printf(w->out, "%*s...\n", MARGIN + depth, "");
		w->cut = true;
		return;
	}
	if (depth && d_is_record(type) ? is_zero(w, offset, type->size)
				       : member->bit_size && !read_number(w, member, offset))
		return;
	strbuf_printf(w->out, "%*s", MARGIN + depth, "");
	if (member->name)
		strbuf_printf(w->out, ".%s = ", member->name);
	strbuf_printf(w->out, "(%s)", member->type_name ?: d_type_name(w->types, type));
	if (is_whole)
		put_number(w, type, read_number(w, member, offset),
			   type->size == 1 && !member->type_name);
	else
		put_parts(w, type, offset, depth);
	strbuf_puts(w->out, depth ? ",\n" : "\n");
}

void d_put_object(struct d_printer *printer, const struct d_datum *pointer, const char *bytes,
		  size_t size)
{
	struct walk w = { printer->out, &printer->script->types, bytes, size };

	strbuf_printf(w.out, "0x%" PRIx64 " = *\n", pointer->number);
	put_member(&w, &(struct d_member){ .type = pointer->type->target }, 0, 0);
}
