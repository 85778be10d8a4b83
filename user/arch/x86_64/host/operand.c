#include "arch/operand.h"

#include <ctype.h>
#include <stdio.h>
#include <strings.h>

#include "base/text.h"

/*
 * AT&T and Intel syntax spell the same few parts in many orders: 8+sym(%rip), sym(,%rax,8),
 * QWORD PTR sym[rip+8], dword ptr [rbp + 4*rax - 20]. So this reads an operand as a sum of terms,
 * and lets the punctuation say only whether it is in memory.
 */
struct parser {
	const char *at;
	struct operand *operand;
	bool negative;	  /* the next number */
	bool after_comma; /* AT&T: what follows is the index, then its scale */
	bool memory, immediate, pc_relative, intel;
	unsigned int pending_scale; /* Intel: 4*rax */
	unsigned int registers;
};

/* Finds a register by any of its names, such as "eax" or "ah". */
static bool register_by_name(const char *name, enum ft_slot *slot, unsigned int *size,
			     bool *high_byte)
{
	/* For 8, 4, 2 and 1 bytes, then for the second byte. */
	static const char *const names[FT_SLOTS][5] = {
		[FT_RAX] = { "rax", "eax", "ax", "al", "ah" },
		[FT_RDX] = { "rdx", "edx", "dx", "dl", "dh" },
		[FT_RCX] = { "rcx", "ecx", "cx", "cl", "ch" },
		[FT_RBX] = { "rbx", "ebx", "bx", "bl", "bh" },
		[FT_RSI] = { "rsi", "esi", "si", "sil" },
		[FT_RDI] = { "rdi", "edi", "di", "dil" },
		[FT_RBP] = { "rbp", "ebp", "bp", "bpl" },
		[FT_SP] = { "rsp", "esp", "sp", "spl" },
		[FT_R8] = { "r8", "r8d", "r8w", "r8b" },
		[FT_R9] = { "r9", "r9d", "r9w", "r9b" },
		[FT_R10] = { "r10", "r10d", "r10w", "r10b" },
		[FT_R11] = { "r11", "r11d", "r11w", "r11b" },
		[FT_R12] = { "r12", "r12d", "r12w", "r12b" },
		[FT_R13] = { "r13", "r13d", "r13w", "r13b" },
		[FT_R14] = { "r14", "r14d", "r14w", "r14b" },
		[FT_R15] = { "r15", "r15d", "r15w", "r15b" },
		[FT_PC] = { "rip" },
	};

	for (*slot = 0; *slot < FT_SLOTS; ++*slot) {
		for (unsigned int i = 0; i < ARRAY_SIZE(*names); i++) {
			*high_byte = i == 4;
			*size = *high_byte ? 1 : 8 >> i;
			if (streq(name, names[*slot][i]))
				return true;
		}
	}
	return false;
}

static bool is_name_character(char c)
{
	return isalnum((unsigned char)c) || c == '_' || c == '.' || c == '$' || (c & 0x80);
}

static bool take_name(struct parser *p, char *name, size_t size)
{
	size_t length = 0;

	while (is_name_character(p->at[length]))
		length++;
	snprintf(name, size, "%.*s", (int)length, p->at);
	p->at += length;
	return length && length < size;
}

static bool take(struct parser *p, char c)
{
	p->at += strspn(p->at, " ");
	if (*p->at != c)
		return false;
	p->at++;
	return true;
}

static bool take_scale(struct parser *p, unsigned int *scale)
{
	p->at += strspn(p->at, " ");
	if (!*p->at || !strchr("1248", *p->at))
		return false;
	*scale = *p->at++ - '0';
	return true;
}

static bool add_register(struct parser *p, const char *name)
{
	struct operand *operand = p->operand;
	unsigned int scale = p->pending_scale;
	enum ft_slot slot;

	if (streq(name, "fs")) {
		operand->thread_local = p->memory = true;
		return take(p, ':');
	}
	if (p->negative ||
	    !register_by_name(name, &slot, &operand->register_size, &operand->high_byte))
		return false;
	if (slot == FT_PC) {
		p->pc_relative = true;
		return true;
	}
	if ((take(p, '*') || (p->after_comma && take(p, ','))) && !take_scale(p, &scale))
		return false;
	p->pending_scale = 0;
	p->registers++;
	if (!scale && !p->after_comma && operand->base == FT_ZERO) {
		operand->base = slot;
		return true;
	}
	if (operand->index != FT_ZERO)
		return false;
	operand->index = slot;
	operand->scale = MAX(scale, 1);
	return true;
}

static bool add_number(struct parser *p)
{
	char *end;
	uint64_t value = strtoull(p->at, &end, 0);

	p->at = end;
	if (is_name_character(*end))
		return false;
	if (take(p, '*')) {
		p->pending_scale = value;
		return value >= 1 && value <= 8;
	}
	value = p->negative ? -value : value;
	p->operand->displacement = (int64_t)((uint64_t)p->operand->displacement + value);
	p->negative = false;
	return true;
}

static bool is_intel_register(const char *name)
{
	enum ft_slot slot;
	unsigned int size;
	bool high;

	return register_by_name(name, &slot, &size, &high) ||
	       matches_any(name, "fs gs [xyz]mm[0-9] [xyz]mm[0-9][0-9] st");
}

/* A keyword, a register without its %, or a symbol. */
static bool add_name(struct parser *p)
{
	struct operand *operand = p->operand;
	char name[sizeof(operand->symbol)];

	if (!take_name(p, name, sizeof(name)))
		return false;
	if (!strncasecmp(p->at, " ptr", 4)) {
		p->at += 4;
		p->memory = true;
		return true;
	}
	if (!strcasecmp(name, "offset") && *p->at == ' ') {
		p->at += starts_with(p->at, " FLAT:") ? 6 : 0;
		p->immediate = true;
		return true;
	}
	if (p->intel && is_intel_register(name))
		return add_register(p, name);
	if (operand->symbol[0] || p->negative)
		return false;
	memcpy(operand->symbol, name, sizeof(name));
	if (*p->at != '@')
		return true;
	p->at++;
	return take_name(p, name, sizeof(name)) && !strcasecmp(name, "tpoff") &&
	       operand->thread_local;
}

static bool add_term(struct parser *p)
{
	char name[16], c = *p->at;

	if (isdigit((unsigned char)c))
		return add_number(p);
	if (c != '$' && is_name_character(c))
		return add_name(p);
	p->at++;
	switch (c) {
	case '%':
		return take_name(p, name, sizeof(name)) && add_register(p, name);
	case '$':
		p->immediate = true;
		return true;
	case '-':
		p->negative = !p->negative;
		return true;
	case ',':
		p->after_comma = true;
		return p->memory;
	case '(':
	case '[':
		p->memory = true;
		return strchr(p->at, c == '(' ? ')' : ']');
	default:
		return strchr("+)] ", c);
	}
}

bool operand_parse(const char *text, struct operand *operand)
{
	struct parser p = { .at = text, .operand = operand, .intel = !strchr(text, '%') };

	*operand = (struct operand){ .base = FT_ZERO, .index = FT_ZERO };
	if (!text[strspn(text, "$+-,()[] ")])
		return false;
	while (*p.at)
		if (!add_term(&p))
			return false;
	if (p.negative || p.pending_scale || (p.pc_relative && !operand->symbol[0]))
		return false;

	if (p.immediate) {
		operand->kind = OPERAND_CONSTANT;
		return !p.memory && !p.registers;
	}
	if (p.memory || operand->symbol[0]) {
		operand->kind = OPERAND_MEMORY;
		return !p.registers || operand->register_size == sizeof(uint64_t);
	}
	/* A bare number is Intel's constant: no compiler uses AT&T's absolute address. */
	operand->kind = p.registers ? OPERAND_REGISTER : OPERAND_CONSTANT;
	return !p.registers || (p.registers == 1 && !operand->displacement && !operand->scale);
}
