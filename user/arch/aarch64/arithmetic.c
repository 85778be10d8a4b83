/* Instructions that only compute. Of most, all that matters is which register they change. */
#include <inttypes.h>

#include "arch/aarch64/encoding.h"

#define MOST_ROUNDED 64 /* as the widest of the C library's loops rounds a pointer */

static bool is_wide(const struct decoding *d)
{
	return bit(d, 31);
}

static bool writes_register(const struct decoding *d)
{
	mark_written(d, register_or_zero(d, RD));
	return true;
}

static bool writes_register_or_sp(const struct decoding *d)
{
	mark_written(d, register_or_sp(d, RD));
	return true;
}

static void print_operand(const struct decoding *d, const char *before, enum register_field field,
			  bool may_be_sp)
{
	if (may_be_sp && number_at(d, field) == SP_OR_ZERO)
		PRINT(d, "%s%s", before, is_wide(d) ? "sp" : "wsp");
	else
		a64_print_register(d, before, is_wide(d) ? 'x' : 'w', number_at(d, field));
}

/* Up to the first source. `test` is the name that it has if it keeps only the flags, or NULL. */
static void print_start(const struct decoding *d, const char *name, const char *test, bool to_sp,
			bool from_sp)
{
	bool only_tests = test && number_at(d, RD) == SP_OR_ZERO;

	PRINT(d, "%s", only_tests ? test : name);
	if (!only_tests)
		print_operand(d, " ", RD, to_sp);
	print_operand(d, only_tests ? " " : ", ", RN, from_sp);
}

static void print_sum(const struct decoding *d, bool may_use_sp)
{
	static const char *const names[] = { "add", "adds", "sub", "subs" };
	static const char *const tests[] = { NULL, "cmn", NULL, "cmp" };

	print_start(d, names[bits(d, 30, 29)], tests[bits(d, 30, 29)], may_use_sp && !bit(d, 29),
		    may_use_sp);
}

static bool set_constant(const struct decoding *d, enum reg destination, uint64_t value)
{
	value = is_wide(d) ? value : (uint32_t)value;
	a64_set_copy(d, destination, REGISTER_NONE, value);
	print_operand(d, "mov ", RD, destination == REGISTER_SP);
	PRINT(d, ", #0x%" PRIx64, value);
	return true;
}

/* adr and adrp */
static bool read_address(const struct decoding *d)
{
	uint64_t offset = (uint64_t)signed_bits(d, 23, 5) << 2 | bits(d, 30, 29);
	uint64_t here = d->instruction->address;
	uint64_t address = bit(d, 31) ? (here & ~0xfffULL) + (offset << 12) : here + offset;

	a64_set_copy(d, register_or_zero(d, RD), REGISTER_NONE, address);
	a64_print_register(d, bit(d, 31) ? "adrp " : "adr ", 'x', number_at(d, RD));
	PRINT(d, ", 0x%" PRIx64, address);
	return true;
}

static bool read_add_immediate(const struct decoding *d)
{
	enum reg destination = bit(d, 29) ? register_or_zero(d, RD) : register_or_sp(d, RD);
	uint64_t amount = (uint64_t)bits(d, 21, 10) << (bit(d, 22) ? 12 : 0);

	mark_written(d, destination);
	if (is_wide(d))
		a64_set_copy(d, destination, register_or_sp(d, RN), bit(d, 30) ? -amount : amount);
	if (!amount && !bits(d, 30, 29)) {
		print_start(d, "mov", NULL, true, true);
	} else {
		print_sum(d, true);
		PRINT(d, ", #0x%" PRIx64, amount);
	}
	return true;
}

/* A rotated run of ones, repeated to fill the word. 0 if the bits make none. */
static uint64_t pattern_of(const struct decoding *d)
{
	unsigned int selector = bit(d, 22) << 6 | (~bits(d, 15, 10) & 0x3f), width, ones, rotation;
	uint64_t value;

	if (selector < 2 || (bit(d, 22) && !is_wide(d)))
		return 0;
	width = 1U << (31 - __builtin_clz(selector));
	ones = bits(d, 15, 10) % width + 1;
	rotation = bits(d, 21, 16) % width;
	if (ones == width)
		return 0;
	value = (1ULL << ones) - 1;
	for (; width < 64; width *= 2)
		value |= value << width;
	value = value >> rotation | value << (-rotation & 63);
	return is_wide(d) ? value : (uint32_t)value;
}

/* orr with the zero register */
static bool read_move_pattern(const struct decoding *d)
{
	return pattern_of(d) && set_constant(d, register_or_sp(d, RD), pattern_of(d));
}

static bool read_logic_immediate(const struct decoding *d)
{
	static const char *const names[] = { "and", "orr", "eor", "ands" };
	uint64_t pattern = pattern_of(d);
	bool sets_flags = bits(d, 30, 29) == 3;

	if (!pattern)
		return false;
	if (!bits(d, 30, 29) && is_wide(d) && !(~pattern & -pattern) && -pattern <= MOST_ROUNDED) {
		d->instruction->rounds_down = true;
		d->instruction->source = register_or_zero(d, RN);
	}
	print_start(d, names[bits(d, 30, 29)], sets_flags ? "tst" : NULL, !sets_flags, false);
	PRINT(d, ", #0x%" PRIx64, pattern);
	return sets_flags ? writes_register(d) : writes_register_or_sp(d);
}

/* Logic, add and sub, with a second register that may be shifted. */
static bool read_shifted(const struct decoding *d)
{
	static const char *const logic[] = { "and", "bic", "orr",  "orn",
					     "eor", "eon", "ands", "bics" };
	static const char *const shifts[] = { "lsl", "lsr", "asr", "ror" };

	if (bit(d, 24))
		print_sum(d, false);
	else
		print_start(d, logic[bits(d, 30, 29) << 1 | bit(d, 21)],
			    bits(d, 30, 29) == 3 && !bit(d, 21) ? "tst" : NULL, false, false);
	print_operand(d, ", ", RM, false);
	if (bits(d, 15, 10))
		PRINT(d, ", %s #%u", shifts[bits(d, 23, 22)], bits(d, 15, 10));
	return writes_register(d);
}

/* movn and movz */
static bool read_move_wide(const struct decoding *d)
{
	uint64_t value = (uint64_t)bits(d, 20, 5) << 16 * bits(d, 22, 21);

	if (bit(d, 22) && !is_wide(d))
		return false;
	return set_constant(d, register_or_zero(d, RD), bit(d, 30) ? value : ~value);
}

static bool read_move_register(const struct decoding *d)
{
	if (is_wide(d) || number_at(d, RM) == SP_OR_ZERO)
		a64_set_copy(d, register_or_zero(d, RD), register_or_zero(d, RM), 0);
	print_operand(d, "mov ", RD, false);
	print_operand(d, ", ", RM, false);
	return writes_register(d);
}

static bool read_divide(const struct decoding *d)
{
	char letter = is_wide(d) ? 'x' : 'w';

	d->instruction->kind = INSTRUCTION_DIVIDE;
	d->instruction->source = register_or_zero(d, RM);
	d->instruction->source_size = is_wide(d) ? 8 : 4;
	a64_print_register(d, bit(d, 10) ? "sdiv " : "udiv ", letter, number_at(d, RD));
	a64_print_register(d, ", ", letter, number_at(d, RN));
	a64_print_register(d, ", ", letter, number_at(d, RM));
	return writes_register(d);
}

static const struct form arithmetic[] = {
	{ 0x1f000000, 0x10000000, read_address },
	{ 0x1f800000, 0x11000000, read_add_immediate },
	{ 0xbfc00000, 0x91800000, writes_register_or_sp, "MTE" }, /* addg, subg */
	{ 0x7ff00000, 0x11c00000, writes_register, "CSSC" },	  /* smax and so on */
	{ 0x7f8003e0, 0x320003e0, read_move_pattern },
	{ 0x1f800000, 0x12000000, read_logic_immediate },
	{ 0x3f800000, 0x12800000, read_move_wide },
	{ 0x7f800000, 0x72800000, writes_register }, /* movk */
	{ 0x1f000000, 0x13000000, writes_register }, /* bit fields */

	{ 0x7fe0ffe0, 0x2a0003e0, read_move_register },
	{ 0x3fe00000, 0x0b200000, writes_register_or_sp }, /* add and sub, extended */
	{ 0x1e000000, 0x0a000000, read_shifted },
	{ 0x1fe0fc00, 0x1a000000, writes_register }, /* with carry */
	{ 0xffe07c10, 0xba000400, NULL, "FlagM" },   /* rmif */
	{ 0xffffbc1f, 0x3a00080d, NULL, "FlagM" },   /* setf */
	{ 0x3fe00410, 0x3a400000, NULL },	     /* ccmn, ccmp */
	{ 0x3fe00800, 0x1a800000, writes_register }, /* csel and so on */
	{ 0x7fe0f800, 0x1ac00800, read_divide },
	{ 0xffe0fc00, 0x9ac01000, writes_register_or_sp, "MTE" }, /* irg */
	{ 0xffe0fc00, 0x9ac01400, writes_register, "MTE" },	  /* gmi */
	{ 0xdfe0fc00, 0x9ac00000, writes_register, "MTE" },	  /* subp */
	{ 0xffe0fc00, 0x9ac03000, writes_register, "PAuth" },	  /* pacga */
	{ 0x7fe0e000, 0x1ac04000, writes_register, "CRC32" },
	{ 0x7fe0f000, 0x1ac06000, writes_register, "CSSC" },
	{ 0x7ffff800, 0x5ac01800, writes_register, "CSSC" }, /* ctz, cnt */
	{ 0x7ffffc00, 0x5ac02000, writes_register, "CSSC" }, /* abs */
	{ 0xffff0000, 0xdac10000, writes_register, "PAuth" },
	{ 0x3fe00000, 0x1ac00000, writes_register }, /* shifts, rev, clz */
	{ 0x7f000000, 0x1b000000, writes_register }, /* multiplications */
	{ 0, 0, writes_register, A64_UNKNOWN_SET },
};

const struct forms a64_arithmetic_forms = { arithmetic, ARRAY_SIZE(arithmetic) };

/* Its addresses depend on the vector length, a predicate, or a vector register. */
static bool accesses_vector(const struct decoding *d)
{
	d->instruction->unknown_access = true;
	return true;
}

static const struct form vector[] = {
	{ 0x7f26fc00, 0x1e220000, NULL, "FP" }, /* scvtf, ucvtf */
	{ 0x7f27fc00, 0x1e270000, NULL, "FP" }, /* fmov from a general register */
	{ 0xfffffc00, 0x1e7e0000, writes_register, "JSCVT" },
	{ 0x7f20fc00, 0x1e200000, writes_register, "FP" }, /* to an integer */
	{ 0x7f3e0000, 0x1e180000, writes_register, "FP" }, /* to fixed point */
	{ 0x5e000000, 0x1e000000, NULL, "FP" },
	{ 0xbfe0ec00, 0x0e002c00, writes_register, "SIMD" }, /* smov, umov */
	{ 0xff3e0c00, 0x4e280800, NULL, "AES" },
	{ 0xbfe0fc00, 0x0ee0e000, NULL, "PMULL" },
	{ 0xff208c00, 0x5e000000, NULL, "SHA" },
	{ 0xff3e0c00, 0x5e280800, NULL, "SHA" },
	{ 0xff000000, 0xce000000, NULL, "SHA3, SHA512, SM3 or SM4" },
	{ 0x9fe0fc00, 0x0e809400, NULL, "DotProd" },
	{ 0x9fc0f400, 0x0f80e000, NULL, "DotProd" },
	{ 0x8e000000, 0x0e000000, NULL, "SIMD" },

	{ 0xffa0f800, 0x04205000, writes_register_or_sp, "SVE" }, /* addvl, addpl */
	{ 0xffa0f800, 0x04205800, writes_register_or_sp, "SME" }, /* addsvl, addspl */
	{ 0xfffff800, 0x04bf5000, writes_register, "SVE" },	  /* rdvl */
	{ 0xfffff800, 0x04bf5800, writes_register, "SME" },	  /* rdsvl */
	{ 0xff20e000, 0x0420e000, writes_register, "SVE" },	  /* counts of elements */
	{ 0xff3fc000, 0x25208000, writes_register, "SVE" },	  /* cntp */
	{ 0xff38fa00, 0x25288800, writes_register, "SVE" },	  /* incp and so on */
	{ 0xff2ee000, 0x0520a000, writes_register, "SVE" },	  /* lasta and so on */
	{ 0x9e000000, 0x84000000, accesses_vector, "SVE" },
	{ 0x1e000000, 0x04000000, NULL, "SVE" },
	{ 0xfe000000, 0xe0000000, accesses_vector, "SME" },
	{ 0xfe800000, 0xa0000000, accesses_vector, "SME" },
	{ 0xffff8fe0, 0xc04c03e0, writes_register, "SME" }, /* movt */
	{ 0x9e000000, 0x80000000, NULL, "SME" },
};

const struct forms a64_vector_forms = { vector, ARRAY_SIZE(vector) };
