/*
 * The spool is a small file beside the database, whose disk space is reserved in advance. While the
 * database takes no writes, as on a full disk, crashes are appended to it so that they outlive the
 * daemon. It holds entries without their samples. One thread at a time may use it.
 */
#pragma once

#include "store/store.h"

/* What the spool takes of a store's cap. */
static inline uint64_t spool_size(uint64_t max_size)
{
	return MIN(max_size / 32, 256 << 10);
}

/* Reserves its space, if the disk has any. */
void spool_reserve(const struct store *store);
/* False if the entry is not on disk. */
bool spool_append(struct store *store, const struct store_entry *entry);
/* Adds what an earlier daemon left, up to any record that is damaged. */
void spool_read(const struct store *store, store_entry_vec *entries);
void spool_clear(struct store *store);
