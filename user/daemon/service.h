/*
 * The running daemon. A crash goes from the main thread's watch to the analyser, the store writer
 * and the delivery, each a thread with a bounded queue before it, so that none can hold up the one
 * before.
 */
#pragma once

#include "daemon/config.h"

/* Takes over the configuration. It reloads on SIGHUP, and returns on SIGTERM or SIGINT. */
int service_run(struct config *config, struct error *error);
