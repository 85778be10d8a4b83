/* The providers that programs and libraries declare in their notes. */
#include "base/text.h"
#include "drun/providers/file_search.h"

static bool provider_matches(const struct d_wanted *wanted, const char *provider)
{
	return wanted->provider &&
	       (d_field_matches(wanted->provider, provider) ||
		d_field_matches(wanted->description->fields[D_PROVIDER], provider));
}

/* The name by which the description matches, or NULL. */
static const char *matching_name(const struct d_wanted *wanted, const struct usdt_note *note)
{
	AUTO_FREE char *glob = must_strdup(wanted->description->fields[D_NAME]);

	usdt_normalize_name(glob);
	if (d_field_matches(glob, note->name))
		return note->name;
	return streq(note->provider, "ruby") ? d_ruby_earlier_name(glob, note->name) : NULL;
}

static void offer_note(struct d_search *s, const struct usdt_note *note)
{
	struct d_probe probe = { .fields = { note->provider, NULL, NULL, note->name } };
	const struct usdt_site *site;

	vec_for_each(wanted, &s->user->wanted) {
		const char *name;

		if (!provider_matches(wanted, note->provider))
			continue;
		wanted->provider_seen |= wanted->pid == s->pid;
		name = matching_name(wanted, note);
		if (!name || !d_search_module_matches(s, wanted))
			continue;
		if (!probe.bits.count)
			probe.fields[D_NAME] = name;
		if (!probe.fields[D_FUNCTION_NAME]) {
			const struct symbol *symbol =
				symtab_at(module_symbols(s->module), note->address);

			probe.fields[D_FUNCTION_NAME] = symbol ? symbol->name : "";
		}
		if (d_search_function_matches(s, wanted, probe.fields[D_FUNCTION_NAME]))
			d_search_want(s, &probe, wanted);
	}
	site = d_search_add_site(s, &probe, note);
	if (site)
		usdt_file_add_companion(s->file, site, s->scope.file, &s->notes);
}

void d_offer_notes(struct d_search *s)
{
	usdt_notes_read(s->scope.file, &s->notes);
	vec_for_each(note, &s->notes.sites)
		offer_note(s, note);
}
