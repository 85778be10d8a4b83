#include "elf/elf_file.h"

#include <elfutils/libdwelf.h>
#include <errno.h>
#include <fcntl.h>
#include <stdio.h>
#include <sys/mman.h>

#include "arch/registers.h"
#include "base/file.h"
#include "base/text.h"

#define MAX_SEGMENTS 1024
#define MAX_DYNAMIC_ENTRIES 1024

static bool read_segments(struct elf_file *file)
{
	size_t count;

	if (elf_getphdrnum(file->elf, &count) || count > MAX_SEGMENTS ||
	    count < file->header.e_phnum)
		return false;
	for (size_t i = 0; i < count; i++)
		if (!gelf_getphdr(file->elf, (int)i, vec_add(&file->segments)))
			return false;
	return true;
}

static void read_build_id(struct elf_file *file)
{
	const void *id;
	ssize_t size = dwelf_elf_gnu_build_id(file->elf, &id);

	for (ssize_t i = 0; i < size && size <= MAX_BUILD_ID_SIZE; i++)
		snprintf(file->build_id + 2 * i, 3, "%02x", ((const uint8_t *)id)[i]);
}

int elf_file_open(int fd, const char *name, struct elf_file **result, struct error *error)
{
	AUTO_ELF_FILE file = must_calloc(1, sizeof(*file));
	char magic[SELFMAG];

	file->fd = fcntl(fd, F_DUPFD_CLOEXEC, 0);
	if (file->fd < 0)
		return error_set_errno(error, errno, "cannot open %s", name);
	if (pread(fd, magic, sizeof(magic), 0) != SELFMAG || memcmp(magic, ELFMAG, SELFMAG) != 0)
		return error_set(error, ENOEXEC, "%s is not an ELF file", name);
	elf_version(EV_CURRENT);
	file->elf = elf_begin(file->fd, ELF_C_READ, NULL);
	if (!file->elf || !gelf_getehdr(file->elf, &file->header) || !read_segments(file))
		return error_set(error, EBADMSG, "%s is damaged: its ELF headers cannot be read",
				 name);
	if (file->header.e_ident[EI_CLASS] != ELFCLASS64 || file->header.e_machine != ELF_MACHINE)
		return error_set(error, ENOTSUP, "%s is not for this kind of CPU", name);
	read_build_id(file);
	*result = file;
	file = NULL;
	return 0;
}

struct elf_file *elf_file_from_bytes(const void *bytes, size_t size)
{
	AUTO_CLOSE int fd = memfd_create("elf", MFD_CLOEXEC);
	struct elf_file *file = NULL;
	struct error ignored;

	if (fd >= 0 && !file_write_all(fd, bytes, size))
		elf_file_open(fd, "", &file, &ignored);
	return file;
}

void elf_file_close(struct elf_file *file)
{
	if (!file)
		return;
	elf_end(file->elf);
	close_fd(&file->fd);
	vec_free(&file->segments);
	free(file);
}

void elf_file_cleanup(struct elf_file **file)
{
	elf_file_close(*file);
}

bool elf_file_has_sections(const struct elf_file *file)
{
	GElf_Shdr header;
	size_t names;

	return !elf_getshdrstrndx(file->elf, &names) &&
	       gelf_getshdr(elf_getscn(file->elf, names), &header) &&
	       elf_strptr(file->elf, names, header.sh_name);
}

Elf_Scn *elf_file_section(const struct elf_file *file, const char *name, GElf_Shdr *header)
{
	size_t names;

	if (elf_getshdrstrndx(file->elf, &names))
		return NULL;
	for (Elf_Scn *section = NULL; (section = elf_nextscn(file->elf, section));)
		if (gelf_getshdr(section, header) && header->sh_type != SHT_NOBITS &&
		    streq(elf_strptr(file->elf, names, header->sh_name), name))
			return section;
	return NULL;
}

const GElf_Phdr *elf_file_segment(const struct elf_file *file, uint32_t type)
{
	vec_for_each(segment, &file->segments)
		if (segment->p_type == type)
			return segment;
	return NULL;
}

const GElf_Phdr *elf_file_segment_at(const struct elf_file *file, uint64_t address)
{
	vec_for_each(segment, &file->segments)
		if (segment->p_type == PT_LOAD && address - segment->p_vaddr < segment->p_filesz)
			return segment;
	return NULL;
}

bool elf_file_offset_of(const struct elf_file *file, uint64_t address, uint64_t *offset)
{
	const GElf_Phdr *segment = elf_file_segment_at(file, address);

	if (segment)
		*offset = address - segment->p_vaddr + segment->p_offset;
	return segment;
}

bool elf_file_bias(const struct elf_file *file, uint64_t start, uint64_t offset, bool executable,
		   uint64_t *bias)
{
	/* Segments can share a page of the file, so the offset alone does not tell them apart. */
	vec_for_each(segment, &file->segments) {
		if (segment->p_type != PT_LOAD || !!(segment->p_flags & PF_X) != executable ||
		    offset < (segment->p_offset & ~(FT_PAGE_SIZE - 1)) ||
		    offset >= segment->p_offset + segment->p_filesz)
			continue;
		*bias = start - offset + segment->p_offset - segment->p_vaddr;
		return true;
	}
	return false;
}

size_t elf_file_read(const struct elf_file *file, uint64_t address, void *buffer, size_t size)
{
	const GElf_Phdr *segment = elf_file_segment_at(file, address);
	uint64_t into;
	ssize_t got;

	if (!segment)
		return 0;
	into = address - segment->p_vaddr;
	got = pread(file->fd, buffer, MIN(size, segment->p_filesz - into),
		    (off_t)(segment->p_offset + into));
	return MAX(got, 0);
}

uint64_t elf_file_debug_slot(const struct elf_file *file)
{
	const GElf_Phdr *dynamic = elf_file_segment(file, PT_DYNAMIC);
	Elf64_Dyn entry;

	for (size_t i = 0; dynamic && i < MAX_DYNAMIC_ENTRIES; i++) {
		uint64_t address = dynamic->p_vaddr + i * sizeof(entry);

		if (elf_file_read(file, address, &entry, sizeof(entry)) != sizeof(entry) ||
		    entry.d_tag == DT_NULL)
			break;
		if (entry.d_tag == DT_DEBUG)
			return address + offsetof(Elf64_Dyn, d_un);
	}
	return 0;
}
