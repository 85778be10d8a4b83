/* A compilation from start to end, and its errors. */
#include "dlang/script.h"

#include <bpf/btf.h>
#include <errno.h>
#include <stdio.h>

#include "base/text.h"
#include "dlang/parse/parser.h"

#define EXCERPT_BEFORE 80
#define EXCERPT_AFTER 60
#define TAB_WIDTH 8
#define MAX_OPERATIONS 2000000
#define SCANS_PER_OPERATION 64

void d_script_init(struct d_script *script, const struct d_options *options,
		   const struct d_environment *environment)
{
	*script = (struct d_script){ .options = *options, .environment = *environment };
}

void d_script_deinit(struct d_script *script)
{
	vec_for_each(hook, &script->hooks) {
		vec_free(&(*hook)->enablings);
		vec_free(&(*hook)->clauses);
		vec_free(&(*hook)->code);
		vec_free(&(*hook)->functions);
	}
	vec_free(&script->hooks);
	vec_free(&script->enabled_clauses);
	vec_free(&script->aggregations);
	vec_free(&script->maps);
	vec_free(&script->too_narrow);
	vec_free(&script->mappings);
	map_deinit(&script->literals);
	map_deinit(&script->described_functions);
	btf__free(script->btf);
	d_types_deinit(&script->types);
	arena_deinit(&script->arena);
}

struct d_hook *d_script_add_hook(struct d_script *script, const struct d_hook *model)
{
	vec_push(&script->hooks, arena_copy(&script->arena, model, sizeof(*model)));
	return *vec_last(&script->hooks);
}

size_t d_script_enable(struct d_hook *hook, struct d_description *description, int pid)
{
	if (!hook->enablings.count || vec_last(&hook->enablings)->description != description)
		vec_push(&hook->enablings, { description, pid });
	return hook->enablings.count - 1;
}

void d_script_note_mapping(struct d_script *script, const char *format, ...)
{
	AUTO_STRBUF text = {};
	va_list args;

	va_start(args, format);
	strbuf_vprintf(&text, format, args);
	va_end(args);
	vec_for_each(mapping, &script->mappings)
		if (streq(*mapping, strbuf_string(&text)))
			return;
	vec_push(&script->mappings, arena_strdup(&script->arena, strbuf_string(&text)));
}

const char *d_description_text(struct d_script *script, const struct d_description *description)
{
	const char *const *fields = description->fields;

	return arena_printf(&script->arena, "%s:%s:%s:%s", fields[0], fields[1], fields[2],
			    fields[3]);
}

static void put_source(struct strbuf *out, const char *from, const char *to)
{
	for (size_t length; from < to; from += length + 1) {
		length = MIN(strcspn(from, "\t"), (size_t)(to - from));
		text_escape(out, from, length);
		if (from + length < to)
			strbuf_printf(out, "%*s", (int)(TAB_WIDTH - out->size % TAB_WIDTH), "");
	}
}

static void show_line(struct error *error, const struct d_position *position, const char *start)
{
	const char *at = position->at, *end = at + MIN(strcspn(at, "\r\n"), EXCERPT_AFTER);
	AUTO_STRBUF line = {};
	int margin = snprintf(NULL, 0, "line %d", position->line), column;

	put_source(&line, at - MIN(at - start, EXCERPT_BEFORE), at);
	column = (int)text_width(strbuf_string(&line), line.size);
	put_source(&line, at, end);
	error_hint(error, "line %d | %s", position->line, strbuf_string(&line));
	error_hint(error, "%*s | %*s^", margin, "", column, "");
}

__attribute__((format(printf, 5, 0))) static void
set_error(const struct d_script *script, struct error *error, struct d_position position,
	  const char *tag, const char *format, va_list args)
{
	const char *first = d_source_start(position.source).at, *start;
	char message[sizeof(error->message)];

	vsnprintf(message, sizeof(message), format, args);
	/* What is missing at the end is missing from the last line that has something. */
	for (bool at_end = !*position.at;
	     at_end && position.at > first && (unsigned char)position.at[-1] <= ' ';)
		position.line -= *--position.at == '\n';
	for (start = position.at; start > first && start[-1] != '\n';)
		start--;
	error_set(error, EINVAL, "%s:%d:%zu: %s%s%s%s", position.file ?: "<clauses>", position.line,
		  position.at - start + 1, script->options.errtags ? "[D_" : "",
		  script->options.errtags ? tag : "", script->options.errtags ? "] " : "", message);
	show_line(error, &position, start);
}

int d_script_error(const struct d_script *script, struct error *error,
		   const struct d_position *position, const char *tag, const char *format, ...)
{
	va_list args;

	va_start(args, format);
	set_error(script, error, *position, tag, format, args);
	va_end(args);
	return -EINVAL;
}

void d_fail(struct d_compiler *c, const struct d_position *position, const char *tag,
	    const char *format, ...)
{
	va_list args;

	va_start(args, format);
	set_error(c->script, c->error,
		  position && !position->source->library ? *position : c->user_position, tag,
		  format, args);
	va_end(args);
	longjmp(c->failed, 1);
}

void d_spend(struct d_compiler *c, size_t scanned)
{
	c->operations += 1 + scanned / SCANS_PER_OPERATION;
	if (c->operations + c->types->scanned / SCANS_PER_OPERATION > MAX_OPERATIONS)
		d_fail(c, NULL, "LIMIT",
		       "the script takes more than %d operations to compile, with its inlines "
		       "written out for each kind of probe; shorten it",
		       MAX_OPERATIONS);
}

static void compiler_deinit(struct d_compiler *c)
{
	for (int scope = 0; scope < D_SCOPES; scope++) {
		map_deinit(&c->names[scope]);
		map_deinit(&c->first_stores[scope]);
	}
	map_deinit(&c->library_names);
	map_deinit(&c->library_sections);
	map_deinit(&c->aggregations);
	vec_free(&c->items);
	vec_free(&c->translators);
	vec_free(&c->printas);
	vec_free(&c->dead_statements);
	vec_free(&c->locals);
	d_emitter_destroy(c->emitter);
}

static void require_macros_used(struct d_compiler *c)
{
	const string_vec *macros = &c->script->environment.macros;

	for (size_t i = 1; i < macros->count && !c->options->argref; i++)
		if (!c->macros_used[i])
			d_fail(c, NULL, "MACRO_UNUSED",
			       "extraneous argument '%s' ($%zu is not referenced); -x argref "
			       "allows it",
			       macros->items[i], i);
}

static void compile(struct d_compiler *c, struct d_source *sources, size_t count)
{
	struct d_script *script = c->script;

	c->user_position = d_source_start(sources);
	c->macros_used = arena_alloc(c->arena, script->environment.macros.count);
	for (int kind = 0; kind < D_MAP_VARIABLES; kind++)
		vec_push(&script->maps, { kind });
	for (size_t i = 0; i < count; i++)
		d_apply_directives(c, &sources[i]);
	d_types_init(c->types, c->arena, c->options->strsize, script->environment.btf_path);
	for (size_t i = 0; i < count; i++)
		d_parse_source(c, &sources[i]);
	require_macros_used(c);
	d_check_script(c);
	if (!script->environment.only_listing && !script->too_narrow.count)
		d_emit_script(c);
}

int d_script_compile(struct d_script *script, struct d_source *sources, size_t count,
		     struct error *error)
{
	/* Not on the stack, where a longjmp() would leave it undefined. */
	struct d_compiler *c = must_calloc(1, sizeof(*c));
	int result;

	*c = (struct d_compiler){ script, &script->arena, &script->types, &script->options, error };
	if (setjmp(c->failed)) {
		if (script->types.btf_failure)
			error_hint(error, "the kernel's types cannot be read from %s: %s",
				   script->types.btf_path, strerror(script->types.btf_failure));
		result = -EINVAL;
	} else {
		compile(c, sources, count);
		result = 0;
	}
	compiler_deinit(c);
	free(c);
	return result;
}
