/*
 * What a script needs in order to follow processes: their probes armed as they load files, and
 * their code remembered so that addresses can be named. Most scripts need none of it.
 */
#pragma once

#include "drun/programs.h"
#include "drun/providers/user_probes.h"
#include "drun/run.h"
#include "runtime/ruby/extension.h"
#include "stack/user_stacks.h"
#include "target/armer.h"
#include "target/tracing.h"

/* Set the first five members and zero the rest. programs is NULL if probes are only listed. */
struct d_following {
	const struct d_run_options *options;
	const struct target *given;
	struct d_probes *probes;
	struct d_memory *memory;
	struct d_programs *programs;

	struct target followed; /* it borrows from `given` */
	struct tracing tracing;
	struct user_stacks stacks; /* zeroed unless the script names addresses */

	struct d_user_probes user;
	struct usdt_registry registry;
	struct armer_client client;
	struct armer *armer;
	struct arena arena;
	bool has_ruby_extension, warned_of_loss;
};

/* Finds the probes that are there now, and fails if a description can be seen to be wrong. */
int d_following_start(struct d_following *following, struct error *error);
/* In place of that: loads the programs that it would, and attaches and follows nothing. */
int d_following_load(struct d_following *following, struct error *error);
int d_following_arm(struct d_following *following, struct error *error);
/* Stops arming, and warns if there were too many sites. */
void d_following_stop(struct d_following *following);
void d_following_deinit(struct d_following *following);

/* Call it often. Appends what has been armed and disarmed, with the kernel's times. */
void d_following_catch_up(struct d_following *following, kept_event_vec *events);
/* Call it once nothing from before that time is left to name. */
void d_following_forget(struct d_following *following, uint64_t before);

/* unmatched.c */

/* Whether a description can only be met by our extension for Ruby. */
bool d_ruby_needs_extension(const struct d_wanted *wanted);
int d_explain_unmatched(struct d_following *following, struct error *error);
void d_warn_of_limit(const struct d_following *following);
/* Adds to a warning that a description never matched, if Ruby's extension was all that it lacked.
 */
void d_hint_at_extension(struct d_following *following, const struct d_description *description,
			 struct error *warning);
