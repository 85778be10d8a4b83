/* Serves /metrics and /healthz from a thread of its own. */
#pragma once

#include "daemon/config.h"
#include "daemon/metrics.h"

struct server;

int server_start(const struct listen_address *address, struct metrics *metrics,
		 struct server **server, struct error *error);
void server_stop(struct server *server);
