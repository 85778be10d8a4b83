#include "elf/inflated.h"

#include <libdeflate.h>

#include "base/text.h"
#include "base/vec.h"

#define WANTED_SECTIONS ".debug_* .gnu_debugaltlink .shstrtab"
#define MAX_IMAGE_SIZE (1ULL << 30)
#define ALIGNMENT 16

struct section {
	Elf64_Shdr header; /* as the copy has it */
	const char *bytes;
	size_t compressed_size; /* or 0 */
};

typedef VEC(struct section) section_vec;

static bool read_section(Elf_Scn *from, struct section *section)
{
	const Elf_Data *data = elf_rawdata(from, NULL);
	Elf64_Chdr packing;

	if (!data || !data->d_buf)
		return false;
	section->bytes = data->d_buf;
	section->header.sh_size = data->d_size;
	if (!(section->header.sh_flags & SHF_COMPRESSED))
		return true;
	if (data->d_size <= sizeof(packing))
		return false;
	memcpy(&packing, data->d_buf, sizeof(packing));
	section->bytes += sizeof(packing);
	section->compressed_size = data->d_size - sizeof(packing);
	section->header.sh_flags &= ~SHF_COMPRESSED;
	section->header.sh_size = packing.ch_size;
	return packing.ch_type == ELFCOMPRESS_ZLIB && packing.ch_size < MAX_IMAGE_SIZE;
}

/* Sections keep their numbers, and the unwanted ones are left empty. Returns the size, or 0. */
static size_t lay_out(const struct elf_file *file, section_vec *sections)
{
	size_t size = sizeof(Elf64_Ehdr) + file->header.e_shnum * sizeof(Elf64_Shdr);

	vec_add(sections);
	for (size_t i = 1; i < file->header.e_shnum; i++) {
		struct section *section = vec_add(sections);
		Elf_Scn *from = elf_getscn(file->elf, i);

		if (!gelf_getshdr(from, &section->header))
			return 0;
		if (!matches_any(
			    elf_strptr(file->elf, file->header.e_shstrndx, section->header.sh_name),
			    WANTED_SECTIONS)) {
			*section = (struct section){ .header.sh_type = SHT_NOBITS };
			continue;
		}
		if (!read_section(from, section))
			return 0;
		section->header.sh_offset = (size + ALIGNMENT - 1) / ALIGNMENT * ALIGNMENT;
		size = section->header.sh_offset + section->header.sh_size;
	}
	return size < MAX_IMAGE_SIZE ? size : 0;
}

static bool fill(char *image, Elf64_Ehdr header, const section_vec *sections)
{
	struct libdeflate_decompressor *inflater = libdeflate_alloc_decompressor();
	Elf64_Shdr *table = (Elf64_Shdr *)(image + sizeof(header));
	bool whole = inflater;

	header.e_phnum = header.e_phoff = 0;
	header.e_shoff = sizeof(header);
	memcpy(image, &header, sizeof(header));
	vec_for_each(section, sections) {
		char *to = image + section->header.sh_offset;

		*table++ = section->header;
		if (section->compressed_size)
			whole = whole && !libdeflate_zlib_decompress(inflater, section->bytes,
								     section->compressed_size, to,
								     section->header.sh_size, NULL);
		else if (section->bytes)
			memcpy(to, section->bytes, section->header.sh_size);
	}
	libdeflate_free_decompressor(inflater);
	return whole;
}

Elf *inflated_init(struct inflated *inflated, const struct elf_file *file)
{
	AUTO_VEC section_vec sections = {};
	GElf_Shdr header;
	size_t size;

	/* Split DWARF, which has the pubnames, is looked for beside the file that libdw is given.
	 */
	if (!elf_file_section(file, ".debug_info", &header) ||
	    !(header.sh_flags & SHF_COMPRESSED) || !file->header.e_shnum ||
	    elf_file_section(file, ".debug_gnu_pubnames", &header))
		return file->elf;
	size = lay_out(file, &sections);
	inflated->image = size ? calloc(size, 1) : NULL;
	if (inflated->image && fill(inflated->image, file->header, &sections))
		inflated->elf = elf_memory(inflated->image, size);
	if (!inflated->elf)
		inflated_deinit(inflated);
	return inflated->elf ?: file->elf;
}

void inflated_deinit(struct inflated *inflated)
{
	elf_end(inflated->elf);
	free(inflated->image);
	*inflated = (struct inflated){};
}
