#include "elf/exports.h"

#include <gelf.h>
#include <string.h>

#include "base/file.h"

#define MAX_DYNAMIC_ENTRIES 256
#define MAX_CHAIN 256
#define MAX_NAME_SIZE 128
#define MAX_SECTIONS 128
#define MAX_PRIVATE_SYMBOLS (1 << 17)

static void read_dynamic(struct exports *exports, const Elf64_Phdr *segment)
{
	Elf64_Dyn entries[MAX_DYNAMIC_ENTRIES] = {};

	if (!file_read_at(exports->fd, entries, MIN(segment->p_filesz, sizeof(entries)),
			  segment->p_offset))
		return;
	array_for_each(entry, entries) {
		if (entry->d_tag == DT_NULL)
			break;
		if (entry->d_tag == DT_SYMTAB)
			exports->symbols = entry->d_un.d_ptr;
		else if (entry->d_tag == DT_STRTAB)
			exports->names = entry->d_un.d_ptr;
		else if (entry->d_tag == DT_HASH)
			exports->hash = entry->d_un.d_ptr;
		else if (entry->d_tag == DT_GNU_HASH)
			exports->gnu_hash = entry->d_un.d_ptr;
	}
}

bool exports_init(struct exports *exports, int fd)
{
	Elf64_Ehdr header;

	*exports = (struct exports){ .fd = fd };
	if (!file_read_at(fd, &header, sizeof(header), 0) ||
	    memcmp(header.e_ident, ELFMAG, SELFMAG) != 0 ||
	    header.e_ident[EI_CLASS] != ELFCLASS64 ||
	    !file_read_at(fd, exports->segments,
			  MIN(header.e_phnum * sizeof(Elf64_Phdr), sizeof(exports->segments)),
			  header.e_phoff))
		return false;
	exports->machine = header.e_machine;
	array_for_each(segment, exports->segments)
		if (segment->p_type == PT_DYNAMIC)
			read_dynamic(exports, segment);
	return true;
}

bool exports_read(const struct exports *exports, uint64_t address, void *buffer, size_t size)
{
	array_for_each(segment, exports->segments) {
		uint64_t into = address - segment->p_vaddr;

		if (segment->p_type == PT_LOAD && into < segment->p_filesz &&
		    size <= segment->p_filesz - into)
			return file_read_at(exports->fd, buffer, size, segment->p_offset + into);
	}
	return false;
}

uint64_t exports_code_shift(const struct exports *exports)
{
	array_for_each(segment, exports->segments)
		if (segment->p_type == PT_LOAD && (segment->p_flags & PF_X))
			return segment->p_vaddr - segment->p_offset;
	return 0;
}

/* A word of a hash table, or 0. */
static uint32_t table_word(const struct exports *exports, uint64_t table, uint64_t index)
{
	uint32_t word;

	return exports_read(exports, table + index * sizeof(word), &word, sizeof(word)) ? word : 0;
}

static uint64_t address_if_named(const struct exports *exports, uint64_t index, const char *name)
{
	size_t size = strlen(name) + 1;
	char its_name[MAX_NAME_SIZE];
	Elf64_Sym symbol;

	if (size > sizeof(its_name) ||
	    !exports_read(exports, exports->symbols + index * sizeof(symbol), &symbol,
			  sizeof(symbol)) ||
	    !exports_read(exports, exports->names + symbol.st_name, its_name, size))
		return 0;
	return symbol.st_shndx != SHN_UNDEF && memcmp(its_name, name, size) == 0 ? symbol.st_value
										 : 0;
}

/* The header, a Bloom filter, the buckets, and each symbol's hash, odd at the end of a chain. */
static uint64_t find_by_gnu_hash(const struct exports *exports, const char *name)
{
	uint32_t hash = elf_gnu_hash(name), its_hash = 0;
	struct {
		uint32_t buckets, first_symbol, filter_words, shift;
	} header;
	uint64_t table, index, address = 0;

	if (!exports_read(exports, exports->gnu_hash, &header, sizeof(header)) || !header.buckets)
		return 0;
	table = exports->gnu_hash + sizeof(header) + header.filter_words * sizeof(uint64_t);
	index = table_word(exports, table, hash % header.buckets);
	for (int i = 0; index && !address && !(its_hash & 1) && i < MAX_CHAIN; i++) {
		its_hash = table_word(exports, table,
				      header.buckets + index + i - header.first_symbol);
		if ((its_hash | 1) == (hash | 1))
			address = address_if_named(exports, index + i, name);
	}
	return address;
}

/* Two counts, the buckets, and for each symbol the next in its chain. */
static uint64_t find_by_hash(const struct exports *exports, const char *name)
{
	uint64_t buckets = table_word(exports, exports->hash, 0), address = 0;
	uint64_t index =
		buckets ? table_word(exports, exports->hash, 2 + elf_hash(name) % buckets) : 0;

	for (int i = 0; index && !address && i < MAX_CHAIN; i++) {
		address = address_if_named(exports, index, name);
		index = table_word(exports, exports->hash, 2 + buckets + index);
	}
	return address;
}

uint64_t exports_find(const struct exports *exports, const char *name)
{
	if (exports->gnu_hash)
		return find_by_gnu_hash(exports, name);
	return exports->hash ? find_by_hash(exports, name) : 0;
}

static uint64_t search_table(int fd, const Elf64_Shdr *table, uint64_t names, const char *name,
			     uint64_t size)
{
	size_t count = MIN(table->sh_size / sizeof(Elf64_Sym), MAX_PRIVATE_SYMBOLS);
	size_t name_size = strlen(name) + 1;
	char its_name[MAX_NAME_SIZE];
	Elf64_Sym symbols[512];

	for (size_t done = 0, batch; done < count && name_size <= sizeof(its_name); done += batch) {
		batch = MIN(count - done, ARRAY_SIZE(symbols));
		if (!file_read_at(fd, symbols, batch * sizeof(*symbols),
				  table->sh_offset + done * sizeof(*symbols)))
			break;
		for (const Elf64_Sym *symbol = symbols; symbol < symbols + batch; symbol++)
			if (ELF64_ST_TYPE(symbol->st_info) == STT_OBJECT &&
			    symbol->st_size == size &&
			    file_read_at(fd, its_name, name_size, names + symbol->st_name) &&
			    memcmp(its_name, name, name_size) == 0)
				return symbol->st_value;
	}
	return 0;
}

uint64_t exports_find_private(const struct exports *exports, const char *name, uint64_t size)
{
	Elf64_Shdr sections[MAX_SECTIONS] = {};
	Elf64_Ehdr header;

	if (!file_read_at(exports->fd, &header, sizeof(header), 0) ||
	    !file_read_at(exports->fd, sections,
			  MIN(header.e_shnum * sizeof(*sections), sizeof(sections)),
			  header.e_shoff))
		return 0;
	array_for_each(section, sections)
		if (section->sh_type == SHT_SYMTAB && section->sh_link < MAX_SECTIONS)
			return search_table(exports->fd, section,
					    sections[section->sh_link].sh_offset, name, size);
	return 0;
}
