/* Loads and stores. */
#include <inttypes.h>

#include "arch/aarch64/encoding.h"

enum direction {
	STORE,
	LOAD,
	PREFETCH
};

/* What moves between memory and one register. */
struct transfer {
	enum direction direction;
	unsigned int shift; /* the size in memory is 1 << shift */
	char letter;	    /* of the register */
	bool sign_extends;
};

enum indexing {
	OFFSET,
	PRE_INDEX,
	POST_INDEX
};

static bool is_vector(const struct decoding *d)
{
	return bit(d, 26);
}

static struct transfer vector_transfer(bool loads, unsigned int shift)
{
	return (struct transfer){ .direction = loads, .shift = shift, .letter = "bhsdq"[shift] };
}

static struct transfer general_transfer(bool loads, unsigned int shift)
{
	return (struct transfer){ .direction = loads, .shift = shift, .letter = "wwwx"[shift] };
}

static struct transfer signed_transfer(unsigned int shift, char letter)
{
	return (struct transfer){
		.direction = LOAD, .shift = shift, .letter = letter, .sign_extends = true
	};
}

/* Reads the fields that most forms with one register share. */
static bool read_transfer(const struct decoding *d, struct transfer *t)
{
	unsigned int shift = bits(d, 31, 30);

	if (is_vector(d)) {
		*t = vector_transfer(bit(d, 22), bit(d, 23) ? 4 : shift);
		return !bit(d, 23) || !shift;
	}
	*t = bit(d, 23) ? signed_transfer(shift, bit(d, 22) ? 'w' : 'x')
			: general_transfer(bit(d, 22), shift);
	if (t->sign_extends && shift == 3)
		t->direction = PREFETCH;
	return !(t->sign_extends && shift >= 2 && bit(d, 22));
}

static bool is_general(const struct transfer *t)
{
	return t->letter == 'x' || t->letter == 'w';
}

static bool is_whole_register(const struct transfer *t)
{
	return t->letter == 'x' && t->shift == 3;
}

static const char *size_suffix(const struct transfer *t)
{
	static const char *const plain[] = { "b", "h", "", "" };
	static const char *const extending[] = { "sb", "sh", "sw", "" };

	return is_general(t) ? (t->sign_extends ? extending : plain)[t->shift] : "";
}

static void print_prefetch(const struct decoding *d, const char *name)
{
	static const char *const purposes[] = { "pld", "pli", "pst" };

	if (bits(d, 4, 3) == 3 || bits(d, 2, 1) == 3)
		PRINT(d, "%s #0x%02x", name, number_at(d, RD));
	else
		PRINT(d, "%s %sl%u%s", name, purposes[bits(d, 4, 3)], bits(d, 2, 1) + 1,
		      bit(d, 0) ? "strm" : "keep");
}

/* Prints the name, of which `middle` follows "ld" or "st", and the register. */
static void print_transfer(const struct decoding *d, const struct transfer *t, const char *middle)
{
	if (t->direction == PREFETCH) {
		print_prefetch(d, *middle == 'u' ? "prfum" : "prfm");
		return;
	}
	PRINT(d, "%s%s%s", t->direction == LOAD ? "ld" : "st", middle, size_suffix(t));
	a64_print_register(d, " ", t->letter, number_at(d, RD));
}

static struct memory_access *add_transfer(const struct decoding *d, const struct transfer *t)
{
	struct instruction *instruction = d->instruction;
	enum reg reg = is_general(t) ? register_or_zero(d, RD) : REGISTER_NONE;
	struct memory_access *access =
		a64_add_access(d, register_or_sp(d, RN), 1U << t->shift, t->direction == STORE);

	if (t->direction == PREFETCH) {
		instruction->access_count = 0;
	} else if (t->direction == LOAD) {
		mark_written(d, reg);
		if (is_whole_register(t) && reg != REGISTER_NONE) {
			instruction->kind = INSTRUCTION_LOAD;
			instruction->destination = reg;
		}
	} else if (is_whole_register(t)) {
		instruction->source = reg;
		instruction->source_size = sizeof(uint64_t);
	}
	return access;
}

static void add_second(const struct decoding *d, const struct transfer *t)
{
	d->instruction->accesses->size *= 2;
	if (is_general(t) && t->direction == LOAD)
		mark_written(d, register_or_zero(d, RT2));
	if (is_whole_register(t))
		d->instruction->second = register_or_zero(d, RT2);
	a64_print_register(d, ", ", t->letter, number_at(d, RT2));
}

static bool set_offset(const struct decoding *d, enum indexing indexing, int64_t offset)
{
	struct memory_access *access = d->instruction->accesses;

	access->displacement = indexing == POST_INDEX ? 0 : offset;
	if (indexing != OFFSET) {
		access->writeback = offset;
		mark_written(d, access->base);
	}
	a64_print_pointer(d, ", [", RN);
	if (indexing == POST_INDEX)
		PRINT(d, "], #%" PRId64, offset);
	else if (offset || indexing == PRE_INDEX)
		PRINT(d, ", #%" PRId64 "]%s", offset, indexing == PRE_INDEX ? "!" : "");
	else
		PRINT(d, "]");
	return true;
}

/* Atomic and ordered accesses must be aligned to their size. */
static bool set_aligned_offset(const struct decoding *d, int64_t offset)
{
	d->instruction->accesses->alignment = d->instruction->accesses->size;
	return set_offset(d, OFFSET, offset);
}

static bool read_scaled(const struct decoding *d)
{
	struct transfer t;

	if (!read_transfer(d, &t))
		return false;
	print_transfer(d, &t, "r");
	add_transfer(d, &t);
	return set_offset(d, OFFSET, bits(d, 21, 10) << t.shift);
}

static bool read_unscaled(const struct decoding *d)
{
	static const struct {
		const char *middle;
		enum indexing indexing;
	} modes[] = { { "ur", OFFSET }, { "r", POST_INDEX }, { "tr", OFFSET }, { "r", PRE_INDEX } };
	enum {
		UNPRIVILEGED = 2
	};
	unsigned int mode = bits(d, 11, 10);
	struct transfer t;

	if (!read_transfer(d, &t) || (t.direction == PREFETCH && mode) ||
	    (is_vector(d) && mode == UNPRIVILEGED))
		return false;
	print_transfer(d, &t, modes[mode].middle);
	add_transfer(d, &t);
	return set_offset(d, modes[mode].indexing, signed_bits(d, 20, 12));
}

static bool read_indexed(const struct decoding *d)
{
	bool wide = bit(d, 13), is_signed = bit(d, 15), scaled = bit(d, 12);
	struct memory_access *access;
	struct transfer t;

	if (!read_transfer(d, &t))
		return false;
	print_transfer(d, &t, "r");
	access = add_transfer(d, &t);
	access->index = register_or_zero(d, RM);
	access->scale = scaled ? 1U << t.shift : 1;
	access->index_width = wide ? INDEX_WHOLE : is_signed ? INDEX_SIGNED_32 : INDEX_UNSIGNED_32;
	a64_print_pointer(d, ", [", RN);
	a64_print_register(d, ", ", wide ? 'x' : 'w', number_at(d, RM));
	if (!wide || is_signed)
		PRINT(d, ", %cxt%c", is_signed ? 's' : 'u', wide ? 'x' : 'w');
	else if (scaled)
		PRINT(d, ", lsl");
	if (scaled)
		PRINT(d, " #%u", t.shift);
	PRINT(d, "]");
	return true;
}

static bool read_literal(const struct decoding *d)
{
	uint64_t address = relative_address(d, signed_bits(d, 23, 5));
	unsigned int operation = bits(d, 31, 30);
	struct memory_access *access;
	struct transfer t;

	if (is_vector(d) && operation == 3)
		return false;
	t = is_vector(d)    ? vector_transfer(true, 2 + operation)
	    : operation < 2 ? general_transfer(true, 2 + operation)
			    : signed_transfer(2, 'x');
	if (operation == 3)
		t.direction = PREFETCH;
	print_transfer(d, &t, "r");
	access = add_transfer(d, &t);
	access->base = REGISTER_NONE;
	access->displacement = (int64_t)address;
	PRINT(d, ", 0x%" PRIx64, address);
	return true;
}

static bool read_pair(const struct decoding *d)
{
	static const enum indexing modes[] = { OFFSET, POST_INDEX, OFFSET, PRE_INDEX };
	unsigned int operation = bits(d, 31, 30), mode = bits(d, 24, 23);
	bool loads = bit(d, 22), with_tag = !is_vector(d) && operation == 1 && !loads;
	struct transfer t;

	if (operation == 3 || (!is_vector(d) && operation == 1 && !mode))
		return false;
	t = is_vector(d)	      ? vector_transfer(loads, 2 + operation)
	    : operation == 1 && loads ? signed_transfer(2, 'x')
				      : general_transfer(loads, operation ? 3 : 2);
	print_transfer(d, &t, with_tag ? "gp" : mode ? "p" : "np");
	add_transfer(d, &t);
	add_second(d, &t);
	if (with_tag) {
		d->instruction->extension = "MTE";
		d->instruction->accesses->alignment = 16;
	}
	return set_offset(d, modes[mode], signed_bits(d, 21, 15) * (with_tag ? 16 : 1 << t.shift));
}

/* ldraa and ldrab, whose base is signed */
static bool read_authenticated(const struct decoding *d)
{
	struct transfer t = general_transfer(true, 3);
	int64_t words = (int64_t)bits(d, 20, 12) - (bit(d, 22) ? 512 : 0);

	print_transfer(d, &t, bit(d, 23) ? "rab" : "raa");
	add_transfer(d, &t);
	return set_offset(d, bit(d, 11) ? PRE_INDEX : OFFSET, words * 8);
}

static bool read_exclusive(const struct decoding *d)
{
	struct transfer t = general_transfer(bit(d, 22), bits(d, 31, 30));
	bool loads = t.direction == LOAD, pair = bit(d, 21);
	const char *order = !bit(d, 15) ? "" : loads ? "a" : "l";

	PRINT(d, "%s%sx%c%s ", loads ? "ld" : "st", order, pair ? 'p' : 'r', size_suffix(&t));
	if (!loads) {
		mark_written(d, register_or_zero(d, RM));
		a64_print_register(d, "", 'w', number_at(d, RM));
	}
	a64_print_register(d, loads ? "" : ", ", t.letter, number_at(d, RD));
	add_transfer(d, &t);
	if (pair)
		add_second(d, &t);
	return set_aligned_offset(d, 0);
}

static bool set_ordered(const struct decoding *d, const struct transfer *t, const char *middle,
			int64_t offset)
{
	print_transfer(d, t, middle);
	add_transfer(d, t);
	return set_aligned_offset(d, offset);
}

static bool read_ordered(const struct decoding *d)
{
	static const char *const middles[2][2] = { { "llr", "lr" }, { "lar", "ar" } };
	struct transfer t = general_transfer(bit(d, 22), bits(d, 31, 30));

	return set_ordered(d, &t, middles[bit(d, 22)][bit(d, 15)], 0);
}

static bool read_weakly_ordered(const struct decoding *d)
{
	struct transfer t = general_transfer(true, bits(d, 31, 30));

	return set_ordered(d, &t, "apr", 0);
}

static bool read_ordered_unscaled(const struct decoding *d)
{
	struct transfer t;

	return read_transfer(d, &t) && t.direction != PREFETCH &&
	       set_ordered(d, &t, t.direction == LOAD ? "apur" : "lur", signed_bits(d, 20, 12));
}

/* cas, and casp, each of whose operands is an even register and the next */
static bool read_compare_and_swap(const struct decoding *d)
{
	unsigned int count = bit(d, 23) ? 1 : 2, expected = number_at(d, RM);
	struct transfer t = general_transfer(false, bits(d, 31, 30) + (count == 2 ? 2 : 0));

	if (expected % count || number_at(d, RD) % count)
		return false;
	PRINT(d, "cas%s%s%s%s", count == 2 ? "p" : "", bit(d, 22) ? "a" : "", bit(d, 15) ? "l" : "",
	      size_suffix(&t));
	for (unsigned int number = expected; number < expected + count; number++) {
		mark_written(d, number == SP_OR_ZERO ? REGISTER_NONE : A64_X(number));
		a64_print_register(d, number == expected ? " " : ", ", t.letter, number);
	}
	for (unsigned int i = 0; i < count; i++)
		a64_print_register(d, ", ", t.letter, number_at(d, RD) + i);
	a64_add_access(d, register_or_sp(d, RN), count << t.shift, true);
	return set_aligned_offset(d, 0);
}

static bool read_atomic(const struct decoding *d)
{
	static const char *const names[] = { "add",  "clr",  "eor",  "set", "smax",
					     "smin", "umax", "umin", "swp" };
	struct transfer t = general_transfer(false, bits(d, 31, 30));
	bool swaps = bit(d, 15), acquires = bit(d, 23);
	bool has_result = swaps || acquires || number_at(d, RD) != SP_OR_ZERO;

	if (bits(d, 15, 12) >= ARRAY_SIZE(names))
		return false;
	if (!swaps)
		PRINT(d, "%s", has_result ? "ld" : "st");
	PRINT(d, "%s%s%s%s", names[bits(d, 15, 12)], acquires ? "a" : "", bit(d, 22) ? "l" : "",
	      size_suffix(&t));
	a64_print_register(d, " ", t.letter, number_at(d, RM));
	if (has_result)
		a64_print_register(d, ", ", t.letter, number_at(d, RD));
	mark_written(d, register_or_zero(d, RD));
	a64_add_access(d, register_or_sp(d, RN), 1U << t.shift, true);
	return set_aligned_offset(d, 0);
}

static void print_vector_list(const struct decoding *d, unsigned int count, const char *shape)
{
	unsigned int first = number_at(d, RD);

	if (count > 2 && first + count <= 32) {
		PRINT(d, " {v%u.%s-v%u.%s}", first, shape, first + count - 1, shape);
		return;
	}
	for (unsigned int i = 0; i < count; i++)
		PRINT(d, "%sv%u.%s", i ? ", " : " {", (first + i) % 32, shape);
	PRINT(d, "}");
}

static const char *vector_shape(const struct decoding *d)
{
	static const char *const shapes[] = { "8b", "16b", "4h", "8h", "2s", "4s", "1d", "2d" };

	return shapes[bits(d, 11, 10) << 1 | bit(d, 30)];
}

static bool add_structures(const struct decoding *d, unsigned int size)
{
	a64_add_access(d, register_or_sp(d, RN), size, !bit(d, 22));
	if (bit(d, 23) && number_at(d, RM) == SP_OR_ZERO)
		return set_offset(d, POST_INDEX, size);
	set_offset(d, OFFSET, 0);
	if (bit(d, 23)) {
		mark_written(d, register_or_sp(d, RN));
		a64_print_register(d, ", ", 'x', number_at(d, RM));
	}
	return true;
}

/* ld1 to ld4 and st1 to st4, of whole registers */
static bool read_structures(const struct decoding *d)
{
	static const struct {
		uint8_t members, registers;
	} layouts[16] = { [0] = { 4, 4 }, [2] = { 1, 4 }, [4] = { 3, 3 }, [6] = { 1, 3 },
			  [7] = { 1, 1 }, [8] = { 2, 2 }, [10] = { 1, 2 } };
	unsigned int members = layouts[bits(d, 15, 12)].members;
	unsigned int registers = layouts[bits(d, 15, 12)].registers;

	if (!members || (members > 1 && bits(d, 11, 10) == 3 && !bit(d, 30)))
		return false;
	PRINT(d, "%s%u", bit(d, 22) ? "ld" : "st", members);
	print_vector_list(d, registers, vector_shape(d));
	return add_structures(d, registers * (bit(d, 30) ? 16 : 8));
}

/* The same of one lane, or into every lane */
static bool read_one_structure(const struct decoding *d)
{
	static const char *const lanes[] = { "b", "h", "s", "d" };
	unsigned int members = (bit(d, 13) << 1 | bit(d, 21)) + 1, shift = bits(d, 15, 14);
	unsigned int position = bit(d, 30) << 3 | bits(d, 12, 10);

	if (shift == 3) {
		if (!bit(d, 22) || bit(d, 12))
			return false;
		PRINT(d, "ld%ur", members);
		print_vector_list(d, members, vector_shape(d));
		return add_structures(d, members << bits(d, 11, 10));
	}
	if (shift == 2 && bit(d, 10)) {
		shift = 3;
		position--;
	}
	if (position % (1U << shift))
		return false;
	PRINT(d, "%s%u", bit(d, 22) ? "ld" : "st", members);
	print_vector_list(d, members, lanes[shift]);
	PRINT(d, "[%u]", position >> shift);
	return add_structures(d, members << shift);
}

/* stg, stzg, st2g and stz2g, which set the tags of one or two granules of 16 bytes */
static bool read_tag_store(const struct decoding *d)
{
	static const enum indexing modes[] = { OFFSET, POST_INDEX, OFFSET, PRE_INDEX };

	if (!bits(d, 11, 10))
		return false;
	PRINT(d, "st%s%sg", bit(d, 22) ? "z" : "", bit(d, 23) ? "2" : "");
	a64_print_pointer(d, " ", RD);
	a64_add_access(d, register_or_sp(d, RN), bit(d, 23) ? 32 : 16, true)->alignment = 16;
	return set_offset(d, modes[bits(d, 11, 10)], signed_bits(d, 20, 12) * 16);
}

/* ldg, and the kernel's instructions for many tags */
static bool read_tag_load(const struct decoding *d)
{
	d->instruction->unknown_access = true;
	if (bits(d, 23, 22) != 1)
		d->instruction->kind = INSTRUCTION_PRIVILEGED;
	if (bit(d, 22))
		mark_written(d, register_or_zero(d, RD));
	return true;
}

/* These copy or set memory, and advance their operands as they go. */
static bool read_block_operation(const struct decoding *d)
{
	bool sets = bits(d, 23, 22) == 3;

	d->instruction->unknown_access = true;
	mark_written(d, register_or_zero(d, RD));
	mark_written(d, register_or_zero(d, RN));
	mark_written(d, sets ? REGISTER_NONE : register_or_zero(d, RM));
	return true;
}

/* A form that is newer than this table may change any register that it names. */
static bool read_unknown(const struct decoding *d)
{
	d->instruction->unknown_access = true;
	mark_written(d, register_or_zero(d, RD));
	mark_written(d, register_or_zero(d, RM));
	mark_written(d, register_or_sp(d, RN));
	return true;
}

static const struct form forms[] = {
	{ 0x3b000000, 0x39000000, read_scaled },
	{ 0x3a000000, 0x28000000, read_pair },
	{ 0x3b200000, 0x38000000, read_unscaled },
	{ 0x3b204c00, 0x38204800, read_indexed },
	{ 0x3b000000, 0x18000000, read_literal },
	{ 0xff200400, 0xf8200400, read_authenticated, "PAuth" },
	{ 0x3fa00000, 0x08000000, read_exclusive },
	{ 0xbfa00000, 0x88200000, read_exclusive },
	{ 0x3fa08000, 0x08808000, read_ordered },
	{ 0x3fa08000, 0x08800000, read_ordered, "LOR" },
	{ 0x3ffffc00, 0x38bfc000, read_weakly_ordered, "RCpc" },
	{ 0x3f200c00, 0x19000000, read_ordered_unscaled, "RCpc2" },
	{ 0x3fa07c00, 0x08a07c00, read_compare_and_swap, "LSE" },
	{ 0xbfa07c00, 0x08207c00, read_compare_and_swap, "LSE" },
	{ 0x3f200c00, 0x38200000, read_atomic, "LSE" },
	{ 0xbfbf0000, 0x0c000000, read_structures, "SIMD" },
	{ 0xbfa00000, 0x0c800000, read_structures, "SIMD" },
	{ 0xbf9f0000, 0x0d000000, read_one_structure, "SIMD" },
	{ 0xbf800000, 0x0d800000, read_one_structure, "SIMD" },
	{ 0xff200000, 0xd9200000, read_tag_store, "MTE" },
	{ 0xff200c00, 0xd9200000, read_tag_load, "MTE" },
	{ 0xfb200c00, 0x19000400, read_block_operation, "MOPS" },
	{ 0, 0, read_unknown, A64_UNKNOWN_SET },
};

const struct forms a64_memory_forms = { forms, ARRAY_SIZE(forms) };
