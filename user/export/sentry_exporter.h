/* Exports each crash to a Sentry project, as an envelope with one event. */
#pragma once

#include "export/destinations.h"

/* No error quotes it. */
int sentry_check_dsn(const char *dsn, struct error *error);
exporter_constructor sentry_exporter_create;
