#include "runtime/hotspot/jvm.h"

#define MAX_HEAPS 8
#define MAX_SEGMENT_SHIFT 16

uint64_t jvm_offset(struct jvm *jvm, enum hotspot_field field)
{
	uint64_t offset;

	if (jvm->offsets[field])
		return jvm->offsets[field] - 1;
	offset = read_word(jvm->reader, jvm->thread->bias + jvm->hotspot->fields[field].offset_at);
	if (!jvm->reader->failed)
		jvm->offsets[field] = offset + 1;
	return offset;
}

uint64_t jvm_field(struct jvm *jvm, uint64_t base, enum hotspot_field field)
{
	return read_number(jvm->reader, base + jvm_offset(jvm, field),
			   jvm->hotspot->fields[field].size);
}

uint64_t jvm_global(struct jvm *jvm, enum hotspot_global global)
{
	return read_word(jvm->reader, jvm->thread->bias + jvm->hotspot->globals[global]);
}

bool jvm_init(struct jvm *jvm, const struct interpreter *interpreter, struct script_thread *thread)
{
	uint64_t stubs;

	*jvm = (struct jvm){ .hotspot = (const struct hotspot *)interpreter,
			     .arch = interpreter->arch,
			     .thread = thread,
			     .reader = &thread->reader };
	jvm->code_low = jvm_global(jvm, GLOBAL_CODE_LOW);
	stubs = jvm->code_low ? jvm_global(jvm, GLOBAL_INTERPRETER) : 0;
	if (!stubs)
		return false;
	jvm->code_high = jvm_global(jvm, GLOBAL_CODE_HIGH);
	jvm->interpreter_low = jvm_field(jvm, stubs, STUBS_START);
	jvm->interpreter_size = jvm_field(jvm, stubs, STUBS_SIZE);
	jvm->call_stub_return = jvm_global(jvm, GLOBAL_CALL_STUB_RETURN);
	return !jvm->reader->failed;
}

uint64_t jvm_part(struct jvm *jvm, uint64_t blob, enum hotspot_part part)
{
	const struct part_place *place = &jvm->hotspot->parts[part];
	uint64_t address = place->pointer ? jvm_field(jvm, blob, place->pointer) : blob;

	array_for_each(offset, place->offsets)
		address += *offset ? jvm_field(jvm, blob, *offset) : 0;
	return address;
}

/* The segment map says, for each segment, how many to go back towards the start of its blob. */
static uint64_t find_in_heap(struct jvm *jvm, uint64_t heap, uint64_t low, uint64_t pc)
{
	uint64_t map = jvm_field(jvm, heap + jvm_offset(jvm, HEAP_SEGMENT_MAP), SPACE_LOW);
	uint64_t shift = jvm_field(jvm, heap, HEAP_SEGMENT_SHIFT), segment, back;

	if (shift > MAX_SEGMENT_SHIFT)
		return 0;
	for (segment = (pc - low) >> shift; (back = read_number(jvm->reader, map + segment, 1));
	     segment -= back)
		if (back == FREE_SEGMENT || back > segment)
			return 0;
	return low + (segment << shift) + jvm->hotspot->sizes[TYPE_HEAP_BLOCK];
}

static uint64_t find_blob(struct jvm *jvm, uint64_t pc)
{
	uint64_t list = jvm_global(jvm, GLOBAL_CODE_HEAPS);
	uint64_t heaps = jvm_field(jvm, list, ARRAY_ITEMS),
		 count = jvm_field(jvm, list, ARRAY_LENGTH);

	for (uint64_t i = 0; i < MIN(count, MAX_HEAPS); i++) {
		uint64_t heap = read_word(jvm->reader, heaps + i * JAVA_WORD);
		uint64_t space = heap + jvm_offset(jvm, HEAP_MEMORY);
		uint64_t low = jvm_field(jvm, space, SPACE_LOW);

		if (pc >= low && pc < jvm_field(jvm, space, SPACE_HIGH))
			return find_in_heap(jvm, heap, low, pc);
	}
	return 0;
}

struct java_code jvm_find_code(struct jvm *jvm, uint64_t pc)
{
	uint64_t blob, words;
	bool is_nmethod;

	if (pc == jvm->call_stub_return)
		return (struct java_code){ .kind = CODE_ENTRY };
	if (jvm_interprets(jvm, pc))
		return (struct java_code){ .kind = CODE_INTERPRETER };
	blob = jvm_has_code(jvm, pc) ? find_blob(jvm, pc) : 0;
	if (!blob)
		return (struct java_code){ .kind = CODE_UNKNOWN };
	words = jvm_field(jvm, blob, BLOB_FRAME_WORDS);
	is_nmethod = jvm_field(jvm, blob, BLOB_HEADER_SIZE) == jvm->hotspot->sizes[TYPE_NMETHOD];
	if (pc - blob > jvm_field(jvm, blob, BLOB_SIZE) || jvm->reader->failed)
		return (struct java_code){ .kind = CODE_UNKNOWN };
	words = words <= MAX_FRAME_WORDS ? words : 0;
	/* The nmethods with no frame only pass on a call through a method handle. */
	return (struct java_code){ .kind = is_nmethod && words ? CODE_NMETHOD : CODE_STUB,
				   .blob = blob,
				   .frame_size = words * JAVA_WORD };
}
