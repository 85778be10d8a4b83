/* The providers that programs and libraries declare in their notes. */
#include "base/text.h"
#include "drun/providers/file_search.h"
#include "drun/providers/function_sites.h"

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
	return known && known->former_name && d_field_matches(glob, known->former_name)
		       ? known->former_name
		       : NULL;
}

bool d_wants_site_after_call(const struct d_wanted *wanted, const struct known_probe *known)
{
	AUTO_FREE char *glob = must_strdup(wanted->description->fields[D_NAME]);

	usdt_normalize_name(glob);
	return known && known->name_after_call && provider_matches(wanted, known->provider) &&
	       d_field_matches(glob, known->name_after_call) &&
	       !d_field_matches(glob, known->names) && !d_field_matches(glob, known->former_name);
}

/* Adds that later site, if it is wanted. The note's own site then has to keep its arguments. */
static void offer_site_after_call(struct d_search *s, const struct usdt_note *note,
				  struct d_probe *first)
{
	const struct known_probe *known = catalogue_find(note->provider, note->name);
	struct d_probe probe = { .flags = D_SITE_RECALLS };
	struct usdt_note later = { note->provider, NULL, "" };

	first->unlisted = !first->bits.count;
	vec_for_each(wanted, &s->user->wanted) {
		if (!d_wants_site_after_call(wanted, known) || !d_search_module_matches(s, wanted))
			continue;
		d_search_want(s, &probe, wanted);
		if (first->unlisted)
			d_search_want(s, first, wanted);
	}
	if (!probe.bits.count)
		return;
	first->flags = D_SITE_KEEPS;
	first->fields[D_FUNCTION_NAME] = module_symbol_name(s->module, note->address) ?: "";
	memcpy(probe.fields, first->fields, sizeof(probe.fields));
	later.name = probe.fields[D_NAME] = known->name_after_call;
	later.address = function_site_after_call(s->module, note->address);
	if (later.address && elf_file_offset_of(s->scope.file, later.address, &later.offset)) {
		d_search_add_site(s, &probe, &later);
	} else {
		s->unsafe++;
		vec_free(&probe.bits);
	}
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
	offer_site_after_call(s, note, &probe);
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
