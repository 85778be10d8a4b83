/* Finds what we need in the tables that libjvm.so has for debuggers. */
#include "base/text.h"
#include "runtime/hotspot/hotspot.h"

#define MAX_ENTRIES 4096
#define NAME_SIZE 48

/* The file does not have the layout of these either, but it has never changed. */
struct field_entry {
	uint64_t type, name, declared_as;
	uint32_t is_static;
	uint64_t offset, address;
};

struct type_entry {
	uint64_t name, base;
	uint32_t kinds[3];
	uint64_t size;
};

struct member {
	const char *types; /* globs, since a member may move to a base class */
	const char *name, *later_name;
};

static const struct member field_names[HOTSPOT_FIELDS] = {
	[THREAD_STACK_BASE] = { "JavaThread Thread", "_stack_base" },
	[THREAD_STACK_SIZE] = { "JavaThread Thread", "_stack_size" },
	[THREAD_ANCHOR] = { "JavaThread", "_anchor" },
	[CALL_WRAPPER_ANCHOR] = { "JavaCallWrapper", "_anchor" },
	[ANCHOR_SP] = { "JavaFrameAnchor", "_last_Java_sp" },
	[ANCHOR_PC] = { "JavaFrameAnchor", "_last_Java_pc" },
	[ANCHOR_FP] = { "JavaFrameAnchor", "_last_Java_fp" },
	[STUBS_START] = { "StubQueue", "_stub_buffer" },
	[STUBS_SIZE] = { "StubQueue", "_buffer_limit" },
	[ARRAY_LENGTH] = { "GenericGrowableArray GrowableArrayBase", "_len" },
	[ARRAY_ITEMS] = { "GrowableArray<int>", "_data" },
	[HEAP_MEMORY] = { "CodeHeap", "_memory" },
	[HEAP_SEGMENT_MAP] = { "CodeHeap", "_segmap" },
	[HEAP_SEGMENT_SHIFT] = { "CodeHeap", "_log2_segment_size" },
	[SPACE_LOW] = { "VirtualSpace", "_low" },
	[SPACE_HIGH] = { "VirtualSpace", "_high" },
	[BLOB_SIZE] = { "CodeBlob", "_size" },
	[BLOB_HEADER_SIZE] = { "CodeBlob", "_header_size" },
	[BLOB_FRAME_WORDS] = { "CodeBlob", "_frame_size" },
	[BLOB_FRAME_COMPLETE] = { "CodeBlob", "_frame_complete_offset" },
	[BLOB_DATA_OFFSET] = { "CodeBlob", "_data_offset" },
	[NMETHOD_METHOD] = { "CompiledMethod nmethod", "_method" },
	[NMETHOD_SERIAL] = { "nmethod", "_compile_id" },
	[NMETHOD_STUB_OFFSET] = { "nmethod", "_stub_offset" },
	[NMETHOD_ORIGINAL_PC] = { "nmethod", "_orig_pc_offset" },
	[NMETHOD_POINTS_OFFSET] = { "nmethod", "_scopes_pcs_offset" },
	[POINT_PC] = { "PcDesc", "_pc_offset" },
	[POINT_SCOPE] = { "PcDesc", "_scope_decode_offset" },
	[METHOD_BODY] = { "Method", "_constMethod" },
	[BODY_POOL] = { "ConstMethod", "_constants" },
	[BODY_NAME] = { "ConstMethod", "_name_index" },
	[BODY_WORDS] = { "ConstMethod", "_constMethod_size" },
	[BODY_CODE_SIZE] = { "ConstMethod", "_code_size" },
	[POOL_CLASS] = { "ConstantPool", "_pool_holder" },
	[CLASS_NAME] = { "Klass", "_name" },
	[SYMBOL_LENGTH] = { "Symbol", "_length" },
	[SYMBOL_TEXT] = { "Symbol", "_body" },
	[THREAD_LIST_LENGTH] = { "ThreadsList", "_length" },
	[THREAD_LIST_ITEMS] = { "ThreadsList", "_threads" },
	[THREAD_NEXT] = { "JavaThread", "_next" },
	[BLOB_CODE] = { "CodeBlob", "_code_begin" },
	[BLOB_CODE_OFFSET] = { "CodeBlob", "_code_offset" },
	[BLOB_MUTABLE_DATA] = { "CodeBlob", "_mutable_data" },
	[BLOB_RELOCATION_SIZE] = { "CodeBlob", "_relocation_size" },
	[NMETHOD_IMMUTABLE_DATA] = { "nmethod", "_immutable_data" },
	[NMETHOD_DEPENDENCIES_OFFSET] = { "nmethod", "_dependencies_offset" },
	[NMETHOD_SCOPES] = { "CompiledMethod", "_scopes_data_begin" },
	[NMETHOD_SCOPES_OFFSET] = { "nmethod", "_scopes_data_offset" },
	[NMETHOD_METADATA_OFFSET] = { "nmethod", "_metadata_offset" },
	[METHOD_FLAGS] = { "Method", "_flags" },
	[BODY_FLAGS] = { "ConstMethod", "_flags", "_flags._flags" },
	[POOL_SOURCE_FILE] = { "ConstantPool", "_source_file_name_index" },
	[CLASS_SOURCE_FILE] = { "InstanceKlass", "_source_file_name_index" },
};

static const struct member global_names[HOTSPOT_GLOBALS] = {
	[GLOBAL_VERSION] = { "Abstract_VM_Version", "_vm_major_version" },
	[GLOBAL_CODE_LOW] = { "CodeCache", "_low_bound" },
	[GLOBAL_CODE_HIGH] = { "CodeCache", "_high_bound" },
	[GLOBAL_CODE_HEAPS] = { "CodeCache", "_heaps" },
	[GLOBAL_INTERPRETER] = { "AbstractInterpreter", "_code" },
	[GLOBAL_CALL_STUB_RETURN] = { "StubRoutines", "_call_stub_return_address" },
	[GLOBAL_THREAD_LIST] = { "ThreadsSMRSupport", "_java_thread_list" },
	[GLOBAL_FIRST_THREAD] = { "Threads", "_thread_list" },
};

static const char *const type_names[HOTSPOT_TYPES] = {
	[TYPE_HEAP_BLOCK] = "HeapBlock", [TYPE_BLOB] = "CodeBlob",    [TYPE_NMETHOD] = "nmethod",
	[TYPE_POINT] = "PcDesc",	 [TYPE_BODY] = "ConstMethod", [TYPE_POOL] = "ConstantPool",
};

struct name {
	char text[NAME_SIZE];
};

/* Linkers leave in a pointer the address that it would have with no bias. */
static struct name read_name(const struct exports *file, uint64_t address)
{
	struct name name = {};

	return address && exports_read(file, address, name.text, NAME_SIZE - 1) ? name
										: (struct name){};
}

/* Reads an entry of the table that a variable points to. Returns its address, or 0 at the end. */
static uint64_t read_entry(const struct exports *file, uint64_t table, size_t index, void *entry,
			   size_t size)
{
	uint64_t address = table + index * size, name = 0;

	if (table && index < MAX_ENTRIES && exports_read(file, address, entry, size))
		memcpy(&name, entry, sizeof(name));
	return name ? address : 0;
}

static uint64_t find_table(const struct exports *file, const char *variable)
{
	uint64_t address = exports_find(file, variable), table;

	return address && exports_read(file, address, &table, sizeof(table)) ? table : 0;
}

/* The index of the entry among the members, or -1. */
static int find_member(const struct exports *file, const struct field_entry *entry,
		       const struct member *members, int count)
{
	struct name name = read_name(file, entry->name);

	for (int i = 0; i < count; i++)
		if ((streq(name.text, members[i].name) ||
		     streq(name.text, members[i].later_name)) &&
		    matches_any(read_name(file, entry->type).text, members[i].types))
			return i;
	return -1;
}

static uint8_t size_of(const char *declared_as)
{
	if (matches_any(declared_as, "u2 *short *int16_t"))
		return sizeof(uint16_t);
	return matches_any(declared_as, "u4 *int *int32_t") ? sizeof(uint32_t) : sizeof(uint64_t);
}

static void read_fields(struct hotspot *hotspot, const struct exports *file)
{
	uint64_t table = find_table(file, "gHotSpotVMStructs"), address;
	struct field_entry entry;

	for (size_t i = 0; (address = read_entry(file, table, i, &entry, sizeof(entry))); i++) {
		int found = entry.is_static
				    ? find_member(file, &entry, global_names, HOTSPOT_GLOBALS)
				    : find_member(file, &entry, field_names, HOTSPOT_FIELDS);

		if (found >= 0 && entry.is_static) {
			hotspot->globals[found] = entry.address;
		} else if (found >= 0) {
			hotspot->fields[found].offset_at =
				address + offsetof(struct field_entry, offset);
			hotspot->fields[found].size =
				size_of(read_name(file, entry.declared_as).text);
		}
	}
}

static void read_sizes(struct hotspot *hotspot, const struct exports *file)
{
	uint64_t table = find_table(file, "gHotSpotVMTypes");
	struct type_entry entry;

	for (size_t i = 0; read_entry(file, table, i, &entry, sizeof(entry)); i++) {
		struct name name = read_name(file, entry.name);

		for (int type = 0; type < HOTSPOT_TYPES; type++)
			if (streq(name.text, type_names[type]))
				hotspot->sizes[type] = entry.size;
	}
}

/* Release 23 moved points and scopes out of the code cache, and 25 the metadata. */
static void place_parts(struct hotspot *hotspot)
{
	static const struct part_place within[PARTS] = {
		[PART_CODE] = { BLOB_CODE },
		[PART_POINTS] = { NO_FIELD, { NMETHOD_POINTS_OFFSET } },
		[PART_POINTS_END] = { NO_FIELD, { NMETHOD_DEPENDENCIES_OFFSET } },
		[PART_SCOPES] = { NMETHOD_SCOPES },
		[PART_METADATA] = { NO_FIELD, { NMETHOD_METADATA_OFFSET } },
	};
	static const struct part_place apart[PARTS] = {
		[PART_CODE] = { NO_FIELD, { BLOB_CODE_OFFSET } },
		[PART_POINTS] = { NMETHOD_IMMUTABLE_DATA, { NMETHOD_POINTS_OFFSET } },
		[PART_POINTS_END] = { NMETHOD_IMMUTABLE_DATA, { NMETHOD_SCOPES_OFFSET } },
		[PART_SCOPES] = { NMETHOD_IMMUTABLE_DATA, { NMETHOD_SCOPES_OFFSET } },
		[PART_METADATA] = { NO_FIELD, { BLOB_DATA_OFFSET, NMETHOD_METADATA_OFFSET } },
	};

	memcpy(hotspot->parts, hotspot_has(hotspot, NMETHOD_IMMUTABLE_DATA) ? apart : within,
	       sizeof(hotspot->parts));
	if (hotspot_has(hotspot, BLOB_MUTABLE_DATA))
		hotspot->parts[PART_METADATA] =
			(struct part_place){ BLOB_MUTABLE_DATA, { BLOB_RELOCATION_SIZE } };
}

static bool lacks(const struct hotspot *hotspot, enum hotspot_field field)
{
	return field != NO_FIELD && !hotspot_has(hotspot, field);
}

bool hotspot_read_tables(struct hotspot *hotspot, const struct exports *file)
{
	bool missing;

	read_fields(hotspot, file);
	read_sizes(hotspot, file);
	place_parts(hotspot);
	missing = lacks(hotspot, BODY_FLAGS) ||
		  (lacks(hotspot, POOL_SOURCE_FILE) && lacks(hotspot, CLASS_SOURCE_FILE));
	for (enum hotspot_field field = 0; field < FIRST_OPTIONAL_FIELD; field++)
		missing |= lacks(hotspot, field);
	array_for_each(part, hotspot->parts)
		missing |= lacks(hotspot, part->pointer) || lacks(hotspot, part->offsets[0]) ||
			   lacks(hotspot, part->offsets[1]);
	for (enum hotspot_global global = 0; global < GLOBAL_THREAD_LIST; global++)
		missing |= !hotspot->globals[global];
	missing |=
		hotspot_chains_threads(hotspot)
			? !hotspot->globals[GLOBAL_FIRST_THREAD] || lacks(hotspot, THREAD_NEXT)
			: lacks(hotspot, THREAD_LIST_ITEMS) || lacks(hotspot, THREAD_LIST_LENGTH);
	array_for_each(size, hotspot->sizes)
		missing |= !*size || *size > UINT16_MAX;
	return !missing && hotspot->sizes[TYPE_POINT] == POINT_SIZE;
}
