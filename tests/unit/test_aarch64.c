#include <inttypes.h>

#include "arch/aarch64/aarch64.h"
#include "base/strbuf.h"
#include "unit.h"

#define ADDRESS 0x10000

static struct instruction decode(uint32_t word, char text[INSTRUCTION_TEXT_SIZE])
{
	struct instruction instruction;

	assert_true(a64_decode((const uint8_t *)&word, sizeof(word), ADDRESS, &instruction));
	assert_true(a64_format((const uint8_t *)&word, sizeof(word), ADDRESS, text));
	return instruction;
}

static void add_register(struct strbuf *out, const char *before, enum reg reg)
{
	if (reg == REGISTER_SP || reg == REGISTER_TLS)
		strbuf_printf(out, "%s%s", before, reg == REGISTER_SP ? "sp" : "tls");
	for (unsigned int number = 0; number <= 30; number++)
		if (reg == A64_X(number))
			strbuf_printf(out, "%sx%u", before, number);
}

static void add_access(struct strbuf *out, const struct memory_access *access)
{
	static const char *const widths[] = { "", "u", "s" };

	strbuf_printf(out, " %c%u[", access->writes ? 'W' : 'R', access->size);
	add_register(out, "", access->base);
	add_register(out, "+", access->index);
	if (access->index != REGISTER_NONE)
		strbuf_printf(out, "%s*%u", widths[access->index_width], access->scale);
	if (access->displacement)
		strbuf_printf(out, "%+" PRId64, access->displacement);
	strbuf_puts(out, "]");
	if (access->writeback)
		strbuf_printf(out, " moves=%" PRId64, access->writeback);
	if (access->alignment > 1)
		strbuf_printf(out, " aligned=%u", access->alignment);
}

/* All that was decoded, less what is absent. */
static void summarise(struct strbuf *out, const struct instruction *it)
{
	static const char *const kinds[] = { "other",  "call", "jump",	     "branch", "return",
					     "divide", "trap", "privileged", "copy",   "load" };
	static const char *const tests[] = { "", " if-zero", " unless-zero" };

	strbuf_printf(out, "%s %s%s", it->extension, kinds[it->kind], tests[it->zero_test]);
	add_register(out, " to=", it->destination);
	add_register(out, " from=", it->source);
	add_register(out, " second=", it->second);
	if (it->addend)
		strbuf_printf(out, " plus=%" PRId64, it->addend);
	if (it->target)
		strbuf_printf(out, " target=%#" PRIx64, it->target);
	if (it->access_count)
		add_access(out, it->accesses);
	strbuf_puts(out, it->unknown_access ? " [?]" : "");
	for (enum reg reg = 0; reg < MAX_REGISTERS; reg++)
		if (it->written >> reg & 1)
			add_register(out, " !", reg);
}

/* The words are those that GNU as makes of the texts. */
static const struct {
	uint32_t word;
	const char *text; /* in brackets if it is printed as a number */
	const char *summary;
} examples[] = {
	{ 0xf9400c41, "ldr x1, [x2, #24]", "A64 load to=x1 R8[x2+24] !x1" },
	{ 0x38dfd3e1, "ldursb w1, [sp, #-3]", "A64 other R1[sp-3] !x1" },
	{ 0x3c9e0460, "str q0, [x3], #-32", "A64 other W16[x3] moves=-32 !x3" },
	{ 0xf862d820, "ldr x0, [x1, w2, sxtw #3]", "A64 load to=x0 R8[x1+x2s*8] !x0" },
	{ 0x78224820, "strh w0, [x1, w2, uxtw]", "A64 other W2[x1+x2u*1]" },
	{ 0xfc627820, "ldr d0, [x1, x2, lsl #3]", "A64 other R8[x1+x2*8]" },
	{ 0x58000085, "ldr x5, 0x10010", "A64 load to=x5 R8[+65552] !x5" },
	{ 0xa9bd7bfd, "stp x29, x30, [sp, #-48]!",
	  "A64 other from=x29 second=x30 W16[sp-48] moves=-48 !sp" },
	{ 0xa8c37bfd, "ldp x29, x30, [sp], #48",
	  "A64 load to=x29 second=x30 R16[sp] moves=48 !x29 !sp !x30" },
	{ 0x29410440, "ldp w0, w1, [x2, #8]", "A64 other R8[x2+8] !x0 !x1" },
	{ 0xf900001f, "str xzr, [x0]", "A64 other W8[x0]" },
	{ 0xc803fc41, "stlxr w3, x1, [x2]", "A64 other from=x1 W8[x2] aligned=8 !x3" },
	{ 0xc87f8440, "ldaxp x0, x1, [x2]", "A64 load to=x0 second=x1 R16[x2] aligned=16 !x0 !x1" },
	{ 0x88dffc20, "ldar w0, [x1]", "A64 other R4[x1] aligned=4 !x0" },
	{ 0xf8bfc020, "ldapr x0, [x1]", "RCpc load to=x0 R8[x1] aligned=8 !x0" },
	{ 0x991fc020, "stlur w0, [x1, #-4]", "RCpc2 other W4[x1-4] aligned=4" },
	{ 0xc8e0fc41, "casal x0, x1, [x2]", "LSE other W8[x2] aligned=8 !x0" },
	{ 0x48647c46, "caspa x4, x5, x6, x7, [x2]", "LSE other W16[x2] aligned=16 !x4 !x5" },
	{ 0xb8e00041, "ldaddal w0, w1, [x2]", "LSE other W4[x2] aligned=4 !x1" },
	{ 0xf820305f, "stset x0, [x2]", "LSE other W8[x2] aligned=8" },
	{ 0x38208041, "swpb w0, w1, [x2]", "LSE other W1[x2] !x1" },
	{ 0x4cdf2020, "ld1 {v0.16b-v3.16b}, [x1], #64", "SIMD other R64[x1] moves=64 !x1" },
	{ 0x4da29020, "st2 {v0.s, v1.s}[3], [x1], x2", "SIMD other W8[x1] !x1" },
	{ 0x4d40cc20, "ld1r {v0.2d}, [x1]", "SIMD other R8[x1]" },
	{ 0xf87ffc20, "ldraa x0, [x1, #-8]!", "PAuth load to=x0 R8[x1-8] moves=-8 !x0 !x1" },
	{ 0xd50b7423, "dc zva, x3", "A64 other W64[x3]" },
	{ 0xf9802000, "prfm pldl1keep, [x0, #64]", "A64 other" },
	{ 0xa400a020, "(ld1b {z0.b}, p0/z, [x1])", "SVE other [?]" },
	{ 0x19010440, "(cpyfp [x0]!, [x1]!, x2!)", "MOPS other [?] !x0 !x1 !x2" },
	{ 0x97fffffe, "bl 0xfff8", "A64 call target=0xfff8 !x30" },
	{ 0xd63f0060, "blr x3", "A64 call from=x3 !x30" },
	{ 0xd73f087f, "blraa x3, sp", "PAuth call from=x3 !x30" },
	{ 0x14000400, "b 0x11000", "A64 jump target=0x11000" },
	{ 0xd61f0220, "br x17", "A64 jump from=x17" },
	{ 0xd61f085f, "braaz x2", "PAuth jump from=x2" },
	{ 0xd65f03c0, "ret", "A64 return from=x30" },
	{ 0xd65f0040, "ret x2", "A64 return from=x2" },
	{ 0xd65f0fff, "retab", "PAuth return from=x30" },
	{ 0x54000040, "b.eq 0x10008", "A64 branch if-zero target=0x10008" },
	{ 0x5400004b, "b.lt 0x10008", "A64 branch target=0x10008" },
	{ 0x35000043, "cbnz w3, 0x10008", "A64 branch unless-zero from=x3 target=0x10008" },
	{ 0xb647ffe3, "tbz x3, #40, 0xfffc", "A64 branch if-zero from=x3 target=0xfffc" },
	{ 0xd4207d00, "brk #0x3e8", "A64 trap" },
	{ 0xd4400020, "hlt #0x1", "A64 trap" },
	{ 0x00000000, "udf #0", "A64 trap" },
	{ 0xd4000001, "svc #0x0", "A64 other !x0" },
	{ 0xd4000002, "hvc #0x0", "A64 privileged" },
	{ 0xd69f03e0, "eret", "A64 privileged" },
	{ 0xd53bd040, "mrs x0, tpidr_el0", "A64 copy to=x0 from=tls !x0" },
	{ 0xd5380000, "mrs x0, midr_el1", "A64 other !x0" },
	{ 0xd5381000, "mrs x0, sctlr_el1", "A64 privileged !x0" },
	{ 0xd53be040, "mrs x0, cntvct_el0", "A64 other !x0" },
	{ 0xd51be040, "msr cntvct_el0, x0", "A64 privileged" },
	{ 0xd50342df, "msr daifset, #0x2", "A64 privileged" },
	{ 0xd5087620, "dc ivac, x0", "A64 privileged" },
	{ 0xd503233f, "paciasp", "A64 other" },
	{ 0xd503245f, "bti c", "A64 other" },
	{ 0xd503219f, "autia1716", "A64 other !x17" },
	{ 0x1ac20820, "udiv w0, w1, w2", "A64 divide from=x2 !x0" },
	{ 0x910003fd, "mov x29, sp", "A64 copy to=x29 from=sp !x29" },
	{ 0xaa1303e0, "mov x0, x19", "A64 copy to=x0 from=x19 !x0" },
	{ 0x2a1303e0, "mov w0, w19", "A64 other !x0" },
	{ 0x12800020, "mov w0, #0xfffffffe", "A64 copy to=x0 plus=4294967294 !x0" },
	{ 0xd2a000a0, "mov x0, #0x50000", "A64 copy to=x0 plus=327680 !x0" },
	{ 0xb200f3e0, "mov x0, #0x5555555555555555",
	  "A64 copy to=x0 plus=6148914691236517205 !x0" },
	{ 0x927cec01, "and x1, x0, #0xfffffffffffffff0", "A64 other from=x0 !x1" },
	{ 0x8b020c20, "add x0, x1, x2, lsl #3", "A64 other !x0" },
	{ 0x6a01001f, "tst w0, w1", "A64 other" },
	{ 0xf2800020, "(movk x0, #1)", "A64 other !x0" },
	{ 0xd14007ff, "sub sp, sp, #0x1000", "A64 copy to=sp from=sp plus=-4096 !sp" },
	{ 0xcb2863ff, "(sub sp, sp, x8)", "A64 other !sp" },
	{ 0xf100041f, "cmp x0, #0x1", "A64 other" },
	{ 0xf0000000, "adrp x0, 0x13000", "A64 copy to=x0 plus=77824 !x0" },
	{ 0x30ffffe0, "adr x0, 0xfffd", "A64 copy to=x0 plus=65533 !x0" },
	{ 0x9e660000, "(fmov x0, d0)", "FP other !x0" },
	{ 0x9e670000, "(fmov d0, x0)", "FP other" },
	{ 0x0e033c04, "(umov w4, v0.b[1])", "SIMD other !x4" },
	{ 0x04e0e3e4, "(cntd x4)", "SVE other !x4" },
	{ 0x043f57df, "(addvl sp, sp, #-2)", "SVE other !sp" },
	{ 0x9ac14c00, "(crc32x w0, w0, x1)", "CRC32 other !x0" },
};

static void each_form_is_decoded(void **state)
{
	array_for_each(example, examples) {
		char text[INSTRUCTION_TEXT_SIZE];
		struct instruction instruction = decode(example->word, text);
		AUTO_STRBUF summary = {};
		AUTO_STRBUF number = {};

		summarise(&summary, &instruction);
		strbuf_printf(&number, ".inst 0x%08x", example->word);
		assert_string_equal(text, example->text[0] == '(' ? strbuf_string(&number)
								  : example->text);
		assert_string_equal(strbuf_string(&summary), example->summary);
	}
}

static void only_the_low_half_of_a_narrow_index_counts(void **state)
{
	char text[INSTRUCTION_TEXT_SIZE];
	struct instruction is_signed = decode(0xf862d820, text),
			   is_unsigned = decode(0x78224820, text);
	struct registers regs = {};
	uint64_t address;

	register_set(&regs, A64_X(1), 0x1000);
	register_set(&regs, A64_X(2), 0x12345678fffffffe);
	assert_true(access_address(is_signed.accesses, &regs, &address));
	assert_int_equal(address, 0x1000 - 2 * 8);
	assert_true(access_address(is_unsigned.accesses, &regs, &address));
	assert_int_equal(address, 0x1000 + 0xfffffffeULL);
}

static void a_call_is_found_only_just_before_an_aligned_address(void **state)
{
	const uint32_t words[] = { 0xd503201f, 0x97fffffe, 0xd503201f }; /* nop, bl, nop */
	const uint8_t *code = (const uint8_t *)words;
	struct instruction call;

	assert_true(a64_call_before(code, 8, ADDRESS, &call));
	assert_int_equal(call.target, ADDRESS - 4 - 8);
	assert_false(a64_call_before(code, 12, ADDRESS, &call));
	assert_false(a64_call_before(code, 8, ADDRESS + 2, &call));
	assert_false(a64_call_before(code + 5, 3, ADDRESS, &call));
	assert_false(a64_decode(code, 3, ADDRESS, &call));
}

static void any_word_gives_an_instruction_that_agrees_with_itself(void **state)
{
	uint64_t seed = 7;

	for (int i = 0; i < 200000; i++) {
		char text[INSTRUCTION_TEXT_SIZE];
		struct instruction it = decode(next_random(&seed), text);
		const struct memory_access *access = it.accesses;

		assert_true(it.size == 4 && it.extension && text[0] && it.kind <= INSTRUCTION_LOAD);
		assert_true(it.written < REGISTER_BIT(MAX_REGISTERS) && it.access_count <= 1);
		if (it.kind == INSTRUCTION_COPY || it.kind == INSTRUCTION_LOAD)
			assert_true(it.written & REGISTER_BIT(it.destination));
		if (it.kind == INSTRUCTION_CALL)
			assert_int_equal(it.written, REGISTER_BIT(A64_LINK));
		if (!it.access_count)
			continue;
		assert_true(access->size && access->size <= 64 &&
			    access->size % access->alignment == 0);
		assert_true(!access->writeback || it.written & REGISTER_BIT(access->base));
		assert_true(text[0] != '.');
	}
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(each_form_is_decoded),
		cmocka_unit_test(only_the_low_half_of_a_narrow_index_counts),
		cmocka_unit_test(a_call_is_found_only_just_before_an_aligned_address),
		cmocka_unit_test(any_word_gives_an_instruction_that_agrees_with_itself),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
