/*
 * Users, groups and services for the static build, from the files in /etc alone. glibc's own
 * functions load the modules that nsswitch.conf names, which suit only the host's C library. The
 * linker sends their callers here: see STATIC_REPLACED in deploy/static.mk.
 */
#include <arpa/inet.h>
#include <grp.h>
#include <netdb.h>
#include <pwd.h>
#include <stdio.h>

#include "base/text.h"
#include "base/vec.h"

#define REPLACES(function) __asm__("__wrap_" #function)
#define SPACES " \t\n"

struct passwd *user_by_name(const char *name) REPLACES(getpwnam);
struct passwd *user_by_id(uid_t uid) REPLACES(getpwuid);
int join_groups(const char *user, gid_t gid) REPLACES(initgroups);
struct servent *service_by_port(int port, const char *protocol) REPLACES(getservbyport);

static void close_table(FILE **table)
{
	if (*table)
		fclose(*table);
}

/* By uid if name is NULL. */
static struct passwd *find_user(const char *name, uid_t uid)
{
	CLEANUP(close_table) FILE *table = fopen("/etc/passwd", "re");

	for (struct passwd *user; table && (user = fgetpwent(table));)
		if (name ? streq(user->pw_name, name) : user->pw_uid == uid)
			return user;
	return NULL;
}

struct passwd *user_by_name(const char *name)
{
	return find_user(name, 0);
}

struct passwd *user_by_id(uid_t uid)
{
	return find_user(NULL, uid);
}

int join_groups(const char *user, gid_t gid)
{
	CLEANUP(close_table) FILE *table = fopen("/etc/group", "re");
	AUTO_VEC int_vec groups = {};

	vec_push(&groups, (int)gid);
	for (const struct group *group; table && (group = fgetgrent(table));)
		for (char **member = group->gr_mem; *member; member++)
			if (streq(*member, user) && group->gr_gid != gid)
				vec_push(&groups, (int)group->gr_gid);
	return setgroups(groups.count, (gid_t *)groups.items);
}

/* A line is "NAME PORT/PROTOCOL ALIAS... # COMMENT". Only the name and the port are filled in. */
struct servent *service_by_port(int port, const char *protocol)
{
	static struct servent service;
	static char line[1024];
	CLEANUP(close_table) FILE *table = fopen("/etc/services", "re");

	while (table && fgets(line, sizeof(line), table)) {
		char *name, *number, *rest;

		line[strcspn(line, "#")] = '\0';
		name = strtok_r(line, SPACES, &rest);
		number = name ? strtok_r(NULL, SPACES, &rest) : NULL;
		if (number && strtol(number, &rest, 10) == ntohs(port) && *rest == '/' &&
		    (!protocol || streq(rest + 1, protocol))) {
			service = (struct servent){ .s_name = name, .s_port = port };
			return &service;
		}
	}
	return NULL;
}
