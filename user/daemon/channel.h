/*
 * Messages over a stream socket: bytes, and any number of descriptors. These return 0 or -errno,
 * which is -ETIMEDOUT past the deadline, and -EPIPE if the other end has gone.
 */
#pragma once

#include "base/strbuf.h"
#include "base/vec.h"

#define NO_DEADLINE UINT64_MAX

int channel_send(int socket, const struct strbuf *bytes, const int_vec *fds, uint64_t deadline);
/* With fds NULL, it accepts none. -EMSGSIZE, at once, if there are more than `limit` bytes. */
int channel_receive(int socket, size_t limit, struct strbuf *bytes, int_vec *fds,
		    uint64_t deadline);
