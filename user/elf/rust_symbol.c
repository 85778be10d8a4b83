#include "elf/rust_symbol.h"

#include <elf.h>
#include <stdio.h>
#include <unistd.h>

#include "base/text.h"

#define BLOCK_SIZE (16 << 10)
#define MAX_NAME 64
#define MAX_SECTIONS 256
#define MAX_MATCHES 8
/* A target may be waiting. Only a file that says it is Rust's is worth a long search. */
#define MAX_NAMES_OF_ANY_FILE (4 << 20)
#define MAX_TABLE (256 << 20)

struct search {
	int fd;
	Elf64_Shdr symbols, names;
	uint64_t matches[MAX_MATCHES]; /* where among the names ours ends one */
	size_t match_count;
};

static bool read_at(int fd, uint64_t offset, void *buffer, size_t size)
{
	return pread(fd, buffer, size, (off_t)offset) == (ssize_t)size;
}

/* Compilers sign .comment, which is the one section of merged strings that is small and unloaded.
 */
static bool names_rustc(int fd, const Elf64_Shdr *section)
{
	char text[1024];

	return section->sh_flags == (SHF_MERGE | SHF_STRINGS) && section->sh_size <= sizeof(text) &&
	       read_at(fd, section->sh_offset, text, section->sh_size) &&
	       memmem(text, section->sh_size, "rustc", strlen("rustc"));
}

static bool find_tables(struct search *search)
{
	Elf64_Shdr sections[MAX_SECTIONS];
	bool is_rust = false;
	Elf64_Ehdr header;

	if (!read_at(search->fd, 0, &header, sizeof(header)) || header.e_shnum > MAX_SECTIONS ||
	    !read_at(search->fd, header.e_shoff, sections, header.e_shnum * sizeof(*sections)))
		return false;
	for (size_t i = 0; i < header.e_shnum; i++) {
		if (sections[i].sh_type == SHT_SYMTAB && sections[i].sh_link < header.e_shnum) {
			search->symbols = sections[i];
			search->names = sections[sections[i].sh_link];
		}
	}
	for (size_t i = 0; search->names.sh_size > MAX_NAMES_OF_ANY_FILE && i < header.e_shnum; i++)
		is_rust |= names_rustc(search->fd, &sections[i]);
	return search->symbols.sh_size && search->symbols.sh_size <= MAX_TABLE &&
	       search->names.sh_size <= (is_rust ? MAX_TABLE : MAX_NAMES_OF_ANY_FILE);
}

static void find_name(struct search *search, const char *name)
{
	size_t length = strlen(name) + 1;
	char block[BLOCK_SIZE];

	for (uint64_t at = 0; at < search->names.sh_size; at += sizeof(block) - (length - 1)) {
		size_t size = MIN(sizeof(block), search->names.sh_size - at);

		if (!read_at(search->fd, search->names.sh_offset + at, block, size))
			return;
		for (const char *found = block;
		     search->match_count < MAX_MATCHES &&
		     (found = memmem(found, block + size - found, name, length));
		     found += length)
			search->matches[search->match_count++] = at + (found - block);
	}
}

static bool has_name(const struct search *search, const Elf64_Sym *symbol, const char *name)
{
	for (size_t i = 0; i < search->match_count; i++) {
		uint64_t before = search->matches[i] - symbol->st_name;
		char prefix[MAX_NAME] = "", mangled[MAX_NAME];

		if (before >= sizeof(prefix))
			continue;
		snprintf(mangled, sizeof(mangled), "_R*___rustc%zu", strlen(name));
		if (!before || (read_at(search->fd, search->names.sh_offset + symbol->st_name,
					prefix, before) &&
				strlen(prefix) == before && matches_any(prefix, mangled)))
			return true;
	}
	return false;
}

uint64_t rust_symbol_find(int fd, const char *name)
{
	Elf64_Sym symbols[BLOCK_SIZE / sizeof(Elf64_Sym)];
	struct search search = { .fd = fd };

	if (find_tables(&search))
		find_name(&search, name);
	for (uint64_t at = 0; search.match_count && at < search.symbols.sh_size;
	     at += sizeof(symbols)) {
		size_t size = MIN(sizeof(symbols), search.symbols.sh_size - at);

		if (!read_at(fd, search.symbols.sh_offset + at, symbols, size))
			return 0;
		for (const Elf64_Sym *symbol = symbols; symbol < symbols + size / sizeof(*symbol);
		     symbol++)
			if (ELF64_ST_TYPE(symbol->st_info) == STT_FUNC &&
			    symbol->st_shndx != SHN_UNDEF && has_name(&search, symbol, name))
				return symbol->st_value;
	}
	return 0;
}
