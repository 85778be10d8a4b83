/*
 * Finds the table. It may have no section of its own, and its header lacks some of what it takes to
 * read it. So this looks for the runtime's `moduledata`, which has all of that, by its shape.
 */
#include "base/file.h"
#include "base/text.h"
#include "runtime/go/table.h"

#define MAX_SECTIONS 128
#define MAX_SEARCHED_SIZE (16 << 20)
#define MAX_TRIES 64
#define CHECKED_TREES 8
#define MAX_CHECKED_FUNCTIONS 1024

#define MAGIC_1_18 0xfffffff0
#define MAGIC_1_20 0xfffffff1

/* The words of a moduledata. Each of the six parts is a slice: an address and twice a length. */
enum {
	MODULE_HEADER = 0,
	MODULE_NAMES = 1,
	MODULE_UNITS = 4,
	MODULE_FILES = 7,
	MODULE_VALUES = 10,
	MODULE_FUNCTIONS = 13,
	MODULE_INDEX = 16,
	MODULE_LAST_PC = 21,
	MODULE_TEXT = 22,
	MODULE_TYPES_1_18 = 35,
	MODULE_TYPES_1_20 = 37,
	MODULE_WORDS = 48,
};

struct table_header {
	uint32_t magic;
	uint8_t padding[2], instruction_size, pointer_size;
	uint64_t function_count;
};

bool go_sections_find(const struct exports *file, struct go_sections *found)
{
	Elf64_Shdr sections[MAX_SECTIONS] = {};
	char names[2048] = {};
	Elf64_Ehdr header;
	bool is_go = false;

	if (!file_read_at(file->fd, &header, sizeof(header), 0) ||
	    header.e_shstrndx >= MAX_SECTIONS ||
	    !file_read_at(file->fd, sections, MIN(header.e_shnum, MAX_SECTIONS) * sizeof(*sections),
			  header.e_shoff) ||
	    !file_read_at(file->fd, names,
			  MIN(sections[header.e_shstrndx].sh_size, sizeof(names) - 1),
			  sections[header.e_shstrndx].sh_offset))
		return false;
	*found = (struct go_sections){};
	array_for_each(section, sections) {
		const char *name = names + MIN(section->sh_name, sizeof(names) - 1);
		struct go_span span = { section->sh_addr, section->sh_size };

		is_go |= streq(name, ".go.buildinfo") && section->sh_type != SHT_NOBITS;
		found->has_symbols |= section->sh_type == SHT_SYMTAB;
		if (streq(name, ".go.module") || (streq(name, ".noptrdata") && !found->module.size))
			found->module = span;
		else if (streq(name, ".rela.dyn"))
			found->relocations = span;
	}
	return is_go;
}

/*
 * In the file, a pointer may be 0, as LLVM's linker leaves it, or wrong, as GNU's does on arm64.
 * Those to relocate come first, and in order.
 */
static uint64_t relocated(const struct exports *file, struct go_span relocations, uint64_t address)
{
	uint64_t low = 0, high = relocations.size / sizeof(Elf64_Rela);
	Elf64_Rela entry;

	while (low < high) {
		uint64_t middle = low + (high - low) / 2;

		if (!exports_read(file, relocations.address + middle * sizeof(entry), &entry,
				  sizeof(entry)))
			break;
		if (entry.r_offset == address)
			return entry.r_addend;
		if (entry.r_offset < address && !ELF64_R_SYM(entry.r_info))
			low = middle + 1;
		else
			high = middle;
	}
	return 0;
}

static bool has_module_shape(const uint64_t *words)
{
	for (int part = MODULE_NAMES; part <= MODULE_INDEX; part += 3)
		if (!words[part + 1] || words[part + 1] != words[part + 2] ||
		    words[part + 1] == words[part])
			return false;
	return true;
}

static bool has_sound_inlined_calls(struct go_table *table, const struct go_function *function,
				    int *count)
{
	uint64_t middle = function->entry + function->size / 2;
	char name[GO_NAME_SIZE];
	struct go_call call;
	int32_t size;

	/* The middle of a short one may be the padding after it. */
	if (!function->inlined_calls || !go_frame_size(table, function, middle, &size))
		return true;
	if (!go_call_at(table, function, middle, &call))
		return false;
	/* The first name is a valid one, but zeroes prove nothing. */
	*count += call.inlined && call.name;
	return !call.inlined || go_name(table, call.name, name);
}

/* Releases add members before the one for this, so try each until the trees make sense. */
static void find_function_data(struct go_table *table, const uint64_t *word, const uint64_t *end)
{
	for (; word < end; word++) {
		struct go_function function;
		int count = 0;

		table->function_data = *word;
		for (int i = 0;
		     i < MAX_CHECKED_FUNCTIONS && go_function_by_index(table, i, &function); i++) {
			if (!has_sound_inlined_calls(table, &function, &count))
				break;
			if (count == CHECKED_TREES)
				return;
		}
	}
	table->function_data = 0;
}

static struct go_span span_of(const uint64_t *slice, size_t item_size)
{
	return (struct go_span){ slice[0], slice[1] * item_size };
}

static bool read_module(struct go_table *table, struct go_span relocations, uint64_t address,
			const uint64_t *in_file)
{
	uint64_t words[MODULE_WORDS], *types;
	struct table_header header;

	for (size_t i = 0; i < MODULE_WORDS; i++)
		words[i] = relocated(&table->file, relocations, address + i * sizeof(*words))
				   ?: in_file[i];
	if (!exports_read(&table->file, words[MODULE_HEADER], &header, sizeof(header)) ||
	    (header.magic != MAGIC_1_18 && header.magic != MAGIC_1_20) ||
	    header.pointer_size != sizeof(*words) || !header.function_count ||
	    header.function_count + 1 != words[MODULE_INDEX + 1])
		return false;
	table->before_1_20 = header.magic == MAGIC_1_18;
	table->instruction_size = header.instruction_size;
	table->function_count = header.function_count;
	table->names = span_of(words + MODULE_NAMES, 1);
	table->units = span_of(words + MODULE_UNITS, sizeof(uint32_t));
	table->files = span_of(words + MODULE_FILES, 1);
	table->values = span_of(words + MODULE_VALUES, 1);
	table->functions = span_of(words + MODULE_FUNCTIONS, 1);
	table->text =
		(struct go_span){ words[MODULE_TEXT], words[MODULE_LAST_PC] - words[MODULE_TEXT] };
	types = words + (table->before_1_20 ? MODULE_TYPES_1_18 : MODULE_TYPES_1_20);
	table->types = *types;
	find_function_data(table, types + 3, words + MODULE_WORDS);
	return true;
}

bool go_table_init(struct go_table *table, const struct exports *file,
		   const struct go_sections *sections)
{
	uint64_t size = MIN(sections->module.size, MAX_SEARCHED_SIZE), words[2048 + MODULE_WORDS];
	const uint64_t step = sizeof(words) - MODULE_WORDS * sizeof(*words);
	int tries = 0;

	table->file = *file;
	for (uint64_t done = 0; done < size; done += step) {
		uint64_t address = sections->module.address + done;
		size_t count = MIN(size - done, sizeof(words)) / sizeof(*words);

		if (!exports_read(file, address, words, count * sizeof(*words)))
			break;
		for (size_t i = 0; i + MODULE_WORDS <= count; i++)
			if (has_module_shape(words + i) && ++tries <= MAX_TRIES &&
			    read_module(table, sections->relocations, address + i * sizeof(*words),
					words + i))
				return true;
	}
	return false;
}
