/*
 * A file's DWARF, unpacked into an ELF image of our own making. libdw is given nothing else: left
 * with the file, it would unpack sections of any size, and open the other files that they name.
 * Its zlib also takes three times as long as libdeflate, which is most of the wait for a report.
 */
#pragma once

#include <elfutils/libdw.h>

#include "base/cursor.h"
#include "base/strbuf.h"
#include "elf/elf_file.h"

/* Zeroes follow each section, since libdw does not check that the last string in one ends. */
#define DWARF_IMAGE_SLACK 32

/* The most that the images of one module may take together. */
#define MAX_DWARF_SIZE (4ULL << 30)

/* Empty when zeroed. */
struct dwarf_image {
	char *bytes;
	size_t size;
	Elf *elf;
	Dwarf *dwarf; /* NULL if the file has no DWARF, or none that can be used */
};

/* Takes the image's size from *room. Returns NULL, or why the file's DWARF cannot be used. */
const char *dwarf_image_init(struct dwarf_image *image, const struct elf_file *file,
			     uint64_t *room);
void dwarf_image_deinit(struct dwarf_image *image);

/* A section is named by what follows .debug_, less any .dwo. It is empty if the image has none. */
struct cursor dwarf_image_section(const struct dwarf_image *image, const char *name);

struct dwarf_part {
	const char *name;
	struct cursor bytes;
};

/* Writes the bytes of a split unit's image, for the same machine as `model`. */
void dwarf_image_write_split(const struct dwarf_image *model, const struct dwarf_part *parts,
			     size_t count, struct strbuf *out);
