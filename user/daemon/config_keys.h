/* The keys of the configuration, and what each makes of its value. */
#pragma once

#include "daemon/config.h"
#include "daemon/config_destinations.h"

enum key_traits {
	KEY_IS_PATH = 1 << 0,	   /* set is given it from the file's own directory */
	KEY_IS_FREE_TEXT = 1 << 1, /* nearly any value would do, so a slip of syntax could pass */
	KEY_LOOKS_UP = 1 << 2,	   /* set consults the machine: its files, users or resolver */
	KEY_STANDS_ALONE =
		1 << 3, /* the part of the daemon that its section sets up does not use it */
};

struct config_key {
	const char *section, *name;
	/* The text lasts as long as the configuration does. */
	int (*set)(struct config *config, const char *text, struct error *error);
	unsigned int traits;
	size_t max_items; /* if it is a list: set is called for each, and the key may be repeated */
	destination_setter *set_destination; /* in place of set, for that of its section */
};

extern const struct config_key config_keys[CONFIG_KEYS];

/* With no section, the first of that name in any. NULL if there is none. */
const struct config_key *config_key_find(const char *section, const char *name);
int config_key_set(struct config *config, const struct config_key *key, const char *text,
		   struct error *error);

int config_take_boolean(const char *text, bool *value, struct error *error);
int config_take_duration(const char *text, uint64_t *duration, struct error *error);
