#include "arch/operand.h"

#include <ctype.h>
#include <errno.h>
#include <stdio.h>

#include "base/text.h"

#define MAX_SHIFT 4

static bool take(const char **at, const char *text)
{
	*at += strspn(*at, " ");
	if (!starts_with(*at, text))
		return false;
	*at += strlen(text);
	return true;
}

static bool is_name_character(char c)
{
	return isalnum((unsigned char)c) || c == '_' || c == '.' || c == '$' || (c & 0x80);
}

static bool take_name(const char **at, char *name, size_t size)
{
	size_t length = 0;

	*at += strspn(*at, " ");
	while (is_name_character((*at)[length]))
		length++;
	if (!length || length >= size || isdigit((unsigned char)**at))
		return false;
	snprintf(name, size, "%.*s", (int)length, *at);
	*at += length;
	return true;
}

static bool register_by_name(const char *name, enum ft_slot *slot, unsigned int *size)
{
	static const struct {
		const char *name;
		enum ft_slot slot;
	} named[] = {
		{ "sp", FT_SP },   { "wsp", FT_SP },   { "fp", FT_FP },
		{ "lr", FT_LINK }, { "xzr", FT_ZERO }, { "wzr", FT_ZERO },
	};

	*size = name[0] == 'w' ? 4 : 8;
	array_for_each(other, named) {
		if (streq(name, other->name)) {
			*slot = other->slot;
			return true;
		}
	}
	if (!matches_any(name, "[xw][0-9] [xw][12][0-9] [xw]30"))
		return false;
	*slot = FT_X(strtoul(name + 1, NULL, 10));
	return true;
}

static bool take_register(const char **at, enum ft_slot *slot, unsigned int *size)
{
	const char *after = *at;
	char name[8];

	if (!take_name(&after, name, sizeof(name)) || !register_by_name(name, slot, size))
		return false;
	*at = after;
	return true;
}

/* number: ["#"] ["-" | "+"] digits */
static bool take_number(const char **at, int64_t *number)
{
	bool negative;
	uint64_t value;
	char *end;

	take(at, "#");
	negative = take(at, "-");
	if (!negative)
		take(at, "+");
	if (!isdigit((unsigned char)**at))
		return false;
	errno = 0;
	value = strtoull(*at, &end, 0);
	*at = end;
	*number = (int64_t)(negative ? -value : value);
	return !errno;
}

/* symbol: name [("+" | "-") digits] */
static bool take_symbol(const char **at, struct operand *operand)
{
	/* The registers that a probe cannot read look like symbols. */
	if (!take_name(at, operand->symbol, sizeof(operand->symbol)) ||
	    matches_any(operand->symbol, "[xwvbhsdqzp][0-9] [xwvbhsdqzp][0-9][0-9] v[0-9]*.*"))
		return false;
	return (**at != '+' && **at != '-') || take_number(at, &operand->displacement);
}

/* After an index register: ["," ("lsl" | "sxtx" | "uxtw" | "sxtw") [number]] */
static bool take_scaling(const char **at, unsigned int index_size, struct operand *operand)
{
	int64_t shift = 0;

	operand->scale = 1;
	if (!take(at, ","))
		return index_size == 8;
	if (index_size == 4 && take(at, "uxtw"))
		operand->index_width = INDEX_UNSIGNED_32;
	else if (index_size == 4 && take(at, "sxtw"))
		operand->index_width = INDEX_SIGNED_32;
	else if (index_size != 8 || !(take(at, "lsl") || take(at, "sxtx")))
		return false;
	if (**at != ']' && (!take_number(at, &shift) || shift < 0 || shift > MAX_SHIFT))
		return false;
	operand->scale <<= shift;
	return true;
}

/* offset: register scaling | ["#"] ":lo12:" symbol | number */
static bool take_offset(const char **at, struct operand *operand)
{
	unsigned int size;

	if (take_register(at, &operand->index, &size))
		return operand->index != FT_SP && take_scaling(at, size, operand);
	operand->within_page = take(at, "#:lo12:") || take(at, ":lo12:");
	return operand->within_page ? take_symbol(at, operand)
				    : take_number(at, &operand->displacement);
}

/* operand: "[" register ["," offset] "]" | register | number | symbol */
static bool take_operand(const char **at, struct operand *operand)
{
	if (take(at, "[")) {
		operand->kind = OPERAND_MEMORY;
		return take_register(at, &operand->base, &operand->register_size) &&
		       operand->register_size == 8 && operand->base != FT_ZERO &&
		       (!take(at, ",") || take_offset(at, operand)) && take(at, "]");
	}
	if (take_register(at, &operand->base, &operand->register_size)) {
		operand->kind = OPERAND_REGISTER;
		return true;
	}
	/* No instruction reads memory at a bare symbol, so that stands for its address. */
	operand->kind = OPERAND_CONSTANT;
	if (is_name_character(**at) && !isdigit((unsigned char)**at))
		return take_symbol(at, operand);
	return take_number(at, &operand->displacement);
}

bool operand_parse(const char *text, struct operand *operand)
{
	*operand = (struct operand){ .base = FT_ZERO, .index = FT_ZERO };
	return take_operand(&text, operand) && !text[strspn(text, " ")];
}
