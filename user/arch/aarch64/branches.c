/* Branches, traps and system instructions. */
#include <inttypes.h>

#include "arch/aarch64/encoding.h"

/* What nearly every CPU clears with dc zva. Only a register of the CPU itself can say. */
#define ZEROED_BLOCK_SIZE 64

static bool set_target(const struct decoding *d, enum instruction_kind kind, int64_t count)
{
	d->instruction->kind = kind;
	d->instruction->target = relative_address(d, count);
	PRINT(d, " 0x%" PRIx64, d->instruction->target);
	return true;
}

static bool read_direct(const struct decoding *d)
{
	bool links = bit(d, 31);

	mark_written(d, links ? A64_LINK : REGISTER_NONE);
	PRINT(d, "%s", links ? "bl" : "b");
	return set_target(d, links ? INSTRUCTION_CALL : INSTRUCTION_JUMP, signed_bits(d, 25, 0));
}

static bool read_conditional(const struct decoding *d)
{
	static const struct {
		const char *name;
		enum zero_test zero_test;
	} conditions[16] = {
		{ "eq", ZERO_BRANCHES },
		{ "ne", ZERO_FALLS_THROUGH },
		{ "cs" },
		{ "cc" },
		{ "mi" },
		{ "pl" },
		{ "vs" },
		{ "vc" },
		{ "hi", ZERO_FALLS_THROUGH },
		{ "ls", ZERO_BRANCHES },
		{ "ge" },
		{ "lt" },
		{ "gt", ZERO_FALLS_THROUGH },
		{ "le", ZERO_BRANCHES },
		{ "al" },
		{ "nv" },
	};
	bool always = bits(d, 3, 1) == 7;

	d->instruction->zero_test = conditions[bits(d, 3, 0)].zero_test;
	PRINT(d, "%s.%s", bit(d, 4) ? "bc" : "b", conditions[bits(d, 3, 0)].name);
	return set_target(d, always ? INSTRUCTION_JUMP : INSTRUCTION_BRANCH, signed_bits(d, 23, 5));
}

/* cbz, cbnz, tbz and tbnz */
static bool read_test(const struct decoding *d)
{
	bool one_bit = bit(d, 25), if_set = bit(d, 24), wide = bit(d, 31);

	d->instruction->zero_test = if_set ? ZERO_FALLS_THROUGH : ZERO_BRANCHES;
	d->instruction->source = register_or_zero(d, RD);
	d->instruction->source_size = wide ? 8 : 4;
	PRINT(d, "%cb%s", one_bit ? 't' : 'c', if_set ? "nz" : "z");
	a64_print_register(d, " ", wide ? 'x' : 'w', number_at(d, RD));
	PRINT(d, ",");
	if (one_bit)
		PRINT(d, " #%u,", bits(d, 31, 31) * 32 + bits(d, 23, 19));
	return set_target(d, INSTRUCTION_BRANCH, signed_bits(d, one_bit ? 18 : 23, 5));
}

static const char *key_suffix(const struct decoding *d)
{
	return !bit(d, 11) ? "" : bit(d, 10) ? "ab" : "aa";
}

static bool read_indirect(const struct decoding *d)
{
	bool links = bit(d, 21), has_modifier = bit(d, 24);

	d->instruction->kind = links ? INSTRUCTION_CALL : INSTRUCTION_JUMP;
	d->instruction->source = register_or_zero(d, RN);
	d->instruction->source_size = sizeof(uint64_t);
	mark_written(d, links ? A64_LINK : REGISTER_NONE);
	PRINT(d, "%s%s%s", links ? "blr" : "br", key_suffix(d),
	      bit(d, 11) && !has_modifier ? "z" : "");
	a64_print_register(d, " ", 'x', number_at(d, RN));
	if (has_modifier)
		a64_print_pointer(d, ", ", RD);
	return true;
}

static bool read_return(const struct decoding *d)
{
	d->instruction->kind = INSTRUCTION_RETURN;
	d->instruction->source = bit(d, 11) ? A64_LINK : register_or_zero(d, RN);
	d->instruction->source_size = sizeof(uint64_t);
	PRINT(d, "ret%s", key_suffix(d));
	d->instruction->checks_link = bit(d, 11);
	if (d->instruction->source != A64_LINK)
		a64_print_register(d, " ", 'x', number_at(d, RN));
	return true;
}

static bool read_exception_return(const struct decoding *d)
{
	d->instruction->kind = INSTRUCTION_PRIVILEGED;
	PRINT(d, "%s%s", bit(d, 21) ? "drps" : "eret", key_suffix(d));
	return true;
}

static bool read_undefined(const struct decoding *d)
{
	d->instruction->kind = INSTRUCTION_TRAP;
	PRINT(d, "udf #%u", bits(d, 15, 0));
	return true;
}

static bool read_breakpoint(const struct decoding *d)
{
	d->instruction->kind = INSTRUCTION_TRAP;
	PRINT(d, "%s #0x%x", bit(d, 21) ? "brk" : "hlt", bits(d, 20, 5));
	return true;
}

static bool read_system_call(const struct decoding *d)
{
	static const char *const names[] = { NULL, "svc", "hvc", "smc" };
	unsigned int level = bits(d, 1, 0);

	if (!level)
		return false;
	if (level == 1)
		mark_written(d, REGISTER_RESULT);
	else
		d->instruction->kind = INSTRUCTION_PRIVILEGED;
	PRINT(d, "%s #0x%x", names[level], bits(d, 20, 5));
	return true;
}

/* Signing the link register or stripping it leaves the same address there, so is no write. */
static bool read_hint(const struct decoding *d)
{
	static const char *const names[] = {
		"nop",
		"yield",
		"wfe",
		"wfi",
		"sev",
		"sevl",
		"dgh",
		"xpaclri",
		[8] = "pacia1716",
		[10] = "pacib1716",
		[12] = "autia1716",
		[14] = "autib1716",
		[16] = "esb",
		"psb csync",
		"tsb csync",
		[20] = "csdb",
		[24] = "paciaz",
		"paciasp",
		"pacibz",
		"pacibsp",
		"autiaz",
		"autiasp",
		"autibz",
		"autibsp",
		[32] = "bti",
		[34] = "bti c",
		[36] = "bti j",
		[38] = "bti jc",
	};
	enum {
		SIGNS_X17 = 1,
		CHECKS_LINK = 7,
		CHECK_FEATURES = 40
	};
	unsigned int number = bits(d, 11, 5);

	if (bits(d, 11, 8) == SIGNS_X17 && !bit(d, 5))
		mark_written(d, A64_X(17));
	d->instruction->checks_link = bits(d, 11, 7) == CHECKS_LINK;
	if (number == CHECK_FEATURES)
		mark_written(d, A64_X(16));
	if (number < ARRAY_SIZE(names) && names[number])
		PRINT(d, "%s", names[number]);
	else
		PRINT(d, "hint #0x%x", number);
	return true;
}

static bool read_barrier(const struct decoding *d)
{
	static const char *const names[8] = { [2] = "clrex", [4] = "dsb", "dmb", "isb", "sb" };
	static const char *const domains[] = { "osh", "nsh", "ish", "" };
	static const char *const accesses[] = { NULL, "ld", "st", "" };
	enum {
		DSB = 4,
		DMB,
		SB = 7,
		EVERYTHING = 15
	};
	unsigned int operation = bits(d, 7, 5), option = bits(d, 11, 8);
	bool has_domain = operation == DSB || operation == DMB;

	if (!names[operation] || (operation == SB && option))
		return false;
	if (operation == SB)
		d->instruction->extension = "SB";
	PRINT(d, "%s", names[operation]);
	if (has_domain && option == EVERYTHING)
		PRINT(d, " sy");
	else if (has_domain && accesses[option % 4])
		PRINT(d, " %s%s", domains[option / 4], accesses[option % 4]);
	else if (option != EVERYTHING && operation != SB)
		PRINT(d, " #0x%0*x", has_domain ? 2 : 1, option);
	return true;
}

/* System registers and operations are named by five numbers. */
#define SYSTEM(op0, op1, n, m, op2) ((op0) << 14 | (op1) << 11 | (n) << 7 | (m) << 3 | (op2))
#define TPIDR_EL0 SYSTEM(3, 3, 13, 0, 2)
#define DC_ZVA SYSTEM(1, 3, 7, 4, 1)

/* What Linux lets a program do. It emulates the reading of those that describe the CPU. */
enum permission {
	DENIED,
	MAY_READ,
	MAY_WRITE
};

static const struct system_name {
	const char *name;
	unsigned int number;
	enum permission permission;
	const char *extension;
} system_names[] = {
	{ "ic ialluis", SYSTEM(1, 0, 7, 1, 0) },
	{ "ic iallu", SYSTEM(1, 0, 7, 5, 0) },
	{ "dc ivac", SYSTEM(1, 0, 7, 6, 1) },
	{ "dc zva", DC_ZVA, MAY_WRITE },
	{ "dc gva", SYSTEM(1, 3, 7, 4, 3), MAY_WRITE, "MTE" },
	{ "dc gzva", SYSTEM(1, 3, 7, 4, 4), MAY_WRITE, "MTE" },
	{ "ic ivau", SYSTEM(1, 3, 7, 5, 1), MAY_READ },
	{ "dc cvac", SYSTEM(1, 3, 7, 10, 1), MAY_READ },
	{ "dc cvau", SYSTEM(1, 3, 7, 11, 1), MAY_READ },
	{ "dc cvap", SYSTEM(1, 3, 7, 12, 1), MAY_READ, "DPB" },
	{ "dc cvadp", SYSTEM(1, 3, 7, 13, 1), MAY_READ, "DPB2" },
	{ "dc civac", SYSTEM(1, 3, 7, 14, 1), MAY_READ },
	{ "midr_el1", SYSTEM(3, 0, 0, 0, 0), MAY_READ },
	{ "mpidr_el1", SYSTEM(3, 0, 0, 0, 5), MAY_READ },
	{ "revidr_el1", SYSTEM(3, 0, 0, 0, 6), MAY_READ },
	{ "id_aa64pfr0_el1", SYSTEM(3, 0, 0, 4, 0), MAY_READ },
	{ "id_aa64pfr1_el1", SYSTEM(3, 0, 0, 4, 1), MAY_READ },
	{ "id_aa64isar0_el1", SYSTEM(3, 0, 0, 6, 0), MAY_READ },
	{ "id_aa64isar1_el1", SYSTEM(3, 0, 0, 6, 1), MAY_READ },
	{ "sctlr_el1", SYSTEM(3, 0, 1, 0, 0) },
	{ "ttbr0_el1", SYSTEM(3, 0, 2, 0, 0) },
	{ "ttbr1_el1", SYSTEM(3, 0, 2, 0, 1) },
	{ "currentel", SYSTEM(3, 0, 4, 2, 2) },
	{ "vbar_el1", SYSTEM(3, 0, 12, 0, 0) },
	{ "tpidr_el1", SYSTEM(3, 0, 13, 0, 4) },
	{ "ctr_el0", SYSTEM(3, 3, 0, 0, 1), MAY_READ },
	{ "dczid_el0", SYSTEM(3, 3, 0, 0, 7), MAY_READ },
	{ "rndr", SYSTEM(3, 3, 2, 4, 0), MAY_READ, "RNG" },
	{ "rndrrs", SYSTEM(3, 3, 2, 4, 1), MAY_READ, "RNG" },
	{ "nzcv", SYSTEM(3, 3, 4, 2, 0), MAY_WRITE },
	{ "daif", SYSTEM(3, 3, 4, 2, 1) },
	{ "svcr", SYSTEM(3, 3, 4, 2, 2), MAY_WRITE, "SME" },
	{ "dit", SYSTEM(3, 3, 4, 2, 5), MAY_WRITE, "DIT" },
	{ "ssbs", SYSTEM(3, 3, 4, 2, 6), MAY_WRITE, "SSBS" },
	{ "tco", SYSTEM(3, 3, 4, 2, 7), MAY_WRITE, "MTE" },
	{ "fpcr", SYSTEM(3, 3, 4, 4, 0), MAY_WRITE },
	{ "fpsr", SYSTEM(3, 3, 4, 4, 1), MAY_WRITE },
	{ "pmcr_el0", SYSTEM(3, 3, 9, 12, 0) },
	{ "pmccntr_el0", SYSTEM(3, 3, 9, 13, 0) },
	{ "tpidr_el0", TPIDR_EL0, MAY_WRITE },
	{ "tpidrro_el0", SYSTEM(3, 3, 13, 0, 3), MAY_READ },
	{ "tpidr2_el0", SYSTEM(3, 3, 13, 0, 5), MAY_WRITE, "SME" },
	{ "cntfrq_el0", SYSTEM(3, 3, 14, 0, 0), MAY_READ },
	{ "cntpct_el0", SYSTEM(3, 3, 14, 0, 1) },
	{ "cntvct_el0", SYSTEM(3, 3, 14, 0, 2), MAY_READ },
	{ "cntvctss_el0", SYSTEM(3, 3, 14, 0, 6), MAY_READ, "ECV" },
};

static struct system_name find_system_name(const struct decoding *d)
{
	unsigned int op0 = bits(d, 20, 19), op1 = bits(d, 18, 16), n = bits(d, 15, 12);
	enum {
		DEBUG = 2,
		PROGRAMS = 3,
		COUNTERS = 9,
		TIMERS = 14
	};
	struct system_name other = { .number = bits(d, 20, 5) };

	array_for_each(known, system_names)
		if (known->number == other.number)
			return *known;
	if (other.number >= SYSTEM(3, 0, 0, 2, 0) && other.number <= SYSTEM(3, 0, 0, 7, 7)) {
		other.permission = MAY_READ;
	} else if (op0 != DEBUG && op1 == PROGRAMS && n != COUNTERS && n != TIMERS) {
		other.permission = MAY_WRITE;
		other.extension = A64_UNKNOWN_SET;
	}
	return other;
}

/* mrs and msr */
static bool read_system_register(const struct decoding *d)
{
	struct system_name system = find_system_name(d);
	bool reads = bit(d, 21);

	d->instruction->extension = system.extension;
	if (system.permission < (reads ? MAY_READ : MAY_WRITE))
		d->instruction->kind = INSTRUCTION_PRIVILEGED;
	if (reads) {
		mark_written(d, register_or_zero(d, RD));
		a64_print_register(d, "mrs ", 'x', number_at(d, RD));
	}
	if (system.number == TPIDR_EL0 && reads)
		a64_set_copy(d, register_or_zero(d, RD), REGISTER_TLS, 0);
	else if (system.number == TPIDR_EL0)
		mark_written(d, REGISTER_TLS);
	PRINT(d, "%s", reads ? ", " : "msr ");
	if (system.name)
		PRINT(d, "%s", system.name);
	else
		PRINT(d, "s%u_%u_c%u_c%u_%u", bits(d, 20, 19), bits(d, 18, 16), bits(d, 15, 12),
		      bits(d, 11, 8), bits(d, 7, 5));
	if (!reads)
		a64_print_register(d, ", ", 'x', number_at(d, RD));
	return true;
}

/* sys. Those that a program may run work on the cache line at an address, and can fault. */
static bool read_system_operation(const struct decoding *d)
{
	struct system_name system = find_system_name(d);
	bool writes = system.permission == MAY_WRITE;

	d->instruction->extension = system.extension;
	if (system.permission == DENIED)
		d->instruction->kind = INSTRUCTION_PRIVILEGED;
	else if (system.name)
		a64_add_access(d, register_or_zero(d, RD), writes ? ZEROED_BLOCK_SIZE : 1, writes);
	else
		d->instruction->unknown_access = true;
	if (system.name)
		PRINT(d, "%s", system.name);
	else
		PRINT(d, "sys #%u, C%u, C%u, #%u", bits(d, 18, 16), bits(d, 15, 12), bits(d, 11, 8),
		      bits(d, 7, 5));
	if (number_at(d, RD) != SP_OR_ZERO || d->instruction->access_count)
		a64_print_register(d, ", ", 'x', number_at(d, RD));
	return true;
}

/* msr daifset and daifclr, which mask interrupts */
static bool read_interrupt_mask(const struct decoding *d)
{
	d->instruction->kind = INSTRUCTION_PRIVILEGED;
	PRINT(d, "msr daif%s, #0x%x", bit(d, 5) ? "clr" : "set", bits(d, 11, 8));
	return true;
}

static bool is_privileged(const struct decoding *d)
{
	d->instruction->kind = INSTRUCTION_PRIVILEGED;
	return true;
}

static bool has_result(const struct decoding *d)
{
	mark_written(d, register_or_zero(d, RD));
	return true;
}

static const struct form forms[] = {
	{ 0x7c000000, 0x14000000, read_direct },
	{ 0xff000010, 0x54000000, read_conditional },
	{ 0xff000010, 0x54000010, read_conditional, "HBC" },
	{ 0x7c000000, 0x34000000, read_test },
	{ 0xffdffc1f, 0xd61f0000, read_indirect },
	{ 0xffdff81f, 0xd61f081f, read_indirect, "PAuth" },
	{ 0xffdff800, 0xd71f0800, read_indirect, "PAuth" },
	{ 0xfffffc1f, 0xd65f0000, read_return },
	{ 0xfffffbff, 0xd65f0bff, read_return, "PAuth" },
	{ 0xffdfffff, 0xd69f03e0, read_exception_return },
	{ 0xfffffbff, 0xd69f0bff, read_exception_return, "PAuth" },
	{ 0xffff0000, 0x00000000, read_undefined },
	{ 0xffe0001f, 0xd4200000, read_breakpoint },
	{ 0xffe0001f, 0xd4400000, read_breakpoint },
	{ 0xffe0001c, 0xd4000000, read_system_call },
	{ 0xffe0001c, 0xd4a00000, is_privileged }, /* dcps */
	{ 0xfffff01f, 0xd503201f, read_hint },
	{ 0xfffff01f, 0xd503301f, read_barrier },
	{ 0xffffffc0, 0xd5031000, NULL, "WFxT" },
	{ 0xfffff0df, 0xd50340df, read_interrupt_mask },
	{ 0xffffff9f, 0xd500401f, NULL, "FlagM" },
	{ 0xfffff0ff, 0xd503403f, NULL, "SSBS" },
	{ 0xfffff0ff, 0xd503405f, NULL, "DIT" },
	{ 0xfffff0ff, 0xd503407f, NULL, "SME" }, /* smstart, smstop */
	{ 0xfffff0ff, 0xd503409f, NULL, "MTE" },
	{ 0xfffef01f, 0xd500401f, is_privileged }, /* the kernel's bits of the CPU's state */
	{ 0xfff80000, 0xd5080000, read_system_operation },
	{ 0xffd00000, 0xd5100000, read_system_register },
	{ 0xfff00000, 0xd5200000, has_result, A64_UNKNOWN_SET }, /* sysl, tstart */
};

const struct forms a64_branch_forms = { forms, ARRAY_SIZE(forms) };
