/* Where records go, as text or as JSON. They are buffered until output_flush(). */
#pragma once

#include "base/error.h"
#include "model/report.h"
#include "render/timeline_text.h"

struct output_options {
	const char *path; /* or NULL for default_fd */
	int default_fd;
	bool json, verbose;
	bool brief;	   /* in text, count each probe's hits after its first few */
	bool crashes_only; /* and the summary; in JSON, `ready` too */
};

struct output {
	int fd;
	bool owns_fd, json, crashes_only;
	const char *name;
	struct page page;
	struct timeline_text timeline;
};

int output_open(struct output *output, const struct output_options *options, struct error *error);
void output_close(struct output *output);

void output_event(struct output *output, const struct event *event);
void output_crash(struct output *output, const struct report *report);
/* now is the time up to which all events have been given. */
int output_flush(struct output *output, uint64_t now, struct error *error);
