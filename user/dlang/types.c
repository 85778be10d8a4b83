#include "dlang/types.h"

#include <bpf/btf.h>

#include "base/text.h"
#include "dlang/kernel_types.h"

static const struct {
	const char *name;
	enum d_type_kind kind;
	uint32_t size;
	bool is_signed;
	const char *aliases;
} basic_types[] = {
	{ "void", D_VOID, 0, false, "" },
	{ "char", D_INTEGER, 1, true, "int8_t" },
	{ "unsigned char", D_INTEGER, 1, false, "uint8_t uchar_t u_char bool _Bool" },
	{ "short", D_INTEGER, 2, true, "int16_t" },
	{ "unsigned short", D_INTEGER, 2, false, "uint16_t ushort_t ushort u_short" },
	{ "int", D_INTEGER, 4, true, "int32_t pid_t id_t processorid_t boolean_t wchar_t" },
	{ "unsigned int", D_INTEGER, 4, false,
	  "uint32_t uint_t uint u_int uid_t gid_t dev_t mode_t ipaddr_t" },
	{ "long", D_INTEGER, 8, true,
	  "int64_t intptr_t ptrdiff_t ssize_t off_t off64_t time_t intmax_t" },
	{ "unsigned long", D_INTEGER, 8, false,
	  "uint64_t uintptr_t size_t ulong_t ulong u_long uintmax_t" },
	{ "long long", D_INTEGER, 8, true, "longlong_t hrtime_t offset_t loff_t" },
	{ "unsigned long long", D_INTEGER, 8, false, "u_longlong_t" },
	{ "float", D_FLOAT, 4, true, "" },
	{ "double", D_FLOAT, 8, true, "" },
	{ "long double", D_FLOAT, 16, true, "" },
};

struct d_type *d_type_new(struct d_types *types, struct d_type model)
{
	model.align = model.align ?: 1;
	model.depth = model.target ? model.target->depth + 1 : 0;
	return arena_copy(types->arena, &model, sizeof(model));
}

struct d_type *d_type_find(const struct d_types *types, const char *name)
{
	return map_get(&types->by_name, name, strlen(name));
}

void d_type_define(struct d_types *types, const char *name, struct d_type *type)
{
	map_put(&types->by_name, name, strlen(name), type);
}

void d_types_init(struct d_types *types, struct arena *arena, uint32_t string_size,
		  const char *btf_path)
{
	*types = (struct d_types){ arena, .btf_path = btf_path };
	array_for_each(basic, basic_types) {
		struct d_type *type = d_type_new(
			types, (struct d_type){ basic->kind, basic->name, basic->size, basic->size,
						basic->is_signed, .incomplete = !basic->size });

		d_type_define(types, basic->name, type);
		for (const char *alias = basic->aliases; *alias; alias += strspn(alias, " ")) {
			size_t length = strcspn(alias, " ");

			map_put(&types->by_name, alias, length, type);
			alias += length;
		}
	}
	types->void_type = d_type_find(types, "void");
	types->char_type = d_type_find(types, "char");
	types->int_type = d_type_find(types, "int");
	types->long_type = d_type_find(types, "long");
	types->uint_type = d_type_find(types, "unsigned int");
	types->ulong_type = d_type_find(types, "unsigned long");
	types->string = d_type_new(types, (struct d_type){ D_STRING, "string", string_size,
							   .target = types->char_type });
	types->aggregation = d_type_new(types, (struct d_type){ D_AGGREGATION, "aggregation" });
	d_type_define(types, "string", types->string);
	d_type_define(types, "caddr_t", d_type_pointer(types, types->char_type));
}

void d_types_deinit(struct d_types *types)
{
	map_deinit(&types->by_name);
	map_deinit(&types->by_btf_id);
	map_deinit(&types->searches);
	btf__free(types->btf);
}

struct d_type *d_type_pointer(struct d_types *types, struct d_type *target)
{
	if (!target->pointer)
		target->pointer = d_type_new(
			types, (struct d_type){ D_POINTER, NULL, 8, 8, .target = target });
	return target->pointer;
}

struct d_type *d_type_array(struct d_types *types, struct d_type *item, uint32_t count)
{
	return d_type_new(types, (struct d_type){ D_ARRAY, NULL, item->size * count, item->align,
						  .target = item, .count = count });
}

const char *d_type_name(struct d_types *types, const struct d_type *type)
{
	const char *target = type->name ? NULL : d_type_name(types, type->target);

	if (!target)
		return type->name;
	if (type->kind == D_POINTER)
		return arena_printf(types->arena, "%s%s*", target,
				    type->target->kind == D_POINTER ? "" : " ");
	if (type->kind == D_ARRAY)
		return arena_printf(types->arena, "%s [%u]", target, type->count);
	return arena_printf(types->arena, "%s %s", target, type->kind == D_TUPLE ? "[]" : "()");
}

bool d_type_complete(struct d_types *types, struct d_type *type)
{
	if (d_is_record(type) && !type->being_defined && (type->incomplete || type->btf_id))
		d_kernel_complete(types, type);
	return !type->incomplete;
}

bool d_type_member(struct d_types *types, struct d_type *type, const char *name,
		   struct d_member *found)
{
	d_type_complete(types, type);
	for (const struct d_member *member = type->members; member; member = member->next) {
		types->scanned++;
		if (streq(member->name, name)) {
			*found = *member;
			return true;
		}
		if (!member->name && d_is_record(member->type) &&
		    d_type_member(types, member->type, name, found)) {
			found->offset += member->offset;
			return true;
		}
	}
	return false;
}

bool d_types_compatible(const struct d_type *a, const struct d_type *b)
{
	if (a == b)
		return true;
	if (a->kind != b->kind)
		return false;
	if (d_is_record(a))
		return strchr(a->name, ' ') && streq(a->name, b->name) &&
		       (a->incomplete || b->incomplete || a->size == b->size);
	if (a->target)
		return d_types_compatible(a->target, b->target);
	return a->size == b->size;
}

int64_t d_type_wrap(const struct d_type *type, uint64_t bits)
{
	unsigned int unused = type->kind == D_INTEGER && type->size < 8 ? 64 - 8 * type->size : 0;

	bits <<= unused;
	return type->is_signed ? (int64_t)bits >> unused : (int64_t)(bits >> unused);
}
