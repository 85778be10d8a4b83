#include "dlang/kernel_types.h"

#include <bpf/btf.h>
#include <errno.h>

#include "base/text.h"

struct search {
	uint32_t id;   /* or 0 */
	int64_t value; /* of an enumerator */
};

const struct btf *d_kernel_btf(struct d_types *types)
{
	if (!types->btf && !types->btf_failure) {
		types->btf = btf__parse_raw(types->btf_path);
		types->btf_failure = types->btf ? 0 : errno ?: EINVAL;
	}
	return types->btf;
}

/* A search goes through all of the BTF, so its result is kept. *is_new if there has been none. */
static struct search *search_for(struct d_types *types, const char *name, int kind, bool *is_new)
{
	AUTO_FREE char *key = must_printf("%d %s", kind, name);
	struct search *search = map_get(&types->searches, key, strlen(key));

	*is_new = !search && d_kernel_btf(types);
	if (search)
		return search;
	search = arena_alloc(types->arena, sizeof(*search));
	map_put(&types->searches, key, strlen(key), search);
	types->scanned += *is_new ? btf__type_cnt(types->btf) : 0;
	return search;
}

/* 0 if there is none. */
static uint32_t find(struct d_types *types, const char *name, int kind)
{
	bool is_new;
	struct search *search = search_for(types, name, kind, &is_new);
	int id = is_new ? btf__find_by_name_kind(types->btf, name, kind) : 0;

	if (id > 0)
		search->id = id;
	return search->id;
}

static uint32_t find_declared(struct d_types *types, const char *name)
{
	const char *space = strchr(name, ' ');
	int kind = !space	  ? BTF_KIND_TYPEDEF
		   : *name == 's' ? BTF_KIND_STRUCT
		   : *name == 'u' ? BTF_KIND_UNION
				  : BTF_KIND_ENUM;

	return find(types, space ? space + 1 : name, kind);
}

static const char *name_at(const struct d_types *types, uint32_t offset)
{
	return offset ? btf__name_by_offset(types->btf, offset) : NULL;
}

static const char *tag_name(struct d_types *types, const char *keyword, const struct btf_type *t)
{
	const char *name = name_at(types, t->name_off);

	return name ? arena_printf(types->arena, "%s %s", keyword, name) : keyword;
}

static struct d_member *add_member(struct d_types *types, struct d_member ***tail, uint32_t name)
{
	struct d_member *member = arena_alloc(types->arena, sizeof(*member));

	member->name = name_at(types, name);
	**tail = member;
	*tail = &member->next;
	return member;
}

static int64_t enumerator_value(const struct btf_type *t, int index)
{
	return btf_is_enum64(t) ? (int64_t)btf_enum64_value(&btf_enum64(t)[index])
				: btf_enum(t)[index].val;
}

static uint32_t enumerator_name(const struct btf_type *t, int index)
{
	return btf_is_enum64(t) ? btf_enum64(t)[index].name_off : btf_enum(t)[index].name_off;
}

static struct d_type *import_enum(struct d_types *types, const struct btf_type *t)
{
	struct d_type *type =
		d_type_new(types, (struct d_type){ D_INTEGER, tag_name(types, "enum", t), t->size,
						   t->size, true, true });
	struct d_member **tail = &type->members;

	for (int i = 0; i < btf_vlen(t); i++)
		add_member(types, &tail, enumerator_name(t, i))->value = enumerator_value(t, i);
	return type;
}

static struct d_type *import_function(struct d_types *types, const struct btf_type *t)
{
	struct d_type *type =
		d_type_new(types, (struct d_type){ D_FUNCTION,
						   .target = d_kernel_type_by_id(types, t->type) });
	struct d_member **tail = &type->members;

	for (const struct btf_param *p = btf_params(t); p < btf_params(t) + btf_vlen(t); p++)
		add_member(types, &tail, p->name_off)->type = d_kernel_type_by_id(types, p->type);
	return type;
}

static struct d_type *import_integer(struct d_types *types, const struct btf_type *t)
{
	if (t->size > sizeof(uint64_t))
		return d_type_array(types, types->ulong_type, t->size / sizeof(uint64_t));
	return d_type_new(types, (struct d_type){ D_INTEGER, name_at(types, t->name_off), t->size,
						  t->size, btf_int_encoding(t) & BTF_INT_SIGNED });
}

static struct d_type *import(struct d_types *types, uint32_t id)
{
	const struct btf_type *t = btf__type_by_id(types->btf, id);
	bool is_union = btf_is_union(t) || (btf_is_fwd(t) && btf_kflag(t));
	struct d_type record = { is_union ? D_UNION : D_STRUCT };

	switch (btf_kind(t)) {
	case BTF_KIND_UNKN:
		return types->void_type;
	case BTF_KIND_INT:
		return import_integer(types, t);
	case BTF_KIND_FLOAT:
		return d_type_find(types, t->size == sizeof(float) ? "float" : "double");
	case BTF_KIND_ENUM:
	case BTF_KIND_ENUM64:
		return import_enum(types, t);
	case BTF_KIND_PTR:
		return d_type_pointer(types, d_kernel_type_by_id(types, t->type));
	case BTF_KIND_ARRAY:
		return d_type_array(types, d_kernel_type_by_id(types, btf_array(t)->type),
				    btf_array(t)->nelems);
	case BTF_KIND_FUNC_PROTO:
		return import_function(types, t);
	case BTF_KIND_STRUCT:
	case BTF_KIND_UNION:
	case BTF_KIND_FWD:
		record.name = tag_name(types, is_union ? "union" : "struct", t);
		record.incomplete = btf_is_fwd(t);
		if (!record.incomplete) {
			record.size = t->size;
			record.align = MIN(t->size & -t->size, sizeof(uint64_t));
			record.btf_id = id;
		}
		return d_type_new(types, record);
	default: /* a typedef, qualifier or function */
		return d_kernel_type_by_id(types, t->type);
	}
}

struct d_type *d_kernel_type_by_id(struct d_types *types, uint32_t btf_id)
{
	struct d_type *type = map_get(&types->by_btf_id, KEY(btf_id));

	if (!type) {
		type = import(types, btf_id);
		map_put(&types->by_btf_id, KEY(btf_id), type);
	}
	return type;
}

struct d_type *d_kernel_type(struct d_types *types, const char *name)
{
	uint32_t id = find_declared(types, name);

	return id ? d_kernel_type_by_id(types, id) : NULL;
}

void d_kernel_complete(struct d_types *types, struct d_type *record)
{
	uint32_t id = record->btf_id ?: find_declared(types, record->name);
	struct d_member **tail = &record->members;
	const struct btf_type *t;

	if (!id)
		return;
	t = btf__type_by_id(types->btf, id);
	record->size = t->size;
	record->align = MAX(btf__align_of(types->btf, id), 1);
	record->incomplete = false;
	record->btf_id = 0;
	for (int i = 0; i < btf_vlen(t); i++) {
		const struct btf_member *from = &btf_members(t)[i];
		const struct btf_type *declared = btf__type_by_id(types->btf, from->type);
		struct d_member *member = add_member(types, &tail, from->name_off);
		uint32_t bit = btf_member_bit_offset(t, i);

		member->type = d_kernel_type_by_id(types, from->type);
		member->type_name =
			btf_is_typedef(declared) ? name_at(types, declared->name_off) : NULL;
		member->bit_size = btf_member_bitfield_size(t, i);
		member->offset = bit / 8;
		if (member->bit_size) {
			member->offset -= member->offset % member->type->size;
			member->bit_offset = bit - 8 * member->offset;
		}
	}
}

bool d_kernel_enumerator(struct d_types *types, const char *name, int64_t *value)
{
	bool is_new;
	struct search *search = search_for(types, name, BTF_KIND_UNKN, &is_new);

	for (uint32_t id = 1; is_new && !search->id && id < btf__type_cnt(types->btf); id++) {
		const struct btf_type *t = btf__type_by_id(types->btf, id);

		for (int i = 0; btf_is_any_enum(t) && i < btf_vlen(t); i++)
			if (streq(name_at(types, enumerator_name(t, i)), name))
				*search = (struct search){ id, enumerator_value(t, i) };
	}
	*value = search->value;
	return search->id;
}
