/*
 * Which of a file's probes to arm: those that the user named, or else all of them. Each file is
 * read once, however many processes map it. It all belongs to the arming thread.
 */
#pragma once

#include "usdt/registry.h"

/* Where each site takes long to detach, the default is at most this many of a file's. */
#define BOUNDED_DEFAULT_SITES 24

struct chosen_site {
	const struct usdt_site *site;
	/* If set, this stands in for a companion of site's probe, and only raises its semaphore. */
	bool silent;
	struct uprobe_point point; /* but for its cookie */
};

struct usdt_file {
	struct ft_file_id id;
	const char *path;
	VEC(struct chosen_site) sites;
	string_vec offered;	    /* every PROVIDER:NAME in the file */
	bool bounded;		    /* some were left out of the default */
	uint64_t aliased_semaphore; /* an offset; see usdt_semaphore_is_aliased() */
	uint64_t start_offset;	    /* with that: of the first code to run after relocation, or 0 */
	struct arming_gaps gaps;

	int fd; /* open while it has users */
	size_t users;
	bool prearmed;
	bool not_inherited; /* by a child of the process that it is armed in */
};

void usdt_file_add_site(struct usdt_file *file, const struct usdt_site *site,
			const struct elf_file *elf, const struct usdt_note *note);
/* Raises the semaphore of the probe that a site depends on, its companion. Returns that or NULL. */
const struct usdt_note *usdt_file_add_companion(struct usdt_file *file,
						const struct usdt_site *site,
						const struct elf_file *elf,
						const struct usdt_notes *notes);

struct usdt_selection {
	struct usdt_registry *registry;
	const probe_spec_vec *specs;
	bool bounded;
	struct arena arena;
	struct map files;
	bool *spec_matched;
	bool companion_noticed;
};

void usdt_selection_init(struct usdt_selection *selection, struct usdt_registry *registry,
			 const probe_spec_vec *specs, bool bounded);
void usdt_selection_deinit(struct usdt_selection *selection);

/*
 * Gives what is to be armed in a file, or NULL if nothing is. Returns -EMFILE if the file could not
 * be read for want of a descriptor, and otherwise 0. fd stays the caller's.
 */
int usdt_selection_get(struct usdt_selection *selection, const struct ft_file_id *id, int fd,
		       const char *path, struct usdt_file **file);

enum spec_outcome {
	SPEC_MATCHED,
	SPEC_WAITING,  /* nothing that has been loaded has its provider */
	SPEC_MISSPELT, /* its provider has been seen, without such a probe */
};

/* Unless the spec matched, describes in `error` what there is instead. */
enum spec_outcome usdt_selection_explain(const struct usdt_selection *selection, size_t spec_index,
					 const char *target, struct error *error);
