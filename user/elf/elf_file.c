#include "elf/elf_file.h"

#include <elfutils/libdwelf.h>
#include <errno.h>
#include <fcntl.h>
#include <stdio.h>
#include <sys/stat.h>

#include "arch/arch.h"
#include "base/file.h"
#include "base/text.h"

#define MAX_SEGMENTS 1024
#define MAX_SECTIONS 65536
#define MAX_DYNAMIC_ENTRIES 1024
#define MAX_NOTES_SIZE (16 << 20)
#define MAX_SECTION_SIZE (4ULL << 30)

/* Past 65279 sections, the first one's size is their number. libelf makes room for all at once. */
static bool has_too_many_sections(int fd, const Elf64_Ehdr *header)
{
	Elf64_Shdr first;

	return !header->e_shnum && header->e_shoff &&
	       file_read_at(fd, &first, sizeof(first), header->e_shoff) &&
	       first.sh_size > MAX_SECTIONS;
}

/* At each look-up, libelf would search one with no last NUL. It would unpack a compressed one. */
static bool is_bad_string_table(int fd, const GElf_Shdr *header)
{
	char last = 0;

	if (header->sh_type != SHT_STRTAB)
		return false;
	file_read_at(fd, &last, 1, header->sh_offset + header->sh_size - 1);
	return last || (header->sh_flags & SHF_COMPRESSED);
}

/* Sections may overlap, so they share one allowance. */
static void hide_oversized_sections(struct elf_file *file)
{
	uint64_t room = file_stored_size(file->fd), notes_room = MAX_NOTES_SIZE;
	GElf_Shdr header;

	for (Elf_Scn *section = NULL; (section = elf_nextscn(file->elf, section));) {
		bool is_note, fits;

		if (!gelf_getshdr(section, &header) || header.sh_type == SHT_NOBITS ||
		    !header.sh_size)
			continue;
		is_note = header.sh_type == SHT_NOTE;
		fits = header.sh_size <= MIN(room, is_note ? notes_room : MAX_SECTION_SIZE);
		if (fits && !is_bad_string_table(file->fd, &header)) {
			room -= header.sh_size;
			notes_room -= is_note ? header.sh_size : 0;
			continue;
		}
		/* A large array of zeroes may well be a hole, and we never read it. */
		file->too_large |= !fits && !(header.sh_flags & SHF_WRITE);
		header.sh_type = SHT_NOBITS;
		header.sh_size = 0;
		gelf_update_shdr(section, &header);
	}
}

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
	uint64_t notes_size = 0;
	const void *id;
	ssize_t size;

	/* With no sections, libdw reads each segment of notes whole. */
	vec_for_each(segment, &file->segments)
		if (segment->p_type == PT_NOTE && !elf_nextscn(file->elf, NULL))
			notes_size += MIN(segment->p_filesz, MAX_NOTES_SIZE);
	size = notes_size < MAX_NOTES_SIZE ? dwelf_elf_gnu_build_id(file->elf, &id) : 0;
	for (ssize_t i = 0; i < size && size <= MAX_BUILD_ID_SIZE; i++)
		snprintf(file->build_id + 2 * i, 3, "%02x", ((const uint8_t *)id)[i]);
}

/* libelf believes what it finds, so these come first. */
static int check_header(int fd, const char *name, struct error *error)
{
	Elf64_Ehdr header = {};
	ssize_t size = pread(fd, &header, sizeof(header), 0);

	if (size < SELFMAG || memcmp(header.e_ident, ELFMAG, SELFMAG) != 0)
		return error_set(error, ENOEXEC, "%s is not an ELF file", name);
	if (header.e_ident[EI_CLASS] == ELFCLASS32)
		return error_set(error, ENOTSUP,
				 "%s is a 32-bit file, which faulttrace does not read", name);
	if (size == sizeof(header) &&
	    (header.e_ident[EI_DATA] != ELFDATA2LSB || !arch_by_elf_machine(header.e_machine)))
		return error_set(error, ENOTSUP, "%s is not for this kind of CPU", name);
	if (has_too_many_sections(fd, &header))
		return error_set(error, EBADMSG, "%s has more than %d sections", name,
				 MAX_SECTIONS);
	return 0;
}

int elf_file_open(int fd, const char *name, struct elf_file **result, struct error *error)
{
	AUTO_ELF_FILE file = NULL;
	int problem = check_header(fd, name, error);

	if (problem)
		return problem;
	file = must_calloc(1, sizeof(*file));
	file->fd = fcntl(fd, F_DUPFD_CLOEXEC, 0);
	if (file->fd < 0)
		return error_set_errno(error, errno, "cannot open %s", name);
	elf_version(EV_CURRENT);
	file->elf = elf_begin(file->fd, ELF_C_READ, NULL);
	if (!file->elf || !gelf_getehdr(file->elf, &file->header) ||
	    gelf_getclass(file->elf) != ELFCLASS64 || !read_segments(file))
		return error_set(error, EBADMSG, "%s is damaged: its ELF headers cannot be read",
				 name);
	hide_oversized_sections(file);
	read_build_id(file);
	*result = file;
	file = NULL;
	return 0;
}

struct elf_file *elf_file_from_bytes(const void *bytes, size_t size)
{
	AUTO_CLOSE int fd = file_from_bytes(bytes, size);
	struct elf_file *file = NULL;
	struct error ignored;

	if (fd >= 0)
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

bool elf_file_is_small(const struct elf_file *file)
{
	struct stat status;

	return !fstat(file->fd, &status) &&
	       (uint64_t)status.st_size <= MIN(file_stored_size(file->fd), MAX_SECTION_SIZE);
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

bool elf_file_has(const struct elf_file *file, const char *names)
{
	AUTO_FREE char *list = must_strdup(names);
	char *rest = list;
	GElf_Shdr header;

	for (const char *name; (name = strsep(&rest, " "));)
		if (elf_file_section(file, name, &header))
			return true;
	return false;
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
