/* The providers that programs and libraries declare in their notes. */
#include "base/text.h"
#include "drun/providers/file_search.h"

static bool provider_matches(const struct d_wanted *wanted, const char *provider)
{
	return wanted->provider &&
	       (d_field_matches(wanted->provider, provider) ||
		d_field_matches(wanted->description->fields[D_PROVIDER], provider));
}

const char *d_matching_name(const struct d_wanted *wanted, const char *provider, const char *name)
{
	AUTO_FREE char *glob = must_strdup(wanted->description->fields[D_NAME]);
	const struct known_probe *known = catalogue_find(provider, name);

	usdt_normalize_name(glob);
	if (d_field_matches(glob, name))
		return name;
	for (size_t i = 0; known && i < ARRAY_SIZE(known->former_names); i++)
		if (known->former_names[i] && d_field_matches(glob, known->former_names[i]))
			return known->former_names[i];
	return NULL;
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
		name = d_matching_name(wanted, note->provider, note->name);
		if (!name || !d_search_module_matches(s, wanted))
			continue;
		if (!probe.bits.count)
			probe.fields[D_NAME] = name;
		if (!probe.fields[D_FUNCTION_NAME])
			probe.fields[D_FUNCTION_NAME] =
				module_symbol_name(s->module, note->address) ?: "";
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
