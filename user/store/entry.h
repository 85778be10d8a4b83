/* A crash on its way into a store. It owns all that it points to, and may move between threads. */
#pragma once

#include "base/strbuf.h"
#include "model/labels.h"

struct store_entry {
	struct arena arena;
	const char *id, *signature, *host, *exe, *function; /* as valid UTF-8 */
	struct crash_meta meta;				    /* and so are these */
	const char *former_signature;			    /* or NULL */
	enum cause_kind kind;
	uint64_t time;
	uint32_t pid;
	int signal;
	char comm[COMM_SIZE];
	struct strbuf brief;  /* a blob */
	struct strbuf sample; /* what crash_encode() gave; empty if it cannot be a sample */
	bool new_group;	      /* set when it is stored */
	bool announced;	      /* it has been counted and logged */
	bool spooled;	      /* it is in the spool, so its id and count must not be folded away */
};

typedef VEC(struct store_entry *) store_entry_vec;

/* The entry has no sample yet. If the report has its meta, that gives its build and its count. */
struct store_entry *store_entry_create(const struct report *report, const char *boot);
/* Makes the names its labels, and copies them. */
void store_entry_set_container(struct store_entry *entry, const struct container_names *names);
void store_entry_destroy(struct store_entry *entry);
size_t store_entry_label_bytes(const struct store_entry *entry);
/* Roughly the memory that it takes. */
size_t store_entry_weight(const struct store_entry *entry);
