#include "elf/layout.h"

uint64_t layout_bias(const struct module *module, uint64_t start, uint64_t offset)
{
	uint64_t bias = start - offset;

	if (!elf_file_bias(module_file(module), start, offset, true, &bias))
		elf_file_bias(module_file(module), start, offset, false, &bias);
	return bias;
}

const struct code_range *layout_find(const struct layout *layout, uint64_t address)
{
	size_t rank = vec_rank(&layout->ranges, start, address);

	return rank && address < layout->ranges.items[rank - 1].end
		       ? &layout->ranges.items[rank - 1]
		       : NULL;
}

static const GElf_Phdr *segment_at(const struct code_range *range, uint64_t address)
{
	if (!range->module)
		return NULL;
	vec_for_each(segment, &module_file(range->module)->segments)
		if (segment->p_type == PT_LOAD &&
		    address - range->bias - segment->p_vaddr < segment->p_memsz)
			return segment;
	return NULL;
}

const struct code_range *layout_owner(const struct layout *layout, uint64_t address)
{
	const struct code_range *code = layout_find(layout, address);

	if (code)
		return segment_at(code, address) ? code : NULL;
	vec_for_each(range, &layout->ranges)
		if (segment_at(range, address))
			return range;
	return NULL;
}

size_t layout_read(const struct layout *layout, uint64_t address, void *buffer, size_t size)
{
	const struct code_range *range = layout_owner(layout, address);

	/* The file says nothing of what a writable segment holds now. */
	if (!range || (segment_at(range, address)->p_flags & PF_W))
		return 0;
	return elf_file_read(module_file(range->module), address - range->bias, buffer, size);
}
