/*
 * An open ELF file. It is read with pread(), never mapped, so that a file that shrinks under us
 * gives an error and not a SIGBUS. It owns a descriptor of its own and belongs to one thread.
 *
 * libelf reads a section whole, whatever size it claims. So one that claims too much is made to
 * look empty when the file is opened.
 */
#pragma once

#include <gelf.h>

#include "base/error.h"
#include "base/vec.h"

#define MAX_BUILD_ID_SIZE 64

struct elf_file {
	int fd;
	Elf *elf;
	GElf_Ehdr header;
	VEC(GElf_Phdr) segments;
	char build_id[2 * MAX_BUILD_ID_SIZE + 1]; /* in hex, or "" */
	bool too_large; /* a section that might have been of use is not read */
};

/* The most that compressed data may unpack to. Real debug info comes to a tenth of that. */
#define UNPACKS_TOO_FAR "unpacks to more than 64 times its size"

static inline uint64_t elf_unpacked_limit(uint64_t packed_size)
{
	return (1 << 20) + 64 * packed_size;
}

#define AUTO_ELF_FILE CLEANUP(elf_file_cleanup) struct elf_file *

/* name is for the error. -ENOEXEC if the file is not ELF at all. */
int elf_file_open(int fd, const char *name, struct elf_file **file, struct error *error);
/* NULL if the bytes are not a usable ELF file. */
struct elf_file *elf_file_from_bytes(const void *bytes, size_t size);
void elf_file_close(struct elf_file *file);
void elf_file_cleanup(struct elf_file **file);

/* Whether all of the file is few enough bytes to read. */
bool elf_file_is_small(const struct elf_file *file);
/* Whether the section table that the header promises could be read. */
bool elf_file_has_sections(const struct elf_file *file);
/* The section, if it has contents in this file. */
Elf_Scn *elf_file_section(const struct elf_file *file, const char *name, GElf_Shdr *header);
/* Whether it has contents for any of the sections, whose names are separated by spaces. */
bool elf_file_has(const struct elf_file *file, const char *names);
const GElf_Phdr *elf_file_segment(const struct elf_file *file, uint32_t type);
/* The loaded segment whose bytes in the file hold an address. */
const GElf_Phdr *elf_file_segment_at(const struct elf_file *file, uint64_t address);
bool elf_file_offset_of(const struct elf_file *file, uint64_t address, uint64_t *offset);

/* Reads the file's bytes for an address, up to the end of their segment. Returns how many. */
size_t elf_file_read(const struct elf_file *file, uint64_t address, void *buffer, size_t size);

/* The address of the value of DT_DEBUG, through which a debugger finds libraries; or 0. */
uint64_t elf_file_debug_slot(const struct elf_file *file);
