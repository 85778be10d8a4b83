/* Tokens, read one at a time. A copy of a lexer is a place to look ahead from or to go back to. */
#pragma once

#include "dlang/parse/source_text.h"

enum d_token_kind {
	D_TOKEN_END,
	D_TOKEN_WORD, /* an identifier or keyword; a kernel symbol has its backquote */
	D_TOKEN_AGGREGATION,
	D_TOKEN_INTEGER,
	D_TOKEN_STRING,
	D_TOKEN_PUNCTUATION,
};

struct d_token {
	enum d_token_kind kind;
	struct d_position position;
	const char *text;
	int64_t value;
	struct d_type *type;
};

struct d_lexer {
	struct d_compiler *compiler;
	struct d_position next;
	struct d_token token;
};

void d_lexer_init(struct d_lexer *lexer, struct d_compiler *c, struct d_source *source);
void d_lexer_advance(struct d_lexer *lexer);
/* Reads the current token again as a probe description, with macros replaced; or gives "". */
const char *d_lexer_description(struct d_lexer *lexer);
