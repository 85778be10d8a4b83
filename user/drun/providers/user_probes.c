#include "drun/providers/user_probes.h"

#include <ctype.h>

#include "arch/host.h"
#include "base/text.h"
#include "drun/providers/file_search.h"
#include "drun/providers/tracepoints.h"

#define MAX_PID_DIGITS 7
#define D_KEPT_ARGUMENTS 3
#define PF_FORKNOEXEC 0x40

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
	/* An empty provider means the target's or the cgroup's probes, never the host's. */
	else if (!wanted.pid && !text[strspn(text, "*")])
		wanted.pid = script->environment.target ?: script->environment.cgroup ? 0 : -1;
	return wanted;
}

bool d_is_plockstat(const struct d_wanted *wanted)
{
	return matches_any(wanted->provider, "plockstat plockstat[*]");
}

/* Only a script that has sites in pairs pays for asking each site whether it is in one. */
static void allow_pairs(struct d_hook *hook, struct arena *arena)
{
	hook->site_guard = "$pair_sites";
	for (int i = 0; i < D_KEPT_ARGUMENTS; i++)
		hook->arguments[i].raw =
			arena_printf(arena,
				     "$site_flags() & $RECALLS ? this->$recalled.arguments[%d] : "
				     "$site_argument(%d)",
				     i, i);
}

static bool wants_later_site(const struct d_wanted *wanted)
{
	for_each_runtime(runtime)
		for (const struct known_probe *known = runtime->probes; known && known->provider;
		     known++)
			if (d_wants_site_after_call(wanted, known))
				return true;
	return false;
}

bool d_await_user_probes(struct d_probes *probes, struct d_description *description)
{
	struct d_hook hook = { D_CONTEXT_UPROBE, .site = "$cookie()", .provider_has_pid = true,
			       .may_sleep = true };
	struct d_script *script = probes->script;
	struct d_wanted wanted = split_provider(script, description);

	if (wanted.pid < 0)
		return false;
	for (int i = 0; i < FT_MAX_ARGS; i++)
		hook.arguments[i] =
			(struct d_argument){ arena_printf(&script->arena, "$site_argument(%d)", i),
					     "int64_t" };
	probes->user_trigger = d_probes_trigger(probes, "processes' probes",
						(struct d_trigger){ D_TRIGGER_USER }, hook);
	if (d_is_plockstat(&wanted) || wants_later_site(&wanted))
		allow_pairs(probes->user_trigger->hook, &script->arena);
	if (d_is_plockstat(&wanted))
		d_match_lock_waits(probes, description, wanted.pid);
	/* Until its exec, a launched target runs our code in the C library that it will load. */
	if (!wanted.provider && script->environment.target_is_launched)
		probes->user_trigger->hook->guard = arena_printf(
			&script->arena, "!(curthread->group_leader->flags & %d) || pid != %d",
			PF_FORKNOEXEC, script->environment.target);
	d_script_enable(probes->user_trigger->hook, description, wanted.pid);
	return true;
}

void d_user_probes_init(struct d_user_probes *user)
{
	if (user->probes->user_trigger)
		vec_for_each(enabling, &user->probes->user_trigger->hook->enablings)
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

static void search_file(struct d_search *s, int fd)
{
	const char *path = s->file->path;
	struct elf_file *elf;
	struct error error;

	if (elf_file_open(fd, path, &elf, &error))
		return;
	s->module_name = base_name(path);
	s->module = module_create(elf, (struct file_origin){ path, -1 }, &s->user->search);
	s->scope.file = elf;
	d_offer_notes(s);
	if (elf->header.e_machine == host_arch->elf_machine) {
		d_offer_functions(s);
		d_offer_locks(s);
	}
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
		search_file(&(struct d_search){ user, pid, .file = file }, fd);
	}
	return file && file->sites.count ? file : NULL;
}
