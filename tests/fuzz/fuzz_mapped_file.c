/*
 * A file that a target has mapped. The privileged process asks which runtime it is, where to hook
 * it, and what the kernel is to copy; the worker unpacks its DWARF, and any package of split units.
 */
#include "elf/dwarf_package.h"
#include "fuzz.h"
#include "runtime/interpreter.h"
#include "target/fatal_hooks.h"

#define INDEX_HEADER_SIZE 16
#define MAX_UNITS 8

/* The kernel runs what is written here. */
static void check_plan(int fd)
{
	struct plan plan;

	if (!interpreter_plan(fd, &plan))
		return;
	require(plan.code.steps[plan.count].operation == FT_PLAN_END);
	array_for_each(step, plan.code.steps) {
		if (step->operation == FT_PLAN_LOAD || step->operation == FT_PLAN_PEEK)
			require(step->size >= 1 && step->size <= sizeof(uint64_t));
		if (step->operation >= FT_PLAN_IF_EQUAL)
			require(step->size <= plan.count);
	}
}

/* A breakpoint goes there, so it has to be in a segment of code. */
static void check_hook(int fd)
{
	uint64_t offset = fatal_hook_find(fd).offset;
	struct exports file;
	bool is_code = false;

	if (!offset)
		return;
	require(exports_init(&file, fd));
	array_for_each(segment, file.segments)
		is_code |= segment->p_type == PT_LOAD && (segment->p_flags & PF_X) &&
			   offset - segment->p_offset < segment->p_filesz;
	require(is_code);
}

static void check_unit(const struct dwarf_image *package, uint64_t id)
{
	AUTO_STRBUF unit = {};
	const Elf64_Ehdr *header;
	const Elf64_Shdr *sections;

	if (!dwarf_package_extract(package, id, &unit))
		return;
	header = (const void *)unit.data;
	sections = (const void *)(unit.data + header->e_shoff);
	for (size_t i = 0; i < header->e_shnum; i++)
		require(sections[i].sh_offset + sections[i].sh_size <= unit.size);
}

static void check_dwarf(const struct elf_file *file, size_t size)
{
	CLEANUP(dwarf_image_deinit) struct dwarf_image image = {};
	uint64_t room = 2 * elf_unpacked_limit(size);
	struct cursor ids;

	if (dwarf_image_init(&image, file, &room))
		require(!image.bytes && !image.dwarf);
	ids = dwarf_image_section(&image, "cu_index");
	cursor_take(&ids, INDEX_HEADER_SIZE);
	for (int i = 0; i < MAX_UNITS && !ids.failed; i++)
		check_unit(&image, cursor_uint(&ids, sizeof(uint64_t)));
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
	AUTO_CLOSE int fd = input_file(data, size);
	AUTO_ELF_FILE file = elf_file_from_bytes(data, size);

	check_plan(fd);
	check_hook(fd);
	if (file)
		check_dwarf(file, size);
	return 0;
}
