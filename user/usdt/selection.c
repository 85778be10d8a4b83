#include "usdt/selection.h"

#include <errno.h>

#include "arch/host.h"
#include "base/text.h"

#define NEAREST_COUNT 3

struct file_scan {
	struct usdt_selection *selection;
	struct usdt_file *file;
	struct argument_scope scope;
	struct usdt_notes notes;
	struct map site_counts; /* by PROVIDER:NAME */
};

void usdt_selection_init(struct usdt_selection *selection, struct usdt_registry *registry,
			 const probe_spec_vec *specs, bool bounded)
{
	*selection = (struct usdt_selection){ registry, specs, bounded };
	selection->spec_matched = arena_alloc(&selection->arena, specs->count * sizeof(bool));
}

void usdt_selection_deinit(struct usdt_selection *selection)
{
	map_for_each(entry, &selection->files) {
		struct usdt_file *file = entry->value;

		vec_free(&file->sites);
		vec_free(&file->offered);
		close_fd(&file->fd);
	}
	map_deinit(&selection->files);
	arena_deinit(&selection->arena);
}

/* What is counted and decided for a probe as a whole. */
struct probe_tally {
	size_t sites;
	bool decided, wanted;
};

static struct probe_tally *tally_of(struct file_scan *r, const struct usdt_note *note)
{
	AUTO_FREE char *name = must_printf("%s:%s", note->provider, note->name);
	struct probe_tally *tally = map_get(&r->site_counts, name, strlen(name));

	if (!tally) {
		tally = arena_alloc(&r->notes.arena, sizeof(*tally));
		map_put(&r->site_counts, name, strlen(name), tally);
		vec_push(&r->file->offered, arena_strdup(&r->selection->arena, name));
	}
	return tally;
}

/* A probe is armed at all of its sites or at none, so that its counts can be trusted. */
static bool wanted_by_default(struct file_scan *r, const struct usdt_note *note, size_t *budget)
{
	const struct known_probe *entry = catalogue_find(note->provider, note->name);
	struct probe_tally *tally = tally_of(r, note);

	if (entry && entry->hazard)
		return false;
	if (!r->selection->bounded)
		return true;
	if (!tally->decided) {
		tally->decided = true;
		tally->wanted = tally->sites <= *budget &&
				(entry ? entry->preferred : !catalogue_find(note->provider, NULL));
		*budget -= tally->wanted ? tally->sites : 0;
		r->file->bounded |= !tally->wanted;
	}
	return tally->wanted;
}

/* Of the specs that match, the last that gives types, or else any. */
static const struct probe_spec *matching_spec(struct usdt_selection *selection,
					      const struct usdt_note *note)
{
	const struct probe_spec *found = NULL;

	vec_for_each(spec, selection->specs) {
		if (!probe_spec_matches(spec, note->provider, note->name))
			continue;
		selection->spec_matched[spec - selection->specs->items] = true;
		if (!found || spec->types[0])
			found = spec;
	}
	return found;
}

/* Where .init or .fini begins, if a uprobe can go there; or 0. */
static uint64_t section_start(const struct elf_file *file, const char *name)
{
	uint8_t code[4] = {};
	GElf_Shdr section;

	if (elf_file_section(file, name, &section))
		elf_file_read(file, section.sh_addr, code, sizeof(code));
	return code_takes_uprobe(code) ? section.sh_offset : 0;
}

/*
 * A semaphore is raised through a uprobe, so that the kernel lowers it even if we are killed. The
 * companion's own site would trap on every line of the program; the file's .fini runs once.
 */
static uint64_t quiet_offset(const struct elf_file *file, const struct usdt_note *companion)
{
	return section_start(file, ".fini") ?: companion->offset;
}

void usdt_file_add_site(struct usdt_file *file, const struct usdt_site *site,
			const struct elf_file *elf, const struct usdt_note *note)
{
	catalogue_warn(note->provider, note->name);
	vec_push(&file->sites, { site, false, { note->offset, note->semaphore_offset } });
	if (note->semaphore && usdt_semaphore_is_aliased(elf, note->semaphore_offset)) {
		file->aliased_semaphore = note->semaphore_offset;
		file->start_offset = section_start(elf, ".init");
	}
}

const struct usdt_note *usdt_file_add_companion(struct usdt_file *file,
						const struct usdt_site *site,
						const struct elf_file *elf,
						const struct usdt_notes *notes)
{
	const struct usdt_probe *probe = site->probe;
	const struct known_probe *entry = catalogue_find(probe->provider, probe->name);

	if (!entry || !entry->companion)
		return NULL;
	vec_for_each(note, &notes->sites) {
		if (!streq(note->provider, probe->provider) ||
		    !streq(note->name, entry->companion) || !note->semaphore)
			continue;
		vec_push(&file->sites,
			 { site, true, { quiet_offset(elf, note), note->semaphore_offset } });
		return note;
	}
	return NULL;
}

static void add_site(struct file_scan *r, const struct usdt_site *site,
		     const struct usdt_note *note)
{
	const struct usdt_note *companion;

	usdt_file_add_site(r->file, site, r->scope.file, note);
	companion = usdt_file_add_companion(r->file, site, r->scope.file, &r->notes);
	if (companion && !r->selection->companion_noticed && !site->probe->governed)
		notice("also raising the semaphore of %s:%s, without which %s misses most calls",
		       companion->provider, companion->name, site->probe->full_name);
	r->selection->companion_noticed |= companion != NULL;
}

static void choose_sites(struct file_scan *r)
{
	struct usdt_selection *selection = r->selection;
	size_t budget = BOUNDED_DEFAULT_SITES, refused = 0;

	vec_for_each(note, &r->notes.sites)
		tally_of(r, note)->sites++;
	vec_for_each(note, &r->notes.sites) {
		const struct probe_spec *spec = matching_spec(selection, note);
		const struct usdt_site *site;

		if (selection->specs->count ? !spec : !wanted_by_default(r, note, &budget))
			continue;
		site = usdt_registry_add(selection->registry, &r->scope, &r->file->id, note, spec);
		refused += !site;
		if (site)
			add_site(r, site, note);
	}
	if (refused)
		notice("%zu probe sites in %s are not armed: the limit is %d probes at %d sites; "
		       "choose fewer with --probe",
		       refused, r->file->path, FT_MAX_PROBES, FT_MAX_SITES - 1);
}

static struct usdt_file *read_file(struct usdt_selection *selection, const struct ft_file_id *id,
				   struct elf_file *elf, const char *path)
{
	struct file_scan r = { .selection = selection };

	usdt_notes_read(elf, &r.notes);
	if (r.notes.sites.count || r.notes.damaged) {
		r.file = arena_alloc(&selection->arena, sizeof(*r.file));
		r.file->id = *id;
		r.file->path = arena_strdup(&selection->arena, path);
		r.file->fd = -1;
		r.scope.file = elf;
		map_put(&selection->files, id, sizeof(*id), r.file);
		choose_sites(&r);
	}
	if (r.notes.damaged)
		notice("%s has damaged probe notes, which are not armed; reinstall or rebuild it",
		       path);
	argument_scope_deinit(&r.scope);
	usdt_notes_deinit(&r.notes);
	map_deinit(&r.site_counts);
	return r.file;
}

int usdt_selection_get(struct usdt_selection *selection, const struct ft_file_id *id, int fd,
		       const char *path, struct usdt_file **file)
{
	struct usdt_file *found = map_get(&selection->files, id, sizeof(*id));
	AUTO_ELF_FILE elf = NULL;
	struct error error;
	int result = found ? 0 : elf_file_open(fd, path, &elf, &error);

	if (elf)
		found = read_file(selection, id, elf, path);
	*file = found && (found->sites.count || found->bounded) ? found : NULL;
	return result == -EMFILE ? result : 0;
}

struct candidate {
	size_t distance;
	const char *name;
	const struct usdt_file *file;
};

typedef VEC(struct candidate) candidate_vec;

static int by_distance(const void *left, const void *right)
{
	const struct candidate *a = left, *b = right;

	return COMPARE(a->distance, b->distance) ?: strcmp(a->name, b->name);
}

static void list_candidates(const struct usdt_selection *selection, const struct probe_spec *spec,
			    bool same_provider, candidate_vec *candidates)
{
	AUTO_FREE char *wanted = must_printf("%s:%s", spec->provider, spec->name);

	map_for_each(entry, &selection->files) {
		const struct usdt_file *file = entry->value;

		vec_for_each(name, &file->offered) {
			AUTO_FREE char *provider = must_strdup(*name);
			char *colon = strchr(provider, ':');

			*colon = '\0';
			if (!same_provider)
				vec_push(candidates, { edit_distance(wanted, *name), *name, file });
			else if (probe_spec_matches_provider(spec, provider))
				vec_push(candidates,
					 { edit_distance(spec->name, colon + 1), *name, file });
		}
	}
	vec_sort(candidates, by_distance);
}

/* Says why a program may lack a well-known probe, unless it has it and the spec is just misspelt.
 */
static void hint_at_version(const struct probe_spec *spec, const candidate_vec *candidates,
			    struct error *error)
{
	const struct known_probe *entry = catalogue_find(spec->provider, spec->name);

	if (!entry || !entry->if_missing)
		return;
	vec_for_each(candidate, candidates)
		if (catalogue_find(spec->provider, strchr(candidate->name, ':') + 1) == entry)
			return;
	error_hint(error, "%s", entry->if_missing);
}

enum spec_outcome usdt_selection_explain(const struct usdt_selection *selection, size_t spec_index,
					 const char *target, struct error *error)
{
	const struct probe_spec *spec = &selection->specs->items[spec_index];
	AUTO_VEC candidate_vec candidates = {};
	AUTO_STRBUF nearest = {};
	bool provider_seen;

	if (selection->spec_matched[spec_index])
		return SPEC_MATCHED;
	list_candidates(selection, spec, true, &candidates);
	provider_seen = candidates.count && !streq(spec->provider, "*");
	if (!candidates.count)
		list_candidates(selection, spec, false, &candidates);
	error_set(error, ENOENT, "no probe matches %s in %s", spec->text, target);
	hint_at_version(spec, &candidates, error);
	for (size_t i = 0; i < candidates.count && i < NEAREST_COUNT; i++)
		strbuf_printf(&nearest, "%s%s", i ? ", " : "", candidates.items[i].name);
	if (candidates.count) {
		const struct usdt_file *file = candidates.items[0].file;

		error_hint(error, "%s has %zu probe%s; nearest: %s", base_name(file->path),
			   file->offered.count, plural(file->offered.count),
			   strbuf_string(&nearest));
		error_hint(error, "list them all with: faulttrace -l --file %s", file->path);
	}
	return provider_seen ? SPEC_MISSPELT : SPEC_WAITING;
}
