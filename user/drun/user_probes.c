#include "drun/user_probes.h"

#include <ctype.h>
#include <limits.h>
#include <stdio.h>

#include "arch/operand.h"
#include "arch/registers.h"
#include "base/text.h"
#include "drun/function_sites.h"
#include "symbols/names.h"
#include "usdt/engine.h"

#define KERNEL_PROVIDERS "dtrace profile syscall proc sched io fbt"
#define MAX_PID_DIGITS 7
#define PF_FORKNOEXEC 0x40

/* One file, as it is searched on behalf of one process or of all. */
struct search {
	struct d_user_probes *user;
	pid_t pid;
	const char *module_name;
	struct module *module;
	struct argument_scope scope;
	struct usdt_notes notes;
	struct usdt_file *file;
	size_t unsafe; /* functions */
};

/* A provider's name can end in digits too, so $target's are looked for first. */
static struct d_wanted split_provider(struct d_script *script, struct d_description *description)
{
	const char *text = description->fields[D_PROVIDER];
	const char *target = arena_printf(&script->arena, "%d", script->environment.target);
	size_t length = strlen(text), digits = 0;
	struct d_wanted wanted = { description };

	while (digits < MIN(length, MAX_PID_DIGITS) &&
	       isdigit((unsigned char)text[length - digits - 1]))
		digits++;
	if (script->environment.target && digits >= strlen(target) &&
	    streq(text + length - strlen(target), target))
		digits = strlen(target);
	wanted.pid = (pid_t)strtol(text + length - digits, NULL, 10);
	wanted.provider = arena_copy(&script->arena, text, length - digits);
	if (streq(wanted.provider, "pid") && wanted.pid)
		wanted.provider = NULL;
	/* With no provider named, it is not the whole host that is meant. */
	else if (!wanted.pid && !text[strspn(text, "*")])
		wanted.pid = script->environment.target ?: script->environment.cgroup ? 0 : -1;
	return wanted;
}

int d_match_user_probes(struct d_probes *probes, struct d_description *description,
			struct error *error)
{
	struct d_hook hook = { D_CONTEXT_UPROBE, .site = "$cookie()", .provider_has_pid = true };
	struct d_script *script = probes->script;
	struct d_wanted wanted;

	if (description->matched || matches_any(description->fields[D_PROVIDER], KERNEL_PROVIDERS))
		return 0;
	wanted = split_provider(script, description);
	if (wanted.pid < 0)
		return 0;
	for (int i = 0; i < FT_MAX_ARGS; i++)
		hook.arguments[i] =
			(struct d_argument){ arena_printf(&script->arena, "$site_argument(%d)", i),
					     "int64_t" };
	probes->user_way =
		d_probes_way(probes, "processes' probes", (struct d_way){ D_WAY_USER }, hook);
	/* Until its exec, a launched target runs our code in the C library that it will load. */
	if (!wanted.provider && script->environment.target_is_launched)
		probes->user_way->hook->guard = arena_printf(
			&script->arena, "!(curthread->group_leader->flags & %d) || pid != %d",
			PF_FORKNOEXEC, script->environment.target);
	d_script_enable(probes->user_way->hook, description, wanted.pid);
	return 0;
}

void d_user_probes_init(struct d_user_probes *user)
{
	if (user->probes->user_way)
		vec_for_each(enabling, &user->probes->user_way->hook->enablings)
			vec_push(&user->wanted,
				 split_provider(user->probes->script, enabling->description));
}

void d_user_probes_deinit(struct d_user_probes *user)
{
	map_for_each(entry, &user->files) {
		struct usdt_file *file = entry->value;

		vec_free(&file->sites);
		close_fd(&file->fd);
	}
	map_deinit(&user->files);
	vec_free(&user->wanted);
	arena_deinit(&user->arena);
	debug_search_deinit(&user->search);
}

bool d_user_probes_want(const struct d_user_probes *user, pid_t pid)
{
	vec_for_each(wanted, &user->wanted)
		if (wanted->pid == pid)
			return true;
	return false;
}

/* libc.so.6 is also libc.so and libc, and a program is also a.out. */
static bool module_matches(const struct search *s, const struct d_wanted *wanted)
{
	const char *glob = wanted->description->fields[D_MODULE];
	const struct elf_file *file = module_file(s->module);
	AUTO_FREE char *name = must_strdup(s->module_name);
	char *dot;

	if (streq(glob, "a.out") && (file->header.e_type == ET_EXEC || elf_file_debug_slot(file)))
		return true;
	for (; !d_field_matches(glob, name); *dot = '\0')
		if (!(dot = strrchr(name, '.')))
			return false;
	return true;
}

/* A C++ name can be given as it was written, with ? for each colon. */
static bool function_matches(struct search *s, const struct d_wanted *wanted, const char *symbol)
{
	const char *glob = wanted->description->fields[D_FUNCTION_NAME];
	AUTO_ARENA arena = {};

	return d_field_matches(glob, symbol) ||
	       ((*symbol == '_' || strchr(symbol, '@')) &&
		d_field_matches(glob, name_of_symbol(symbol, &arena)));
}

static void add_bit(int_vec *bits, size_t bit)
{
	vec_for_each(known, bits)
		if ((size_t)*known == bit)
			return;
	vec_push(bits, (int)bit);
}

/* A site that every process is to have must not be armed again for one. */
static bool is_for_this_search(const struct search *s, const int_vec *bits)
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

static void count_matches(struct search *s, const struct d_probe *probe)
{
	vec_for_each(bit, &probe->bits) {
		struct d_description *description = s->user->wanted.items[*bit].description;

		description->matched += !probe->unlisted || !description->matched;
	}
}

/* Takes over the model's bits. The note gives the site's place and its arguments. */
static const struct usdt_site *add_site(struct search *s, struct d_probe *model,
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
	arguments_compile(&s->scope, note, NULL, &s->notes.arena, &arguments);
	memcpy(model->arguments, arguments.kernel.args, sizeof(model->arguments));
	model->way = user->probes->user_way;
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

static void offer_note(struct search *s, const struct usdt_note *note)
{
	struct d_probe probe = { .fields = { note->provider, NULL, NULL, note->name } };
	const struct usdt_site *site;

	vec_for_each(wanted, &s->user->wanted) {
		const char *name;

		if (!provider_matches(wanted, note->provider))
			continue;
		wanted->provider_seen |= wanted->pid == s->pid;
		name = matching_name(wanted, note);
		if (!name || !module_matches(s, wanted))
			continue;
		if (!probe.bits.count)
			probe.fields[D_NAME] = name;
		if (!probe.fields[D_FUNCTION_NAME]) {
			const struct symbol *symbol =
				symtab_at(module_symbols(s->module), note->address);

			probe.fields[D_FUNCTION_NAME] = symbol ? symbol->name : "";
		}
		if (function_matches(s, wanted, probe.fields[D_FUNCTION_NAME]))
			add_bit(&probe.bits, wanted - s->user->wanted.items);
	}
	site = add_site(s, &probe, note);
	if (site)
		usdt_file_add_companion(s->file, site, s->scope.file, &s->notes);
}

static bool is_offset(const char *name)
{
	return *name && !name[strspn(name, "0123456789abcdef")];
}

/* The aliases of one function, with the best name last. */
struct function {
	const struct symbol *first, *last;
};

static void offer_instruction(struct search *s, struct function function, const char *name,
			      uint64_t address, const char *operands)
{
	struct d_probe probe = { .fields = { "pid", NULL, NULL, name } };
	struct usdt_note note = { "pid", name, operands, address };

	probe.at_function_edge = !is_offset(name);
	vec_for_each(wanted, &s->user->wanted) {
		const char *glob = wanted->description->fields[D_NAME];

		if (wanted->provider || !module_matches(s, wanted) ||
		    !(probe.at_function_edge ? d_field_matches(glob, name) : streq(glob, name)))
			continue;
		for (const struct symbol *alias = function.last; alias >= function.first; alias--) {
			if (!function_matches(s, wanted, alias->name))
				continue;
			add_bit(&probe.bits, wanted - s->user->wanted.items);
			if (!probe.fields[D_FUNCTION_NAME])
				probe.fields[D_FUNCTION_NAME] = arena_copy(
					&s->notes.arena, alias->name, strcspn(alias->name, "@"));
		}
	}
	if (elf_file_offset_of(s->scope.file, address, &note.offset))
		add_site(s, &probe, &note);
	else
		vec_free(&probe.bits);
}

static void offer_inside(struct search *s, struct function function, const struct d_wanted *wanted,
			 bool *returns_offered)
{
	const char *name = wanted->description->fields[D_NAME];
	AUTO_VEC function_site_vec sites = {};

	if (!is_offset(name) && (!d_field_matches(name, "return") || *returns_offered))
		return;
	*returns_offered |= !is_offset(name);
	/* A return without its entry would upset a script that pairs them. */
	s->unsafe += (!is_offset(name) && !function_entry_takes_probe(s->module, function.last)) ||
		     !function_list_sites(s->module, function.last, &sites);
	vec_for_each(site, &sites) {
		uint64_t offset = site->address - function.last->address;
		char operands[64];

		snprintf(operands, sizeof(operands), "-8@$%lld %s", (long long)offset,
			 FUNCTION_RESULT_OPERAND);
		if (is_offset(name) ? offset == strtoull(name, NULL, 16) : site->leaves)
			offer_instruction(s, function, is_offset(name) ? name : "return",
					  site->address, is_offset(name) ? "" : operands);
	}
}

static void offer_function(struct search *s, struct function function)
{
	bool entry_wanted = false, returns_offered = false;

	vec_for_each(wanted, &s->user->wanted) {
		bool matches = false;

		if (wanted->provider || wanted->pid != s->pid || !module_matches(s, wanted))
			continue;
		for (const struct symbol *alias = function.first; alias <= function.last; alias++)
			matches = matches || function_matches(s, wanted, alias->name);
		if (!matches)
			continue;
		if (function.last->type == STT_GNU_IFUNC) {
			wanted->is_indirect = true;
			continue;
		}
		entry_wanted |= d_field_matches(wanted->description->fields[D_NAME], "entry");
		offer_inside(s, function, wanted, &returns_offered);
	}
	/* Where a function is one instruction, the kernel runs the probe that came last first. */
	if (entry_wanted && function_entry_takes_probe(s->module, function.last))
		offer_instruction(s, function, "entry", function.last->address,
				  FUNCTION_ARGUMENT_OPERANDS);
	else
		s->unsafe += entry_wanted;
}

static void offer_functions(struct search *s)
{
	const struct symtab *table = NULL;
	struct function function = {};

	vec_for_each(wanted, &s->user->wanted)
		if (!wanted->provider && wanted->pid == s->pid && module_matches(s, wanted))
			table = module_symbols(s->module);
	if (!table)
		return;
	vec_for_each(symbol, &table->symbols) {
		function = (struct function){ function.first ?: symbol, symbol };
		if (symbol < vec_last(&table->symbols) && symbol[1].address == symbol->address)
			continue;
		if ((symbol->type == STT_FUNC || symbol->type == STT_GNU_IFUNC) &&
		    !strstr(symbol->name, ".cold"))
			offer_function(s, function);
		function.first = NULL;
	}
}

static void search_file(struct search *s, int fd)
{
	const char *path = s->file->path;
	struct elf_file *elf;
	struct error error;

	if (elf_file_open(fd, path, &elf, &error))
		return;
	s->module_name = base_name(path);
	s->module = module_create(elf, (struct file_origin){ path, -1 }, &s->user->search);
	s->scope.file = elf;
	usdt_notes_read(elf, &s->notes);
	vec_for_each(note, &s->notes.sites)
		offer_note(s, note);
	if (elf->header.e_machine == ELF_MACHINE)
		offer_functions(s);
	if (s->unsafe)
		notice("leaving out %zu probe%s of %s, where a breakpoint could change what the "
		       "code does",
		       s->unsafe, plural(s->unsafe), s->module_name);
	argument_scope_deinit(&s->scope);
	usdt_notes_deinit(&s->notes);
	module_destroy(s->module);
}

struct usdt_file *d_user_probes_choose(struct d_user_probes *user, pid_t pid,
				       const struct ft_file_id *id, int fd, const char *path)
{
	const struct {
		struct ft_file_id id;
		int64_t pid;
	} key = { *id, pid };
	struct usdt_file *file = map_get(&user->files, KEY(key));

	if (!file && d_user_probes_want(user, pid)) {
		file = arena_copy(&user->arena,
				  &(struct usdt_file){ *id, arena_strdup(&user->arena, path),
						       .fd = -1,
						       .not_inherited = pid != ALL_PROCESSES },
				  sizeof(*file));
		map_put(&user->files, KEY(key), file);
		search_file(&(struct search){ user, pid, .file = file }, fd);
	}
	return file && file->sites.count ? file : NULL;
}
