/* A value out of a record or a key. Addresses of code are named here, once, so keys can merge. */
#pragma once

#include "dlang/script.h"
#include "kernel/symbols.h"
#include "stack/user_stacks.h"

struct d_datum {
	const struct d_type *type;
	int64_t number; /* of a scalar; of a float, its bits */
	/* Of the others, with a NUL after them. A stack has a line for each frame. */
	const char *bytes;
	size_t size;
	bool is_constant; /* so it is the script's own, and not a target's */
};

/* What a value cannot be understood without. */
struct d_decoder {
	const struct d_options *options;
	struct kernel_symbols *kernel;
	struct user_stacks *user; /* or NULL, and then addresses in processes stay numbers */
	struct arena arena;	  /* has the names; it is emptied after each record */
	struct map frame_lines;	  /* by place */

	/* Of the current record, if it says. */
	uint64_t time;
	pid_t pid, tid;
	char comm[FT_COMM_SIZE];
	const struct ft_stack *stack;
	size_t stack_size;
	bool lacks_stack; /* of a thread that was not on the CPU */
};

void d_decoder_deinit(struct d_decoder *decoder);

/* The datum may point into `base`. */
struct d_datum d_decode(struct d_decoder *decoder, const struct d_value *value, const char *base);
/* module`function+offset */
const char *d_name_kernel_address(struct d_decoder *decoder, uint64_t address,
				  enum d_symbol_style style);

/* The words are the address, its process, and the time or 0 for the latest. */
const char *d_name_user_address(struct d_decoder *decoder, const uint64_t words[3],
				enum d_symbol_style style);
int d_datum_compare(const struct d_datum *a, const struct d_datum *b);
double d_datum_float(const struct d_datum *datum);
/* Whether it is a string, or an array of characters that holds one. */
bool d_datum_is_text(const struct d_datum *datum);
