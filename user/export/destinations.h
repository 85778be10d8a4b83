/* The places that a daemon can send crashes to. Each has a section of the configuration. */
#pragma once

#include "export/exporter.h"
#include "net/endpoint.h"

enum destination_id {
	DESTINATION_FLEET,
	DESTINATION_OTLP,
	DESTINATION_SENTRY,
	DESTINATION_WEBHOOK,
	DESTINATION_KUBERNETES,
	DESTINATIONS,
};

/* What one's section says. */
struct destination {
	bool enabled;
	struct endpoint server;
	const char *headers_file; /* or NULL */
	unsigned int include;	  /* enum excerpt_parts */
	uint64_t interval;	  /* the least time between batches that are not full */
	const char *environment;  /* or NULL */
	bool every_crash, text_only;
};

/* The settings must outlive the exporter. */
typedef int exporter_constructor(const struct destination *settings, struct exporter **exporter,
				 struct error *error);

struct destination_type {
	const char *name; /* of its section, and of its queue in the store, so never changed */
	const char *switch_key; /* the key that turns it on */
	exporter_constructor *create;
	/* It gets all that the store has. Another's queue lasts only while it is configured. */
	bool gets_backlog;
};

extern const struct destination_type destination_types[DESTINATIONS];
