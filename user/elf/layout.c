#include "elf/layout.h"

#include <unistd.h>

/* Whether a mapping from `offset` on can be a segment's. If so, it gives the bias for `start`. */
static bool bias_by_segment(const GElf_Phdr *segment, uint64_t start, uint64_t offset,
			    uint64_t *bias)
{
	*bias = start - offset + segment->p_offset - segment->p_vaddr;
	return segment->p_type == PT_LOAD &&
	       offset >= (segment->p_offset & -(uint64_t)getpagesize()) &&
	       offset < segment->p_offset + segment->p_filesz;
}

uint64_t layout_bias(const struct module *module, uint64_t start, uint64_t offset,
		     const uint64_t *earlier)
{
	uint64_t best = start - offset, bias;
	int best_rank = 0;

	/* Segments can share a page of the file, so the offset alone does not tell them apart. */
	vec_for_each(segment, &module_file(module)->segments) {
		int rank = segment->p_flags & PF_X ? 2 : 1;

		if (!bias_by_segment(segment, start, offset, &bias))
			continue;
		if (earlier && bias == *earlier)
			return bias;
		if (rank > best_rank) {
			best = bias;
			best_rank = rank;
		}
	}
	return best;
}

static bool has_code_between(const struct module *module, uint64_t start, uint64_t end)
{
	vec_for_each(segment, &module_file(module)->segments)
		if (segment->p_type == PT_LOAD && (segment->p_flags & PF_X) &&
		    start < segment->p_vaddr + segment->p_memsz && end > segment->p_vaddr)
			return true;
	return false;
}

bool layout_bias_of_moved(const struct module *module, uint64_t start, uint64_t end,
			  const struct layout_anchor *anchor, uint64_t *bias)
{
	vec_for_each(segment, &module_file(module)->segments)
		if (bias_by_segment(segment, anchor->start, anchor->offset, bias) &&
		    !!(segment->p_flags & PF_X) == anchor->executable &&
		    has_code_between(module, start - *bias, end - *bias))
			return true;
	return false;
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

/* V8 maps a part of its code again, near what it generates. The rest of the file is not there. */
static bool is_second_mapping(const struct layout *layout, const struct code_range *range)
{
	vec_for_each(other, &layout->ranges)
		if (other->module == range->module && other->bias != range->bias &&
		    other->end - other->start > range->end - range->start)
			return true;
	return false;
}

bool layout_has_instructions(const struct layout *layout, uint64_t address)
{
	const struct code_range *range = layout_find(layout, address);
	GElf_Shdr constants;

	if (!range || !range->module ||
	    !elf_file_section(module_file(range->module), ".rodata", &constants))
		return range;
	return address - range->bias - constants.sh_addr >= constants.sh_size;
}

const struct code_range *layout_owner(const struct layout *layout, uint64_t address)
{
	const struct code_range *code = layout_find(layout, address);

	if (code)
		return segment_at(code, address) ? code : NULL;
	vec_for_each(range, &layout->ranges)
		if (segment_at(range, address) && !is_second_mapping(layout, range))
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
