/*
 * libdw has no call that joins two units. It opens the name in the skeleton by itself, even if that
 * is a FIFO or a device, and maps the file, which can then be truncated under it. So we find and
 * read the file, and for the length of one call make the name that of our own copy.
 */
#include "elf/split_unit.h"

#include <dwarf.h>
#include <limits.h>

#include "base/arena.h"
#include "base/file.h"
#include "base/text.h"
#include "elf/dwarf_index.h"
#include "elf/dwarf_package.h"

_Static_assert(sizeof(struct fd_path) <= DWARF_IMAGE_SLACK, "a name may end its section");

static bool has_split_unit(Dwarf *dwarf, uint64_t wanted_id)
{
	uint8_t type;
	uint64_t id;

	for (Dwarf_CU *unit = NULL; !dwarf_get_units(dwarf, unit, &unit, NULL, NULL, NULL, NULL);)
		if (!dwarf_cu_info(unit, NULL, &type, NULL, NULL, &id, NULL, NULL) &&
		    type == DW_UT_split_compile && id == wanted_id)
			return true;
	return false;
}

static void load_image(struct split_units *units, const char *path, struct dwarf_image *image)
{
	AUTO_CLOSE int fd = file_open_in_root(units->origin.root_fd, path);
	AUTO_ELF_FILE file = NULL;
	struct error ignored;

	if (fd >= 0 && !elf_file_open(fd, path, &file, &ignored))
		dwarf_image_init(image, file, &units->room);
}

/* A descriptor for the image of a file, if that has the unit; or a negative number. */
static int copy_if_right(struct split_units *units, const char *path, uint64_t id)
{
	CLEANUP(dwarf_image_deinit) struct dwarf_image image = {};

	load_image(units, path, &image);
	return has_split_unit(image.dwarf, id) ? file_from_bytes(image.bytes, image.size) : -1;
}

/* The same from the package, which is named after the program or after its debug file. */
static int copy_from_package(struct split_units *units, const char *debug_path, uint64_t id)
{
	const char *names[] = { units->origin.path, debug_path };
	AUTO_STRBUF image = {};

	array_for_each(name, names) {
		AUTO_FREE char *path = must_printf("%s.dwp", *name);

		if (!units->package_sought && !units->package.bytes)
			load_image(units, path, &units->package);
	}
	units->package_sought = true;
	if (!dwarf_package_extract(&units->package, id, &image) || image.size > units->room)
		return -1;
	units->room -= image.size;
	return file_from_bytes(image.data, image.size);
}

static const char *beside(const char *path, const char *name, struct arena *arena)
{
	return arena_printf(arena, "%.*s%s", (int)(base_name(path) - path), path, name);
}

static int find_copy(struct split_units *units, Dwarf_Die *skeleton, const char *name, uint64_t id)
{
	const char *directory = die_string(skeleton, DW_AT_comp_dir) ?: ".";
	AUTO_VEC string_vec paths = {};
	AUTO_STRBUF debug_path = {};
	AUTO_ARENA arena = {};
	const char *built = name[0] == '/' ? name : arena_printf(&arena, "%s/%s", directory, name);
	int fd;

	file_read_link(&debug_path, "%s", fd_path(units->skeletons->fd).text);
	fd = copy_from_package(units, strbuf_string(&debug_path), id);
	vec_push(&paths,
		 built[0] == '/' ? built : beside(strbuf_string(&debug_path), built, &arena));
	vec_push(&paths, beside(strbuf_string(&debug_path), name, &arena));
	vec_push(&paths, beside(units->origin.path, base_name(name), &arena));
	vec_for_each(path, &paths)
		fd = fd < 0 ? copy_if_right(units, *path, id) : fd;
	return fd;
}

/* The bytes to overwrite; or NULL. Those after a name that is in the unit itself are in use. */
static char *name_of_file(Dwarf_Die *skeleton)
{
	Dwarf_Attribute name;

	if (!dwarf_attr(skeleton, DW_AT_dwo_name, &name) &&
	    !dwarf_attr(skeleton, DW_AT_GNU_dwo_name, &name))
		return NULL;
	return dwarf_whatform(&name) == DW_FORM_string ? NULL : (char *)dwarf_formstring(&name);
}

void split_unit_follow(struct split_units *units, Dwarf_Die *unit)
{
	AUTO_CLOSE int fd = -1;
	Dwarf_Die split = {};
	uint8_t type;
	uint64_t id;
	char *name;

	if (dwarf_cu_info(unit->cu, NULL, &type, NULL, NULL, &id, NULL, NULL) ||
	    type != DW_UT_skeleton)
		return;
	name = name_of_file(unit);
	fd = name && strnlen(name, PATH_MAX) < PATH_MAX ? find_copy(units, unit, name, id) : -1;
	if (fd >= 0) {
		struct fd_path copy = fd_path(fd), original;

		memcpy(&original, name, sizeof(original));
		memcpy(name, &copy, sizeof(copy));
		dwarf_cu_info(unit->cu, NULL, NULL, NULL, &split, NULL, NULL, NULL);
		memcpy(name, &original, sizeof(original));
	}
	if (split.addr)
		*unit = split;
	units->missing |= !split.addr;
}

void split_units_deinit(struct split_units *units)
{
	dwarf_image_deinit(&units->package);
}
