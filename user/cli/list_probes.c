#include "cli/list_probes.h"

#include <errno.h>

#include "base/clock.h"
#include "base/file.h"
#include "base/map.h"
#include "proc/process.h"
#include "render/listing.h"
#include "symbols/names.h"
#include "usdt/arguments.h"

struct lister {
	const probe_spec_vec *specs;
	struct arena arena;
	listed_probe_vec probes;
	struct map seen; /* files by device and inode, and probes by where they are */
};

static void lister_deinit(struct lister *l)
{
	map_deinit(&l->seen);
	vec_free(&l->probes);
	arena_deinit(&l->arena);
}

static bool is_wanted(const struct lister *l, const struct usdt_note *note)
{
	vec_for_each(spec, l->specs)
		if (probe_spec_matches(spec, note->provider, note->name))
			return true;
	return !l->specs->count;
}

static void add_site(struct lister *l, struct argument_scope *scope, const struct symtab *symbols,
		     const struct usdt_note *note, const char *path)
{
	const struct symbol *symbol = symtab_at(symbols, note->address);
	const char *function = symbol ? name_of_symbol(symbol->name, &l->arena) : NULL;
	AUTO_FREE char *key =
		must_printf("%s\n%s:%s\n%s", path, note->provider, note->name, function ?: "");
	size_t *index = map_get(&l->seen, key, strlen(key));
	struct site_arguments arguments;
	struct listed_probe *probe;

	if (index && *index < l->probes.count) {
		l->probes.items[*index].sites++;
		return;
	}
	map_put(&l->seen, key, strlen(key), arena_copy(&l->arena, KEY(l->probes.count)));
	arguments_compile(scope, note, NULL, &l->arena, &arguments);
	probe = vec_add(&l->probes);
	*probe = (struct listed_probe){ arena_strdup(&l->arena, note->provider),
					arena_strdup(&l->arena, note->name),
					arena_strdup(&l->arena, path),
					function,
					1,
					note->semaphore != 0,
					arguments.kernel.arg_count };
	for (size_t i = 0; i < probe->arg_count; i++) {
		probe->args[i].name = arguments.names[i];
		if (arguments.kernel.args[i].flags & FT_ARG_AVAILABLE)
			probe->args[i].type = value_type_name(arguments.types[i]);
	}
}

static int add_file(struct lister *l, int fd, const char *path, struct error *error)
{
	CLEANUP(usdt_notes_deinit) struct usdt_notes notes = {};
	AUTO_ELF_FILE file = NULL;
	CLEANUP(argument_scope_deinit) struct argument_scope scope = {};
	CLEANUP(symtab_deinit) struct symtab symbols = {};
	int result = fd < 0 ? error_set_errno(error, -fd, "cannot read %s", path)
			    : elf_file_open(fd, path, &file, error);

	if (!file) {
		error_hint(error, result == -EBADMSG
					  ? "reinstall or rebuild it"
					  : "give a program or a shared library that you may read");
		return result;
	}
	usdt_notes_read(file, &notes);
	scope.file = file;
	symtab_add_file(&symbols, notes.sites.count ? file : NULL);
	symtab_finish(&symbols);
	vec_for_each(note, &notes.sites)
		if (is_wanted(l, note))
			add_site(l, &scope, &symbols, note, path);
	if (!notes.damaged && (elf_file_has_sections(file) || !file->header.e_shoff))
		return 0;
	error_set(error, EBADMSG, "%s is damaged: %s", path,
		  notes.damaged ? "some probe notes make no sense"
				: "its section table cannot be read");
	error_hint(error, "reinstall or rebuild it");
	return -EBADMSG;
}

static int add_process(struct lister *l, pid_t id, struct error *error)
{
	AUTO_VEC file_mapping_vec mappings = {};
	struct process_status status;
	int result = process_find(id, &status, error);
	pid_t tid;

	if (result)
		return result;
	tid = process_live_thread(status.pid);
	result = process_read_mappings(tid, &l->arena, &mappings);
	if (result) {
		error_set_errno(error, -result, "cannot read the mappings of pid %d", id);
		error_hint(error, "run it as root, or as the process's user");
		return result;
	}
	vec_for_each(mapping, &mappings) {
		const uint64_t key[] = { mapping->device, mapping->inode };
		AUTO_CLOSE int located = -1;
		AUTO_CLOSE int fd = -1;

		if (!mapping->executable || map_get(&l->seen, KEY(key)))
			continue;
		map_put(&l->seen, KEY(key), l);
		located = process_locate_mapping_or_path(tid, mapping);
		fd = located < 0 ? located : file_reopen_regular(located);
		result = add_file(l, fd, mapping->path, error);
		if (result && result != -ENOEXEC)
			warning_print(error);
	}
	return 0;
}

int list_probes(const int_vec *pids, const string_vec *files, const probe_spec_vec *specs,
		const struct output_options *options, struct error *error)
{
	CLEANUP(lister_deinit) struct lister l = { specs };
	CLEANUP(output_close) struct output output = {};
	int result = pids->count ? proc_check_mounted(error) : 0;

	vec_for_each(pid, pids)
		result = result ?: add_process(&l, *pid, error);
	vec_for_each(path, files) {
		AUTO_CLOSE int fd = file_open_regular(*path);

		result = result ?: add_file(&l, fd, *path, error);
	}
	if (!result && !l.probes.count && specs->count) {
		result = error_set(error, ENOENT, "no probe matches %s", specs->items->text);
		error_hint(error, "leave out --probe to list them all");
	}
	result = result ?: output_open(&output, options, error);
	if (result)
		return result;
	if (!l.probes.count)
		notice("no USDT probes found");
	if (output.json)
		listing_json(&output.page.text, &l.probes, clock_ns(CLOCK_REALTIME));
	else
		listing_text(&output.page, &l.probes);
	return output_flush(&output, 0, error);
}
