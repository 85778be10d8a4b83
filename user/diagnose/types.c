#include "diagnose/types.h"

#include <dwarf.h>
#include <inttypes.h>

#define MAX_TYPE_DEPTH 16

bool type_of(Dwarf_Die *die, Dwarf_Die *type)
{
	return die_reference(die, DW_AT_type, type) && !dwarf_peel_type(type, type);
}

bool type_is_pointer(Dwarf_Die *type)
{
	int tag = dwarf_tag(type);

	return tag == DW_TAG_pointer_type || tag == DW_TAG_reference_type ||
	       tag == DW_TAG_rvalue_reference_type;
}

uint64_t type_size(Dwarf_Die *type)
{
	Dwarf_Word size;

	if (type_is_pointer(type))
		return sizeof(uint64_t);
	return dwarf_aggregate_size(type, &size) ? 0 : size;
}

/* Steps into the member that holds an offset. */
static bool enter_member(Dwarf_Die *type, uint64_t *offset, struct strbuf *path)
{
	die_for_each_child(member, type) {
		uint64_t start = die_number(&member, DW_AT_data_member_location);
		const char *name = die_string(&member, DW_AT_name);
		int tag = dwarf_tag(&member);
		Dwarf_Die inner;

		if ((tag != DW_TAG_member && tag != DW_TAG_inheritance) ||
		    dwarf_hasattr(&member, DW_AT_declaration) ||
		    dwarf_hasattr(&member, DW_AT_bit_size) || !type_of(&member, &inner) ||
		    *offset < start)
			continue;
		/* An array of no size runs on to the end. An empty base class holds nothing. */
		if (*offset - start >= type_size(&inner) &&
		    (type_size(&inner) || dwarf_tag(&inner) != DW_TAG_array_type))
			continue;
		if (tag == DW_TAG_inheritance && type_size(&inner) == 1)
			continue;
		if (name)
			strbuf_printf(path, ".%s", name);
		*offset -= start;
		*type = inner;
		return true;
	}
	return false;
}

static bool enter_element(Dwarf_Die *type, uint64_t *offset, struct strbuf *path)
{
	Dwarf_Die element, dimension;
	uint64_t size = type_of(type, &element) ? type_size(&element) : 0;

	if (!size || (!dwarf_child(type, &dimension) && !dwarf_siblingof(&dimension, &dimension)))
		return false;
	strbuf_printf(path, "[%" PRIu64 "]", *offset / size);
	*offset %= size;
	*type = element;
	return true;
}

bool type_descend(Dwarf_Die *type, uint64_t offset, struct strbuf *path)
{
	for (int depth = 0; depth < MAX_TYPE_DEPTH; depth++) {
		int tag = dwarf_tag(type);

		if (tag == DW_TAG_union_type)
			return false; /* which of its members was meant cannot be known */
		if (tag == DW_TAG_array_type) {
			if (!enter_element(type, &offset, path))
				return false;
		} else if (tag != DW_TAG_structure_type && tag != DW_TAG_class_type) {
			return offset == 0;
		} else if (!enter_member(type, &offset, path)) {
			return false;
		}
	}
	return false;
}
