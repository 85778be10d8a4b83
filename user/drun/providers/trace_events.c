/* The sdt provider: the kernel's tracepoints, with the fields of their records for arguments. */
#include <dirent.h>
#include <errno.h>
#include <fcntl.h>
#include <stdio.h>
#include <sys/mount.h>

#include "base/file.h"
#include "base/text.h"
#include "drun/probes.h"

#define EVENTS_PATH "/sys/kernel/tracing/events"
#define MAX_FORMAT_SIZE (256 << 10)

/* If tracefs is not mounted, a mount that is attached nowhere serves, and ends with us. */
static int open_events(void)
{
	int events = open(EVENTS_PATH, O_RDONLY | O_DIRECTORY | O_CLOEXEC);
	AUTO_CLOSE int context = events < 0 ? fsopen("tracefs", FSOPEN_CLOEXEC) : -1;
	AUTO_CLOSE int root = context >= 0 && !fsconfig(context, FSCONFIG_CMD_CREATE, NULL, NULL, 0)
				      ? fsmount(context, FSMOUNT_CLOEXEC, MOUNT_ATTR_RDONLY)
				      : -1;

	if (root >= 0)
		events = openat(root, "events", O_RDONLY | O_DIRECTORY | O_CLOEXEC);
	return events < 0 ? -errno : events;
}

/* As in "field:const char * name;\toffset:8;\tsize:8;\tsigned:0;". */
static struct d_argument read_field(struct arena *arena, const char *line)
{
	const char *declaration = arena_copy(arena, line, strcspn(line, ";"));
	const char *offset = strstr(line, "offset:"), *size = strstr(line, "size:");
	const char *at = arena_printf(arena, "($context_address() + %ld)",
				      offset ? strtol(strchr(offset, ':') + 1, NULL, 10) : 0);
	const char *tag = strstr(declaration, "struct "), *type;

	/* The low half of such a field says where in the record its data is. */
	if (strstr(declaration, "__data_loc"))
		at = arena_printf(arena, "($context_address() + *(uint16_t *)%s)", at);
	else if (strstr(declaration, "__rel_loc"))
		at = arena_printf(arena, "(%s + 4 + *(uint16_t *)%s)", at, at);
	if (strchr(declaration, '[') || strstr(declaration, "_loc "))
		return (struct d_argument){ at, matches_any(declaration, "field:char?* *_loc?char*")
							? "string"
							: "uint8_t *" };
	if (!strchr(declaration, '*'))
		type = arena_printf(arena, "%sint%ld_t", strstr(line, "signed:1") ? "" : "u",
				    8 * (size ? strtol(strchr(size, ':') + 1, NULL, 10) : 8));
	else if (tag)
		type = arena_printf(arena, "struct %.*s *",
				    (int)strcspn(tag + strlen("struct "), " *"),
				    tag + strlen("struct "));
	else
		type = strstr(declaration, "char *") ? "char *" : "void *";
	if (!matches_any(type, "*int8_t *int16_t *int32_t *int64_t *[*]"))
		return (struct d_argument){ at, "uint8_t *" };
	return (struct d_argument){ arena_printf(arena, "*(%s *)%s", type, at), type };
}

static void offer_event(struct d_probes *probes, struct d_description *description,
			const char *system, const char *name)
{
	struct d_probe probe = { .fields = { "sdt", system, "", name } };
	struct d_trigger trigger = { D_TRIGGER_EVENT, name, .order = D_LAST_ORDER,
				     .optional = !streq(description->fields[D_NAME], name) };
	struct d_hook hook = { D_CONTEXT_EVENT, .interrupts_off = true };
	AUTO_FREE char *path = must_printf("%s/%s/format", system, name);
	AUTO_CLOSE int fd = openat(probes->events_fd, path, O_RDONLY | O_CLOEXEC);
	AUTO_STRBUF format = {};
	size_t count = 0;

	if (fd < 0 || file_read_fd(fd, MAX_FORMAT_SIZE, &format))
		return;
	for (char *rest = strbuf_string(&format), *line; (line = strsep(&rest, "\n"));) {
		if (starts_with(line, "ID:"))
			trigger.id = strtoul(line + strlen("ID:"), NULL, 10);
		else if (starts_with(line, "\tfield:") && count < FT_MAX_ARGS &&
			 !matches_any(line, "*?common_*;*offset* *__syscall_nr;*"))
			hook.arguments[count++] = read_field(&probes->script->arena, line + 1);
	}
	if (starts_with(name, "contention_"))
		hook.guard = "!$may_deadlock[arg0]";
	probe.trigger = d_probes_trigger(probes, path, trigger, hook);
	d_probes_enable(probes, description, probe);
}

/* Appends the names in a folder that match a glob, in order. */
static void list_folder(struct d_probes *probes, const char *folder, const char *glob,
			string_vec *names)
{
	AUTO_FREE struct dirent **entries = NULL;
	int count = scandirat(probes->events_fd, folder, &entries, NULL, alphasort);

	for (int i = 0; i < count; i++) {
		if (entries[i]->d_type == DT_DIR && *entries[i]->d_name != '.' &&
		    d_field_matches(glob, entries[i]->d_name))
			vec_push(names, arena_strdup(&probes->script->arena, entries[i]->d_name));
		free(entries[i]);
	}
}

int d_match_trace_events(struct d_probes *probes, struct d_description *description,
			 struct error *error)
{
	const char *const *fields = description->fields;
	AUTO_VEC string_vec systems = {};

	if (!streq(fields[D_PROVIDER], "sdt") || !d_field_matches(fields[D_FUNCTION_NAME], "") ||
	    starts_with(fields[D_NAME], "interrupt-"))
		return 0;
	if (probes->events_fd < 0)
		probes->events_fd = open_events();
	if (probes->events_fd < 0) {
		error_set_errno(error, -probes->events_fd, "the sdt provider cannot read tracefs");
		error_hint(error, "run it as root, or use rawtp, which has the same tracepoints");
		return probes->events_fd;
	}
	list_folder(probes, ".", fields[D_MODULE], &systems);
	vec_for_each(system, &systems) {
		AUTO_VEC string_vec names = {};

		/* Those are the function tracer's records, which are no tracepoints. */
		if (!streq(*system, "ftrace"))
			list_folder(probes, *system, fields[D_NAME], &names);
		vec_for_each(name, &names)
			offer_event(probes, description, *system, *name);
	}
	return 0;
}
