/*
 * What every script can use, written in D in library/. Those files are cut into sections, each of
 * which is parsed when a script first uses a name of its heading:
 *
 *	#pragma D provides NAME... [needs NAME...]
 *
 * Names that begin with $ are the library's own: see the end of the table in functions.c, and
 * check/probe.c. A section's clauses become part of the script, and their rawtp probes are not
 * confined by --cgroup. A ?: with a constant condition has only the chosen branch checked.
 */
#include "base/text.h"
#include "dlang/parse/parser.h"

#define HEADING "#pragma D provides "
#define EMBED(name) ".incbin \"user/dlang/library/" name ".d\"\n"

/* clang-format off */
asm(".pushsection .rodata\n"
    "library_text:\n"
    EMBED("builtins") EMBED("processes") EMBED("files") EMBED("system_calls")
    EMBED("io") EMBED("network") EMBED("locks") EMBED("solaris")
    ".byte 0\n"
    ".popsection");
/* clang-format on */

extern const char library_text[] __attribute__((visibility("hidden")));

struct section {
	const char *start, *end;
	char *needs;
	bool loaded;
};

static void index_sections(struct d_compiler *c)
{
	for (const char *at = strstr(library_text, HEADING), *next; at; at = next) {
		char *names = arena_copy(c->arena, at, strcspn(at, "\n")), *name;
		struct section *section = D_NEW(c, struct section, at + strlen(names));

		next = strstr(section->start, HEADING);
		section->end = next ?: strchr(at, '\0');
		names += strlen(HEADING);
		while ((name = strsep(&names, " ")) && !streq(name, "needs"))
			map_put(&c->library_sections, name, strlen(name), section);
		section->needs = names;
	}
}

bool d_library_load(struct d_compiler *c, const char *name)
{
	struct section *section;
	const char *text;

	if (!c->library_sections.count)
		index_sections(c);
	section = map_get(&c->library_sections, name, strlen(name));
	if (!section || section->loaded)
		return section;
	section->loaded = true;
	for (const char *needed; (needed = strsep(&section->needs, " "));)
		d_library_load(c, needed);
	text = arena_copy(c->arena, section->start, section->end - section->start);
	d_parse_source(c, D_NEW(c, struct d_source, NULL, text, D_NAME, true));
	return true;
}

struct d_name *d_library_find(struct d_compiler *c, const char *name)
{
	return d_library_load(c, name) ? d_name_find(&c->library_names, name) : NULL;
}
