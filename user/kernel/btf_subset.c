#include "kernel/btf_subset.h"

#include <errno.h>
#include <fcntl.h>
#include <sys/mman.h>
#include <sys/stat.h>

#include "base/cursor.h"
#include "base/file.h"
#include "base/map.h"
#include "base/text.h"
#include "base/vec.h"

#define MAX_BTF_SIZE (256 << 20)

struct type {
	uint32_t offset;
	uint32_t new_id; /* 0 while it is left out */
};

struct subset {
	void *mapping;
	size_t mapping_size;
	struct strbuf copy; /* where the kernel cannot map its BTF */
	struct cursor types, strings;
	VEC(struct type) index;
	VEC(uint32_t) chosen;
	struct strbuf out_types, out_strings;
};

static void subset_deinit(struct subset *s)
{
	if (s->mapping)
		munmap(s->mapping, s->mapping_size);
	strbuf_deinit(&s->copy);
	vec_free(&s->index);
	vec_free(&s->chosen);
	strbuf_deinit(&s->out_types);
	strbuf_deinit(&s->out_strings);
}

static int load(struct subset *s)
{
	AUTO_CLOSE int fd = open(KERNEL_BTF_PATH, O_RDONLY | O_CLOEXEC);
	const struct btf_header *header;
	struct cursor all;
	struct stat status;
	void *mapping;

	if (fd < 0 || fstat(fd, &status))
		return -errno;
	mapping = mmap(NULL, status.st_size, PROT_READ, MAP_PRIVATE, fd, 0);
	if (mapping != MAP_FAILED) {
		s->mapping = mapping;
		s->mapping_size = status.st_size;
		all = cursor_over(mapping, status.st_size);
	} else {
		strbuf_reserve(&s->copy, MIN(status.st_size, MAX_BTF_SIZE) + 65536);
		file_read_fd(fd, MAX_BTF_SIZE, &s->copy);
		all = cursor_over(s->copy.data, s->copy.size);
	}
	s->types = s->strings = all;
	header = cursor_take(&all, sizeof(*header));
	if (!header || header->magic != BTF_MAGIC)
		return -EBADMSG;
	cursor_take(&s->types, (size_t)header->hdr_len + header->type_off);
	cursor_take(&s->strings, (size_t)header->hdr_len + header->str_off);
	if (s->types.failed || s->strings.failed || s->types.left < header->type_len ||
	    s->strings.left < header->str_len)
		return -EBADMSG;
	s->types.left = header->type_len;
	s->strings.left = header->str_len;
	return 0;
}

/* The size of what follows a type's fixed part, or SIZE_MAX for a kind that we do not know. */
static size_t tail_size(const struct btf_type *type)
{
	static const struct {
		uint8_t once, each;
	} sizes[BTF_KIND_ENUM64 + 1] = {
		[BTF_KIND_INT] = { sizeof(uint32_t) },
		[BTF_KIND_ARRAY] = { sizeof(struct btf_array) },
		[BTF_KIND_STRUCT] = { 0, sizeof(struct btf_member) },
		[BTF_KIND_UNION] = { 0, sizeof(struct btf_member) },
		[BTF_KIND_ENUM] = { 0, sizeof(struct btf_enum) },
		[BTF_KIND_FUNC_PROTO] = { 0, sizeof(struct btf_param) },
		[BTF_KIND_VAR] = { sizeof(struct btf_var) },
		[BTF_KIND_DATASEC] = { 0, sizeof(struct btf_var_secinfo) },
		[BTF_KIND_DECL_TAG] = { sizeof(struct btf_decl_tag) },
		[BTF_KIND_ENUM64] = { 0, sizeof(struct btf_enum64) },
	};
	size_t kind = btf_kind(type);

	if (kind >= ARRAY_SIZE(sizes))
		return SIZE_MAX;
	return sizes[kind].once + (size_t)sizes[kind].each * btf_vlen(type);
}

static const char *string_at(const struct subset *s, uint32_t offset)
{
	struct cursor strings = s->strings;

	cursor_take(&strings, offset);
	return cursor_string(&strings);
}

/* Returns the type's id in the subset. */
static uint32_t choose(struct subset *s, uint32_t id)
{
	if (!id || id >= s->index.count)
		return 0;
	if (!s->index.items[id].new_id) {
		vec_push(&s->chosen, id);
		s->index.items[id].new_id = s->chosen.count;
	}
	return s->index.items[id].new_id;
}

static bool is_root(const struct btf_type *type)
{
	return type->name_off && (btf_is_composite(type) || btf_is_enum(type));
}

static int index_types(struct subset *s, const struct btf *ours)
{
	struct cursor types = s->types;
	AUTO_MAP names = {};

	for (uint32_t id = 1; id < btf__type_cnt(ours); id++) {
		const struct btf_type *type = btf__type_by_id(ours, id);
		const char *name = btf__name_by_offset(ours, type->name_off);
		const char *flavour = strstr(name, "___");

		if (is_root(type))
			map_put(&names, name, flavour ? (size_t)(flavour - name) : strlen(name), s);
	}
	vec_add(&s->index);
	while (types.left) {
		uint32_t offset = types.at - s->types.at;
		const struct btf_type *type = cursor_take(&types, sizeof(*type));
		const char *name;

		if (!type || !cursor_take(&types, tail_size(type)))
			return -EBADMSG;
		vec_push(&s->index, { offset });
		name = is_root(type) ? string_at(s, type->name_off) : NULL;
		if (name && map_get(&names, name, strlen(name)))
			choose(s, s->index.count - 1);
	}
	return 0;
}

static void copy_name(struct subset *s, uint32_t *offset)
{
	const char *name = string_at(s, *offset);

	*offset = name[0] ? s->out_strings.size : 0;
	strbuf_put(&s->out_strings, name, name[0] ? strlen(name) + 1 : 0);
}

static void copy_type(struct subset *s, uint32_t id)
{
	const struct btf_type *original = (const void *)(s->types.at + s->index.items[id].offset);
	size_t size = sizeof(*original) + tail_size(original);
	struct btf_type *type = memcpy(strbuf_reserve(&s->out_types, size), original, size);

	s->out_types.size += size;
	copy_name(s, &type->name_off);
	if (btf_is_ptr(type)) {
		type->type = 0;
	} else if (btf_is_mod(type) || btf_is_typedef(type)) {
		type->type = choose(s, type->type);
	} else if (btf_is_array(type)) {
		btf_array(type)->type = choose(s, btf_array(type)->type);
		btf_array(type)->index_type = choose(s, btf_array(type)->index_type);
	}
	for (int i = 0; i < btf_vlen(type); i++) {
		if (btf_is_composite(type)) {
			copy_name(s, &btf_members(type)[i].name_off);
			btf_members(type)[i].type = choose(s, btf_members(type)[i].type);
		} else if (btf_is_enum(type)) {
			copy_name(s, &btf_enum(type)[i].name_off);
		} else if (btf_is_enum64(type)) {
			copy_name(s, &btf_enum64(type)[i].name_off);
		}
	}
}

static void find_function(const struct subset *s, struct kernel_function *function)
{
	for (uint32_t id = 1; id < s->index.count && !function->id; id++) {
		const struct btf_type *type =
			(const void *)(s->types.at + s->index.items[id].offset);

		if (btf_is_func(type) && streq(string_at(s, type->name_off), function->name))
			function->id = id;
	}
}

int btf_subset_write(const struct btf *ours, int fd, struct kernel_function *functions,
		     struct error *error)
{
	CLEANUP(subset_deinit) struct subset s = {};
	struct btf_header header = { BTF_MAGIC, BTF_VERSION, 0, sizeof(header) };
	int result = load(&s) ?: index_types(&s, ours);

	if (result) {
		error_set_errno(error, -result, "cannot read the kernel's BTF, " KERNEL_BTF_PATH);
		error_hint(error,
			   "boot a kernel built with CONFIG_DEBUG_INFO_BTF=y, as Debian's are");
		error_hint(error, "in a container, mount the host's /sys/kernel/btf");
		return result;
	}
	for (; functions && functions->name; functions++)
		find_function(&s, functions);
	strbuf_putc(&s.out_strings, '\0');
	for (size_t i = 0; i < s.chosen.count; i++)
		copy_type(&s, s.chosen.items[i]);
	header.type_len = header.str_off = s.out_types.size;
	header.str_len = s.out_strings.size;
	result = file_write_all(fd, &header, sizeof(header));
	result = result ?: file_write_all(fd, s.out_types.data, s.out_types.size);
	result = result ?: file_write_all(fd, s.out_strings.data, s.out_strings.size);
	return result ? error_set_errno(error, -result, "cannot keep the kernel's types") : 0;
}
