/* Events and reports as JSON Lines. docs/json.md describes the fields, which are a contract. */
#pragma once

#include "base/strbuf.h"
#include "model/crash_query.h"

void event_to_json(struct strbuf *out, const struct event *event);
void report_to_json(struct strbuf *out, const struct report *report);
void group_to_json(struct strbuf *out, const struct crash_group *group);

/* A stored crash's labels as an object, and one member of that. */
void labels_to_json(struct strbuf *out, const char *name, const struct crash_meta *meta);
void label_to_json(struct strbuf *out, const struct crash_label *label);
