/* A stack's frames with their names. What is not known is NULL or 0. */
#pragma once

#include "base/vec.h"

/* Saved crashes hold these numbers: add only at the end. */
enum language {
	LANGUAGE_NATIVE,
	LANGUAGE_PYTHON,
	LANGUAGE_RUBY,
	LANGUAGE_PHP,
	LANGUAGE_PERL,
	LANGUAGE_JAVA,
	LANGUAGE_JAVASCRIPT,
	LANGUAGE_GO,
	LANGUAGES,
};

struct variable {
	const char *name, *value;
	bool argument;
};

/* An inlined call is a frame too, with the same address as the function that it is in. */
struct frame {
	uint64_t address;
	const char *module, *build_id;
	uint64_t offset; /* the address in the module's own terms, as addr2line takes it */
	const char *function, *file;
	uint32_t line;
	enum language language;
	bool inlined;
	bool tail_call;	   /* it left no trace on the stack, and is known from DWARF */
	bool signal_frame; /* the kernel called the frame before it, as a handler */
	bool guessed;	   /* found by searching the stack */
	bool withheld;	   /* its address, which may be any bytes, was not to leave the host */
	struct variable *variables;
	size_t variable_count;
};

/* As JSON has it. NULL for native code. */
const char *language_name(enum language language);
/* Native, if it is none that we know. */
enum language language_parse(const char *name);

/* An interpreter's frame has the address and the module of the native frame that runs it. */
static inline bool frame_is_script(const struct frame *frame)
{
	return frame->language != LANGUAGE_NATIVE && frame->language != LANGUAGE_GO;
}

struct backtrace {
	VEC(struct frame) frames; /* innermost first */
	const char *incomplete;	  /* why, or NULL if it is whole */
};
