#include "elf/dwarf_image.h"

#include <endian.h>
#include <libdeflate.h>
#include <stdio.h>

#include "base/file.h"
#include "base/library.h"
#include "base/text.h"

#ifndef ELFCOMPRESS_ZSTD
#define ELFCOMPRESS_ZSTD 2
#endif

#define ALIGNMENT 16
#define NAME_SIZE 24
#define DAMAGED "has damaged debug info"

/* What follows .debug_ in the names of the sections that we have a use for. */
static const char *const wanted[] = {
	"abbrev",   "addr",   "frame",	  "info", "line",	 "line_str", "loc",
	"loclists", "ranges", "rnglists", "str",  "str_offsets", "types",    "cu_index",
};

struct section {
	uint32_t packing;	      /* ELFCOMPRESS_*, or 0 */
	uint64_t offset, packed_size; /* in the file */
	uint64_t size;		      /* 0 if there is none */
};

struct contents {
	struct section sections[ARRAY_SIZE(wanted)];
	uint64_t packed_size, size;
};

/* What the image begins with. Its first section is none, and its second has the names. */
struct heading {
	Elf64_Ehdr header;
	Elf64_Shdr table[2 + ARRAY_SIZE(wanted)];
	char names[1 + ARRAY_SIZE(wanted)][NAME_SIZE];
};

/* A .zdebug section begins with "ZLIB" and a big-endian size; a flagged one with an Elf64_Chdr. */
static bool read_packing(int fd, const GElf_Shdr *header, bool zdebug, struct section *section)
{
	uint8_t bytes[sizeof(Elf64_Chdr)] = {};
	struct cursor in = cursor_over(bytes, MIN(sizeof(bytes), header->sh_size));
	bool flagged = header->sh_flags & SHF_COMPRESSED;
	size_t used;

	*section = (struct section){ 0, header->sh_offset, header->sh_size, header->sh_size };
	if (!flagged && !zdebug)
		return true;
	if (!file_read_at(fd, bytes, in.left, header->sh_offset))
		return false;
	if (flagged) {
		section->packing = cursor_uint(&in, 4);
		cursor_take(&in, 4);
		section->size = cursor_uint(&in, 8);
		cursor_take(&in, 8);
	} else if (!memcmp(bytes, "ZLIB", 4)) {
		section->packing = ELFCOMPRESS_ZLIB;
		cursor_take(&in, 4);
		section->size = be64toh(cursor_uint(&in, 8));
	}
	used = in.at - bytes;
	section->offset += used;
	section->packed_size -= used;
	return !in.failed && (section->packing || !flagged);
}

static void name_section(char name[NAME_SIZE], const char *prefix, const char *kind,
			 const char *suffix)
{
	snprintf(name, NAME_SIZE, "%s%s%s", prefix, kind, streq(kind, "cu_index") ? "" : suffix);
}

/* A split unit's file has only .dwo sections, and they are of no use in any other. */
static const char *find_contents(const struct elf_file *file, const char *suffix,
				 struct contents *contents)
{
	for (size_t i = 0; i < ARRAY_SIZE(wanted); i++) {
		struct section *section = &contents->sections[i];
		char name[NAME_SIZE];
		GElf_Shdr header;
		bool zdebug;

		name_section(name, ".debug_", wanted[i], suffix);
		zdebug = !elf_file_section(file, name, &header);
		name_section(name, ".zdebug_", wanted[i], suffix);
		if (zdebug && !elf_file_section(file, name, &header))
			continue;
		if (!read_packing(file->fd, &header, zdebug, section))
			return DAMAGED;
		contents->packed_size += section->packed_size;
		contents->size += MIN(section->size, MAX_DWARF_SIZE + 1);
	}
	return NULL;
}

static const char *unpack_zlib(const void *packed, const struct section *section, char *to)
{
	struct libdeflate_decompressor *inflater = libdeflate_alloc_decompressor();
	/* With nowhere to return the size, it insists on exactly that many bytes. */
	bool whole = inflater && !libdeflate_zlib_decompress(inflater, packed, section->packed_size,
							     to, section->size, NULL);

	libdeflate_free_decompressor(inflater);
	return whole ? NULL : DAMAGED;
}

static const char *unpack_zstd(const void *packed, const struct section *section, char *to)
{
	size_t (*decompress)(void *to, size_t room, const void *from, size_t size);
	struct error ignored;

	if (library_load("libzstd.so.1", "libzstd1", LIBRARY_NAME(ZSTD_decompress), &decompress,
			 &ignored))
		return "has debug info that needs libzstd.so.1, which is not installed";
	/* Its error codes are sizes that no section can have. */
	return decompress(to, section->size, packed, section->packed_size) == section->size
		       ? NULL
		       : DAMAGED;
}

static const char *read_section(int fd, const struct section *section, char *to)
{
	AUTO_FREE void *packed = section->packing ? malloc(section->packed_size + 1) : NULL;

	if (!section->packing)
		return file_read_at(fd, to, section->size, section->offset) ? NULL : DAMAGED;
	if (!packed || !file_read_at(fd, packed, section->packed_size, section->offset))
		return DAMAGED;
	if (section->packing == ELFCOMPRESS_ZLIB)
		return unpack_zlib(packed, section, to);
	if (section->packing == ELFCOMPRESS_ZSTD)
		return unpack_zstd(packed, section, to);
	return "has debug info that is compressed in an unknown way";
}

static void begin_heading(struct heading *heading, const GElf_Ehdr *model)
{
	heading->header = (Elf64_Ehdr){ .e_type = model->e_type,
					.e_machine = model->e_machine,
					.e_version = EV_CURRENT,
					.e_shoff = offsetof(struct heading, table),
					.e_ehsize = sizeof(Elf64_Ehdr),
					.e_shentsize = sizeof(Elf64_Shdr),
					.e_shnum = 2,
					.e_shstrndx = 1 };
	memcpy(heading->header.e_ident, model->e_ident, EI_NIDENT);
	heading->table[1] = (Elf64_Shdr){ .sh_type = SHT_STRTAB,
					  .sh_offset = offsetof(struct heading, names),
					  .sh_size = sizeof(heading->names) };
}

static void list_section(struct heading *heading, const char *kind, const char *suffix,
			 uint64_t offset, uint64_t size)
{
	size_t number = heading->header.e_shnum++;

	name_section(heading->names[number - 1], ".debug_", kind, suffix);
	heading->table[number] = (Elf64_Shdr){ .sh_name = (number - 1) * NAME_SIZE,
					       .sh_type = SHT_PROGBITS,
					       .sh_offset = offset,
					       .sh_size = size };
}

static const char *fill(char *image, const struct elf_file *file, const char *suffix,
			const struct contents *contents)
{
	struct heading *heading = (struct heading *)image;
	uint64_t offset = sizeof(*heading);
	const char *problem = NULL;

	begin_heading(heading, &file->header);
	for (size_t i = 0; i < ARRAY_SIZE(wanted) && !problem; i++) {
		const struct section *section = &contents->sections[i];

		if (!section->size)
			continue;
		offset += -offset % ALIGNMENT;
		list_section(heading, wanted[i], suffix, offset, section->size);
		problem = read_section(file->fd, section, image + offset);
		offset += section->size + DWARF_IMAGE_SLACK;
	}
	return problem;
}

const char *dwarf_image_init(struct dwarf_image *image, const struct elf_file *file, uint64_t *room)
{
	bool package = elf_file_has(file, ".debug_cu_index");
	const char *suffix = package ? ".dwo" : "", *problem;
	struct contents contents = {};

	problem = find_contents(file, suffix, &contents);
	if (!problem && !contents.size)
		problem = find_contents(file, suffix = ".dwo", &contents);
	if (problem || !contents.size)
		return problem;
	if (contents.size > elf_unpacked_limit(contents.packed_size))
		return "has debug info that " UNPACKS_TOO_FAR;
	if (contents.size > *room)
		return "has more than 4 GiB of debug info";
	*room -= contents.size;
	image->size = sizeof(struct heading) + contents.size +
		      ARRAY_SIZE(wanted) * (ALIGNMENT + DWARF_IMAGE_SLACK);
	image->bytes = calloc(image->size, 1);
	problem = image->bytes ? fill(image->bytes, file, suffix, &contents)
			       : "has more debug info than there is memory for";
	if (package && !problem)
		return NULL; /* libdw gets its units one at a time */
	image->elf = problem ? NULL : elf_memory(image->bytes, image->size);
	image->dwarf = image->elf ? dwarf_begin_elf(image->elf, DWARF_C_READ, NULL) : NULL;
	if (!image->dwarf)
		dwarf_image_deinit(image);
	return problem;
}

void dwarf_image_deinit(struct dwarf_image *image)
{
	dwarf_end(image->dwarf);
	elf_end(image->elf);
	free(image->bytes);
	*image = (struct dwarf_image){};
}

struct cursor dwarf_image_section(const struct dwarf_image *image, const char *name)
{
	const struct heading *heading = (const struct heading *)image->bytes;

	for (size_t i = 2; heading && i < heading->header.e_shnum; i++) {
		const char *kind = heading->names[i - 1] + strlen(".debug_");

		if (starts_with(kind, name) && strcspn(kind, ".") == strlen(name))
			return cursor_over(image->bytes + heading->table[i].sh_offset,
					   heading->table[i].sh_size);
	}
	return cursor_over(NULL, 0);
}

void dwarf_image_write_split(const struct dwarf_image *model, const struct dwarf_part *parts,
			     size_t count, struct strbuf *out)
{
	static const char zeroes[ALIGNMENT + DWARF_IMAGE_SLACK];
	struct heading heading = {};

	begin_heading(&heading, &((const struct heading *)model->bytes)->header);
	strbuf_put(out, &heading, sizeof(heading));
	for (const struct dwarf_part *part = parts; part < parts + count; part++) {
		if (!part->bytes.left)
			continue;
		strbuf_put(out, zeroes, -out->size % ALIGNMENT);
		list_section(&heading, part->name, ".dwo", out->size, part->bytes.left);
		strbuf_put(out, part->bytes.at, part->bytes.left);
		strbuf_put(out, zeroes, DWARF_IMAGE_SLACK);
	}
	memcpy(out->data, &heading, sizeof(heading));
}
