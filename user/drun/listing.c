#include "drun/listing.h"

#include "base/clock.h"
#include "base/json.h"
#include "base/text.h"

/* NULL past the last. */
static const char *argument_type(struct d_script *script, const struct d_probe *probe, size_t index)
{
	const struct d_argument *argument = &probe->trigger->hook->arguments[index];

	if (probe->trigger->kind == D_TRIGGER_USER && !probe->arguments[index].size)
		return NULL;
	return argument->kernel_type ? d_type_name(&script->types, argument->kernel_type)
				     : argument->type;
}

static void list_as_json(struct strbuf *out, const struct d_probe *probe, const char *provider)
{
	json_open(out, NULL, '{');
	json_string(out, "type", "listed");
	json_time(out, "time", clock_ns(CLOCK_REALTIME));
	json_uint(out, "id", probe->id);
	json_string(out, "provider", provider);
	json_string(out, "module", probe->fields[D_MODULE]);
	json_string(out, "function", probe->fields[D_FUNCTION_NAME]);
	json_string(out, "name", probe->fields[D_NAME]);
	json_end_record(out);
}

static void put_line(struct strbuf *out, const char *id, const char *provider,
		     const char *const *fields)
{
	AUTO_FREE char *line = must_printf("%5s %10s %17s %33s %s", id, provider, fields[D_MODULE],
					   fields[D_FUNCTION_NAME], fields[D_NAME]);

	text_escape_string(out, line);
	strbuf_putc(out, '\n');
}

static int by_id(const void *a, const void *b)
{
	return COMPARE((*(const struct d_probe *const *)a)->id,
		       (*(const struct d_probe *const *)b)->id);
}

void d_list_probes(struct strbuf *out, struct d_probes *probes, bool verbose)
{
	struct d_script *script = probes->script;
	AUTO_ARENA arena = {};

	vec_sort(&probes->all, by_id);
	if (!script->options.json)
		put_line(out, "ID", "PROVIDER",
			 (const char *[]){ "", "MODULE", "FUNCTION", "NAME" });
	vec_for_each(each, &probes->all) {
		const struct d_probe *probe = *each;
		const char *provider = probe->fields[D_PROVIDER], *type;

		if (probe->unlisted)
			continue;
		if (probe->trigger->kind == D_TRIGGER_USER)
			provider = probe->pid ? arena_printf(&arena, "%s%d", provider, probe->pid)
					      : arena_printf(&arena, "%s*", provider);
		if (script->options.json) {
			list_as_json(out, probe, provider);
			continue;
		}
		put_line(out, arena_printf(&arena, "%u", probe->id), provider, probe->fields);
		for (size_t i = 0;
		     verbose && i < FT_MAX_ARGS && (type = argument_type(script, probe, i)); i++)
			strbuf_printf(out, "\targs[%zu]: %s\n", i, type);
	}
}
