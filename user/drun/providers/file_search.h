/* What the USDT and pid providers share as they look through one file for a script's probes. */
#pragma once

#include "drun/providers/user_probes.h"
#include "elf/module.h"
#include "usdt/engine.h"

/* One file, as it is searched on behalf of one process or of all. */
struct d_search {
	struct d_user_probes *user;
	pid_t pid;
	const char *module_name;
	struct module *module;
	struct argument_scope scope;
	struct usdt_notes notes;
	struct usdt_file *file;
	size_t unsafe; /* functions */
};

bool d_search_module_matches(const struct d_search *s, const struct d_wanted *wanted);
bool d_search_function_matches(struct d_search *s, const struct d_wanted *wanted,
			       const char *symbol);
/* Gives the probe that description's bit. Give them in the order of the descriptions. */
void d_search_want(const struct d_search *s, struct d_probe *probe, const struct d_wanted *wanted);
/*
 * Takes over the model's bits. The note gives the site's place and arguments. An unlisted model is
 * armed where its bits would have it armed, but runs no clause. May return NULL.
 */
const struct usdt_site *d_search_add_site(struct d_search *s, struct d_probe *model,
					  const struct usdt_note *note);

/* usdt.c */
void d_offer_notes(struct d_search *s);
/* lock_sites.c */
void d_offer_locks(struct d_search *s);
/* pid.c */
void d_offer_functions(struct d_search *s);
