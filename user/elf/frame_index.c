#include "elf/frame_index.h"

#include <dwarf.h>

/* The one form that linkers write. */
struct index_header {
	uint8_t version, pointer_encoding, count_encoding, table_encoding;
	int32_t tables;
	uint32_t count;
};

/* Both are relative to the header. */
struct index_entry {
	int32_t function, table;
};

bool frame_index_find(const struct elf_file *file, uint64_t address, uint64_t *start)
{
	const GElf_Phdr *segment = elf_file_segment(file, PT_GNU_EH_FRAME);
	struct index_header header;
	struct index_entry entry;
	uint64_t low = 0;

	if (!segment ||
	    elf_file_read(file, segment->p_vaddr, &header, sizeof(header)) != sizeof(header) ||
	    header.version != 1 || header.pointer_encoding != (DW_EH_PE_pcrel | DW_EH_PE_sdata4) ||
	    header.count_encoding != DW_EH_PE_udata4 ||
	    header.table_encoding != (DW_EH_PE_datarel | DW_EH_PE_sdata4))
		return false;
	for (uint64_t high = header.count; low < high;) {
		uint64_t middle = low + (high - low) / 2;

		if (elf_file_read(file, segment->p_vaddr + sizeof(header) + middle * sizeof(entry),
				  &entry, sizeof(entry)) != sizeof(entry))
			return false;
		if (segment->p_vaddr + entry.function > address) {
			high = middle;
		} else {
			low = middle + 1;
			*start = segment->p_vaddr + entry.function;
		}
	}
	return low;
}
