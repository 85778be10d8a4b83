#include "drun/providers/file_search.h"

#include "base/text.h"
#include "symbols/names.h"

/* libc.so.6 is also libc.so and libc, and a program is also a.out. */
/* Other systems' names for the C library, and libraries whose functions it has here. */
#define PARTS_OF_LIBC                                                                     \
	"libc.so.[17] libpthread libpthread.so.[01] libthr libthr.so.3 librt librt.so.1 " \
	"libsocket libsocket.so.1 libSystem.B.dylib libsystem_*.dylib"

bool d_search_module_matches(const struct d_search *s, const struct d_wanted *wanted)
{
	const char *glob = wanted->description->fields[D_MODULE];
	const struct elf_file *file = module_file(s->module);
	AUTO_FREE char *name = must_strdup(s->module_name);
	char *dot;

	if (streq(glob, "a.out") && (file->header.e_type == ET_EXEC || elf_file_debug_slot(file)))
		return true;
	if (matches_any(name, "libc.so.* libc-*.so") && matches_any(glob, PARTS_OF_LIBC))
		return true;
	for (; !d_field_matches(glob, name); *dot = '\0')
		if (!(dot = strrchr(name, '.')))
			return false;
	return true;
}

/* A C++ name can be given as it was written, with ? for each colon. */
bool d_search_function_matches(struct d_search *s, const struct d_wanted *wanted,
			       const char *symbol)
{
	const char *glob = wanted->description->fields[D_FUNCTION_NAME];
	AUTO_ARENA arena = {};

	return d_field_matches(glob, symbol) ||
	       ((*symbol == '_' || strchr(symbol, '@')) &&
		d_field_matches(glob, name_of_symbol(symbol, &arena)));
}

void d_search_want(const struct d_search *s, struct d_probe *probe, const struct d_wanted *wanted)
{
	int bit = (int)(wanted - s->user->wanted.items);

	if (!probe->bits.count || *vec_last(&probe->bits) != bit)
		vec_push(&probe->bits, bit);
}

/* A site that is armed for all processes must not be armed again for a single one. */
static bool is_for_this_search(const struct d_search *s, const int_vec *bits)
{
	bool wanted = false;

	vec_for_each(bit, bits) {
		pid_t pid = s->user->wanted.items[*bit].pid;

		if (!pid)
			return s->pid == ALL_PROCESSES;
		wanted |= pid == s->pid;
	}
	return wanted;
}

static void count_matches(struct d_search *s, const struct d_probe *probe)
{
	vec_for_each(bit, &probe->bits) {
		struct d_description *description = s->user->wanted.items[*bit].description;

		description->matched += !probe->unlisted || !description->matched;
	}
}

const struct usdt_site *d_search_add_site(struct d_search *s, struct d_probe *model,
					  const struct usdt_note *note)
{
	struct d_user_probes *user = s->user;
	struct site_arguments arguments;
	const struct d_probe *probe;
	struct usdt_site *site;

	if (!is_for_this_search(s, &model->bits) ||
	    (user->too_many |= user->site_count == user->site_limit)) {
		vec_free(&model->bits);
		return NULL;
	}
	user->site_count++;
	if (model->unlisted)
		vec_free(&model->bits);
	arguments_compile(&s->scope, note, NULL, &s->notes.arena, &arguments);
	memcpy(model->arguments, arguments.kernel.args, sizeof(model->arguments));
	model->trigger = user->probes->user_trigger;
	model->fields[D_MODULE] = s->module_name;
	model->pid = s->pid;
	probe = d_probes_add(user->probes, model);
	count_matches(s, probe);
	if (user->publish(user->context, probe))
		return NULL;
	site = arena_alloc(&user->arena, sizeof(*site));
	site->id = probe->site;
	site->probe = arena_alloc(&user->arena, sizeof(*site->probe));
	*site->probe =
		(struct usdt_probe){ probe->id, probe->fields[D_PROVIDER], probe->fields[D_NAME],
				     arena_printf(&user->arena, "%s:%s", note->provider,
						  note->name) };
	usdt_file_add_site(s->file, site, s->scope.file, note);
	return site;
}
