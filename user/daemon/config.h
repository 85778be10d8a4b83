/* The daemon's configuration, read and checked. docs/daemon.md describes each key. */
#pragma once

#include <sys/socket.h>

#include "daemon/worker.h"
#include "export/destinations.h"
#include "store/store.h"
#include "watch/watch.h"

struct listen_address {
	const char *text; /* NULL for none */
	struct sockaddr_storage address;
	socklen_t size;
};

#define CONFIG_KEYS 56

struct config_lookup {
	const struct config_key *key;
	const char *text;
	int line;
};

/* It owns all that it points to, and does not change once loaded. Threads may share it. */
struct config {
	int references;
	struct arena arena;
	const char *path;
	struct watch_options watch;
	uint64_t ignored_kinds; /* a bit for each enum cause_kind */
	const char *host;	/* or NULL for the kernel's name */
	struct worker_options worker;
	uint64_t queue_size; /* for deaths that wait for the worker */
	struct store_options store;
	bool keep_undumpable; /* the memory of processes that are not dumpable */
	struct listen_address listen;
	struct destination destinations[DESTINATIONS];
	const char *node_root; /* or NULL for / */

	int lines[CONFIG_KEYS];
	size_t item_counts[CONFIG_KEYS];
	uint64_t hashes[CONFIG_KEYS];	   /* of the values, to see what a reload has changed */
	VEC(struct config_lookup) lookups; /* values that mean something only on this machine */
};

/* Changes nothing on the machine, and uses no network but to look up a name to listen on. */
int config_load(const char *path, struct config **config, struct error *error);
/* Its first step, which consults nothing but the file, and leaves the lookups undone. */
int config_parse(const char *path, struct config **config, struct error *error);
/* Returns it, with one more reference. The last config_release() frees it. */
struct config *config_hold(struct config *config);
void config_release(struct config *config);

/* Whether a section has the same keys and values in both. */
bool config_same_section(const struct config *a, const struct config *b, const char *section);

/* Adds to an error the place of the key, of that name in no other section, that led to it. */
int config_blame(const struct config *config, const char *key, int result, struct error *error);
