/* Descriptions of processes' probes that match nothing: which are errors, and what to do. */
#include <errno.h>

#include "base/text.h"
#include "drun/following.h"
#include "proc/process.h"

#define SEVERAL_VERSIONS                                                       \
	"the loader picks one of several versions of that function; with its " \
	"library's debug info, a glob such as __strlen_* names them"

static bool has_wildcard(const struct d_wanted *wanted)
{
	return !wanted->pid && strpbrk(wanted->provider, "*?[");
}

static bool is_of_ruby(const struct d_wanted *wanted, const char *name)
{
	return starts_with(wanted->provider, "ruby") && *wanted->description->fields[D_NAME] &&
	       d_matching_name(wanted, "ruby", name);
}

bool d_ruby_needs_extension(const struct d_wanted *wanted)
{
	static const char *const names[] = { "object-free", "gc-begin", "gc-end", "line",
					     "rescue" };

	array_for_each(name, names)
		if (is_of_ruby(wanted, *name))
			return true;
	return false;
}

static void hint_extension(struct d_following *f, struct error *error)
{
	AUTO_VEC string_vec paths = {};

	ruby_list_extensions(NULL, &f->arena, &paths);
	error_hint(error,
		   "today's Ruby has this probe only with our extension: run ruby -rfaulttrace");
	if (paths.count)
		error_hint(error, "if Ruby cannot find it, add -I%.*s",
			   (int)(base_name(*vec_last(&paths)) - 1 - *vec_last(&paths)),
			   *vec_last(&paths));
	else
		error_hint(error, "make builds it where Ruby's headers (ruby-dev) are installed");
}

static void hint_at_version(const struct d_wanted *wanted, struct error *error)
{
	AUTO_FREE char *name = must_strdup(wanted->description->fields[D_NAME]);
	const struct known_probe *entry;

	usdt_normalize_name(name);
	entry = catalogue_find(wanted->provider, name);
	if (entry && entry->if_missing && wanted->provider_seen)
		error_hint(error, "%s", entry->if_missing);
}

static void describe(struct d_following *f, const struct d_wanted *wanted, struct error *error)
{
	struct process_status status;

	if (d_names_bare_provider(wanted->description) && !wanted->provider_seen)
		d_probes_no_provider(f->probes, wanted->description, error);
	else
		d_probes_none_match(f->probes, wanted->description, error);
	hint_at_version(wanted, error);
	if (wanted->pid && process_read_status(wanted->pid, &status))
		error_hint(error, "there is no process %d", wanted->pid);
	else if (d_ruby_needs_extension(wanted) && !f->has_ruby_extension)
		hint_extension(f, error);
	else if (wanted->is_indirect)
		error_hint(error, SEVERAL_VERSIONS);
	else if (!*wanted->description->fields[D_PROVIDER])
		error_hint(error, "list what there is with -l");
	else if (wanted->provider_seen || !wanted->provider)
		error_hint(error, "list what there is with: -l -P %s",
			   wanted->description->fields[D_PROVIDER]);
	if (!wanted->provider_seen)
		error_hint(error, "-Z waits for a library or process that is loaded later");
}

static int check_limit(const struct d_following *f, struct error *error)
{
	if (!f->user.too_many)
		return 0;
	error_set(error, E2BIG,
		  "the script matches more than %zu sites in processes, the limit on this kernel",
		  f->user.site_limit);
	error_hint(error, "name a module or a function in its descriptions");
	return -E2BIG;
}

int d_explain_unmatched(struct d_following *f, struct error *error)
{
	struct d_script *script = f->probes->script;
	bool noticed = script->options.quiet;

	vec_for_each(wanted, &f->user.wanted) {
		bool may_come = d_ruby_needs_extension(wanted) && f->has_ruby_extension;
		const char *function = wanted->description->fields[D_FUNCTION_NAME];

		if (wanted->description->matched && wanted->is_indirect && *function &&
		    !strpbrk(function, "*?["))
			notice("%s will miss calls: " SEVERAL_VERSIONS,
			       d_description_text(script, wanted->description));
		if (wanted->description->matched || script->options.zdefs || may_come ||
		    f->user.too_many)
			continue;
		if (!has_wildcard(wanted) || wanted->provider_seen || !f->programs) {
			describe(f, wanted, error);
			return -ENOENT;
		}
		if (!noticed)
			notice("no process has %s yet; waiting for one",
			       d_description_text(script, wanted->description));
		noticed = true;
	}
	vec_for_each(wanted, &f->user.wanted) {
		if ((is_of_ruby(wanted, "method-entry") || is_of_ruby(wanted, "method-return")) &&
		    wanted->provider_seen && !f->has_ruby_extension && f->programs) {
			notice("Ruby fires its method probes only once they are turned on: run "
			       "ruby -rfaulttrace");
			break;
		}
	}
	return check_limit(f, error);
}

void d_warn_of_limit(const struct d_following *f)
{
	struct error warning;

	if (check_limit(f, &warning))
		warning_print(&warning);
}

void d_hint_at_extension(struct d_following *f, const struct d_description *description,
			 struct error *warning)
{
	vec_for_each(wanted, &f->user.wanted)
		if (wanted->description == description && d_ruby_needs_extension(wanted) &&
		    !f->has_ruby_extension)
			hint_extension(f, warning);
}
