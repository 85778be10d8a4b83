#include "runtime/perl/perl.h"

#include <stdio.h>

static struct perl_offsets row_of(int version, unsigned int machine)
{
	array_for_each(row, perl_offsets)
		if (row->version == version && offsets_fit(row->machine, machine))
			return *row;
	return (struct perl_offsets){};
}

/*
 * Neither Debian nor conda-forge has these four releases to make rows from. In their headers, each
 * number is that of the release before or after.
 */
static struct perl_offsets offsets_of(int version, unsigned int machine)
{
	struct perl_offsets at;

	switch (version) {
	case 28:
	case 30:
		at = row_of(26, machine);
		at.jump_buffer = row_of(32, machine).jump_buffer;
		return at;
	case 34:
		at = row_of(36, machine);
		at.hash_extra = 0;
		at.hash_last_bucket = row_of(32, machine).hash_last_bucket;
		return at;
	default:
		return row_of(version == 38 ? 40 : version, machine);
	}
}

static bool find_variables(struct perl *perl, const struct exports *file)
{
	struct perl_offsets *at = &perl->at;

	perl->first_interpreter = exports_find(file, "PL_curinterp");
	perl->thread_key = exports_find(file, "PL_thr_key");
	perl->has_threads = exports_find(file, "perl_clone");
	if (perl->has_threads)
		return perl->first_interpreter && perl->thread_key;
	at->current_op = (int64_t)exports_find(file, "PL_op");
	at->current_statement = (int64_t)exports_find(file, "PL_curcop");
	at->current_stack = (int64_t)exports_find(file, "PL_curstackinfo");
	at->jump_buffer = (int64_t)exports_find(file, "PL_top_env");
	return at->current_op && at->current_statement && at->current_stack && at->jump_buffer;
}

static void choose_offsets(struct perl *perl, const struct exports *file)
{
	uint64_t address = exports_find(file, "PL_version");
	char *problem = perl->interpreter.problem;
	const size_t room = sizeof(perl->interpreter.problem);
	uint8_t version = 0;

	if (address)
		exports_read(file, address, &version, sizeof(version));
	perl->at = offsets_of(version, file->machine);
	if (!perl->at.version)
		snprintf(problem, room, "is Perl 5.%u, which this faulttrace does not know",
			 version);
	else if (exports_find(file, "Perl_pad_sv"))
		snprintf(problem, room, "is a debug build of Perl 5.%u", version);
	else if (!find_variables(perl, file))
		snprintf(problem, room, "is an unusual build of Perl 5.%u", version);
}

static struct interpreter *recognise(const struct exports *file)
{
	struct perl *perl;

	if (!exports_find(file, "Perl_runops_standard"))
		return NULL;
	perl = must_calloc(1, sizeof(*perl));
	choose_offsets(perl, file);
	return &perl->interpreter;
}

const struct runtime perl_runtime = {
	.name = "Perl",
	.language = LANGUAGE_PERL,
	.recognise = recognise,
	.write_plan = perl_write_plan,
	.read_frames = perl_read_frames,
	.loops = "Perl_runops_*",
	.library_files = "/usr/*/perl/5.* /usr/*/perl5/* /usr/*/perl-base/* */lib/perl5/*",
};
