/*
 * Closes probe links without making anyone wait. Each close sleeps through kernel grace periods:
 * tens of milliseconds for a multi link, which overlap, and as long for each perf event, which
 * do not.
 */
#pragma once

#include <stdbool.h>
#include <stddef.h>

struct closer;

/* overlapping says which kind it will be given. */
struct closer *closer_create(bool overlapping);
void closer_add(struct closer *closer, int fd);
/* How many are waiting for their turn. */
size_t closer_backlog(struct closer *closer);

/* Waits for overlapping closes. The others are left to a short-lived process of their own. */
void closer_destroy(struct closer *closer);
