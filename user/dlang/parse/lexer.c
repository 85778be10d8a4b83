#include "dlang/parse/lexer.h"

#include <ctype.h>
#include <errno.h>
#include <limits.h>

#include "base/text.h"

#define MAX_WORD_LENGTH 1023

/* Longer ones first. */
static const char *const punctuation[] = {
	"...", "<<=", ">>=", "->", "++", "--", "<<", ">>", "<=", ">=", "==", "!=",
	"&&",  "||",  "^^",  "+=", "-=", "*=", "/=", "%=", "&=", "|=", "^=",
};

static bool is_word_character(char c)
{
	return isalnum((unsigned char)c) || c == '_';
}

static size_t word_length(const char *text)
{
	size_t length = 0;

	while (is_word_character(text[length]))
		length++;
	return length;
}

/* The first of C's types for such a constant that holds it. */
static struct d_type *integer_type(struct d_types *types, uint64_t value, bool is_decimal,
				   const char *suffix)
{
	bool is_unsigned = strpbrk(suffix, "uU"), is_long = strpbrk(suffix, "lL");

	if (!is_long && !is_unsigned && value <= INT_MAX)
		return types->int_type;
	if (!is_long && (is_unsigned || !is_decimal) && value <= UINT_MAX)
		return types->uint_type;
	return !is_unsigned && value <= INT64_MAX ? types->long_type : types->ulong_type;
}

static void make_integer(struct d_lexer *lexer, const char *text)
{
	struct d_compiler *c = lexer->compiler;
	struct d_token *token = &lexer->token;
	char *suffix;

	errno = 0;
	token->kind = D_TOKEN_INTEGER;
	token->text = text;
	token->value = (int64_t)strtoull(text, &suffix, 0);
	if (errno)
		d_fail(c, &token->position, "INT_OFLOW", "constant %s results in integer overflow",
		       text);
	if (isdigit((unsigned char)*suffix))
		d_fail(c, &token->position, "INT_DIGIT", "constant %s contains invalid digit %c",
		       text, *suffix);
	if (*suffix && !matches_any(suffix, "[uUlL] [uUlL][lL] [lL][uU] [uU][lL][lL] [lL][lL][uU]"))
		d_fail(c, &token->position, "SYNTAX", "syntax error near \"%s\"", text);
	token->type = integer_type(c->types, token->value, *text != '0', suffix);
}

/* An unknown escape stands for itself, backslash and all. */
static char read_character(const char **at)
{
	static const char letters[] = "abfnrtv\\\"'?", meanings[] = "\a\b\f\n\r\t\v\\\"'?";
	char c = *(*at)++, digits[4] = "";
	bool is_hex = c == '\\' && **at == 'x';
	size_t count;

	if (c != '\\' || !**at)
		return c;
	if (strchr(letters, **at))
		return meanings[strchr(letters, *(*at)++) - letters];
	count = is_hex ? MIN(strspn(*at + 1, "0123456789abcdefABCDEF"), 2)
		       : MIN(strspn(*at, "01234567"), 3);
	if (!count)
		return c;
	memcpy(digits, *at + is_hex, count);
	*at += is_hex + count;
	return (char)strtol(digits, NULL, is_hex ? 16 : 8);
}

/* Returns the size of what stands between the quotes. */
static size_t read_quoted(struct d_lexer *lexer)
{
	const char *at = lexer->next.at + 1, *end = at;
	char quote = at[-1], *text;
	size_t size = 0;

	while (*end && *end != quote && *end != '\n')
		end += d_continuation(end) ?: 1U + (*end == '\\' && end[1]);
	if (*end != quote)
		d_fail(lexer->compiler, &lexer->next, quote == '"' ? "STR_NL" : "CHR_NL",
		       "newline encountered in %s",
		       quote == '"' ? "string literal" : "character constant");
	lexer->token.text = text = arena_alloc(lexer->compiler->arena, end - at + 1);
	while (at < end) {
		if (d_continuation(at))
			at += d_continuation(at);
		else
			text[size++] = read_character(&at);
	}
	d_move_to(&lexer->next, end + 1);
	return size;
}

static void read_character_constant(struct d_lexer *lexer)
{
	struct d_compiler *c = lexer->compiler;
	struct d_token *token = &lexer->token;
	size_t size = read_quoted(lexer);
	uint64_t bits = 0;

	if (!size)
		d_fail(c, &token->position, "CHR_NULL", "empty character constant");
	if (size > sizeof(bits))
		d_fail(c, &token->position, "CHR_OFLOW", "character constant is too long");
	for (size_t i = 0; i < size; i++)
		bits = bits << 8 | (uint8_t)token->text[i];
	token->kind = D_TOKEN_INTEGER;
	token->type = size > sizeof(int) ? c->types->long_type : c->types->int_type;
	token->value = d_type_wrap(size == 1 ? c->types->char_type : token->type, bits);
}

static bool own_id(const char *name, int64_t *id)
{
	const struct d_number ids[] = {
		{ "pid", getpid() },  { "ppid", getppid() }, { "pgid", getpgid(0) },
		{ "sid", getsid(0) }, { "uid", getuid() },   { "euid", geteuid() },
		{ "gid", getgid() },  { "egid", getegid() }, {},
	};

	return d_number_find(ids, name, id);
}

/* Takes the $name or $$name at lexer->next, and returns its text. */
static const char *read_macro(struct d_lexer *lexer, bool *quoted, bool in_description)
{
	struct d_compiler *c = lexer->compiler;
	const struct d_environment *environment = &c->script->environment;
	struct d_position start = lexer->next;
	const char *at = start.at + 1, *name;
	size_t length, index;
	int64_t id = environment->target;

	*quoted = *at == '$';
	at += *quoted;
	length = strspn(at, "0123456789") ?: word_length(at);
	name = arena_copy(c->arena, at, length);
	lexer->next.at = at + length;
	if (!length)
		d_fail(c, &start, "SYNTAX", "syntax error near \"$\"");
	if (!isdigit((unsigned char)*name)) {
		if (streq(name, "target") ? !id && in_description : !own_id(name, &id))
			d_fail(c, &start, "MACRO_UNDEF", "macro variable $%s is not defined%s",
			       name, streq(name, "target") ? "; give -p PID or -c COMMAND" : "");
		return arena_printf(c->arena, "%ld", id);
	}
	index = strtoul(name, NULL, 10);
	if (!index && start.source->name)
		return start.source->name;
	if (index < environment->macros.count) {
		c->macros_used[index] = true;
		return environment->macros.items[index];
	}
	if (!c->options->defaultargs)
		d_fail(c, &start, "MACRO_UNDEF",
		       "macro argument $%s is not defined; give it after the options", name);
	return *quoted ? "" : "0";
}

static void read_macro_token(struct d_lexer *lexer)
{
	struct d_token *token = &lexer->token;
	bool quoted;
	const char *text = read_macro(lexer, &quoted, false),
		   *digits = text + (*text == '-' || *text == '+');
	size_t length = strlen(text);

	token->text = text;
	if (length > 1 && *text == '"' && text[length - 1] == '"') {
		token->kind = D_TOKEN_STRING;
		token->text = arena_copy(lexer->compiler->arena, text + 1, length - 2);
	} else if (quoted || !*digits || digits[word_length(digits)]) {
		token->kind = D_TOKEN_STRING;
	} else if (isdigit((unsigned char)*digits)) {
		make_integer(lexer, digits);
		if (*text == '-')
			token->value = d_type_wrap(token->type, -(uint64_t)token->value);
	} else {
		token->kind = digits == text ? D_TOKEN_WORD : D_TOKEN_STRING;
	}
}

static void take(struct d_lexer *lexer, enum d_token_kind kind, size_t length)
{
	lexer->token.kind = kind;
	lexer->token.text = arena_copy(lexer->compiler->arena, lexer->next.at, length);
	lexer->next.at += length;
}

static size_t punctuation_length(const char *at)
{
	array_for_each(mark, punctuation)
		if (at[0] == (*mark)[0] && starts_with(at, *mark))
			return strlen(*mark);
	return 1;
}

static void read_token(struct d_lexer *lexer)
{
	const char *at = lexer->next.at;
	size_t length = word_length(at);

	lexer->token = (struct d_token){ D_TOKEN_END, lexer->next, "" };
	d_require_ascii(lexer->compiler, &lexer->next);
	if (isdigit((unsigned char)*at)) {
		take(lexer, D_TOKEN_INTEGER, length);
		if (at[length] == '.' && at[length + 1] != '.')
			d_fail(lexer->compiler, &lexer->token.position, "SYNTAX",
			       "floating-point constants are not permitted; scale to integers");
		make_integer(lexer, lexer->token.text);
	} else if (at[length] == '`' || (*at == '$' && lexer->next.source->library)) {
		take(lexer, D_TOKEN_WORD, length + 1 + word_length(at + length + 1));
	} else if (length) {
		take(lexer, D_TOKEN_WORD, length);
	} else if (*at == '@') {
		take(lexer, D_TOKEN_AGGREGATION, 1 + word_length(at + 1));
	} else if (*at == '$') {
		read_macro_token(lexer);
	} else if (*at == '"') {
		read_quoted(lexer);
		lexer->token.kind = D_TOKEN_STRING;
	} else if (*at == '\'') {
		read_character_constant(lexer);
	} else if (*at) {
		take(lexer, D_TOKEN_PUNCTUATION, punctuation_length(at));
	}
}

void d_lexer_advance(struct d_lexer *lexer)
{
	struct d_compiler *c = lexer->compiler;
	const char *start = lexer->next.at;
	size_t length;

	while (d_skip_space(c, &lexer->next))
		d_skip_directive(c, &lexer->next);
	read_token(lexer);
	length = strlen(lexer->token.text);
	if (length > MAX_WORD_LENGTH && lexer->token.kind != D_TOKEN_STRING)
		d_fail(c, &lexer->token.position, "LIMIT", "a name may have at most %d characters",
		       MAX_WORD_LENGTH);
	d_spend(c, lexer->next.at - start + length);
}

void d_lexer_init(struct d_lexer *lexer, struct d_compiler *c, struct d_source *source)
{
	*lexer = (struct d_lexer){ c, d_source_start(source) };
	d_lexer_advance(lexer);
}

const char *d_lexer_description(struct d_lexer *lexer)
{
	struct d_compiler *c = lexer->compiler;
	char text[MAX_WORD_LENGTH + 1];
	size_t size = 0;

	lexer->next = lexer->token.position;
	while (is_word_character(*lexer->next.at) ||
	       (*lexer->next.at && !d_continuation(lexer->next.at) &&
		strchr("-<>$:.?*\\[]!`+", *lexer->next.at))) {
		bool is_macro = *lexer->next.at == '$';
		const char *piece =
			is_macro ? read_macro(lexer, &(bool){ 0 }, true) : lexer->next.at++;
		size_t length = is_macro ? strlen(piece) : 1;

		if (length >= sizeof(text) - size)
			d_fail(c, &lexer->token.position, "PDESC_INVAL",
			       "a probe description may have at most %zu characters",
			       sizeof(text) - 1);
		memcpy(text + size, piece, length);
		text[size += length] = '\0';
	}
	d_lexer_advance(lexer);
	return arena_copy(c->arena, text, size);
}
