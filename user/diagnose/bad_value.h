/* What the bits of a bad pointer look like. These know nothing of a process. */
#pragma once

#include "base/base.h"

/* Who fills memory with this pattern and when, or NULL if it is no such pattern. */
const char *value_poison(uint64_t value);

struct value_text {
	char text[9];
	bool utf16;
	bool certain; /* no address could look like this */
};

/* Whether the bytes spell text. A short text may still be a real address. */
bool value_as_text(uint64_t value, struct value_text *text);
