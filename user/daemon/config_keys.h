/* The keys of the configuration, and what each makes of its value. */
#pragma once

#include "daemon/config.h"

enum key_traits {
	KEY_IS_PATH = 1 << 0,	   /* set is given it from the file's own directory */
	KEY_IS_FREE_TEXT = 1 << 1, /* nearly any value would do, so a slip of syntax could pass */
	KEY_LOOKS_UP = 1 << 2,	   /* set consults the machine: its files, users or resolver */
};

struct config_key {
	const char *section, *name;
	/* The text lasts as long as the configuration does. */
	int (*set)(struct config *config, const char *text, struct error *error);
	unsigned int traits;
	size_t max_items; /* if it is a list: set is called for each, and the key may be repeated */
};

extern const struct config_key config_keys[CONFIG_KEYS];

/* No two sections have a key with the same name. NULL if none has it. */
const struct config_key *config_key_find(const char *name);
