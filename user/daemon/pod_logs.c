#include "daemon/pod_logs.h"

#include <glob.h>

#include "base/file.h"
#include "base/text.h"

/* The name of the one entry of a directory that matches; NULL if there are none or several. */
static char *only_match(int root_fd, const char *directory, const char *pattern,
			struct arena *arena)
{
	AUTO_CLOSE int fd = file_locate_in_root(root_fd, directory);
	char *name = NULL;
	glob_t found;

	if (fd < 0 ||
	    glob(arena_printf(arena, "%s/%s", fd_path(fd).text, pattern), 0, NULL, &found))
		return NULL;
	if (found.gl_pathc == 1)
		name = arena_strdup(arena, base_name(found.gl_pathv[0]));
	globfree(&found);
	return name;
}

/* Kubernetes allows no underscore in any of these names. */
void pod_logs_add_names(int root_fd, struct arena *arena, struct container_names *names)
{
	/* NAMESPACE_POD_UID */
	char *entry = only_match(root_fd, "/var/log/pods",
				 arena_printf(arena, "?*_?*_%s", names->pod_uid), arena);

	if (!entry)
		return;
	names->namespace = strsep(&entry, "_");
	names->pod = strsep(&entry, "_");
	if (!names->id)
		return;
	/* POD_NAMESPACE_CONTAINER-ID.log */
	entry = only_match(root_fd, "/var/log/containers",
			   arena_printf(arena, "?*_?*_?*-%s.log", names->id), arena);
	if (!entry)
		return;
	*strrchr(entry, '-') = '\0';
	names->name = strrchr(entry, '_') + 1;
}
