#include "render/listing.h"

#include "base/json.h"

#define ROW_FORMAT "%5s %10s %17s %33s %s"

void listing_text(struct page *page, const listed_probe_vec *probes)
{
	size_t name_width = strlen("NAME"), column;

	vec_for_each(probe, probes)
		name_width = MAX(name_width, strlen(probe->name));
	page_put(page, STYLE_BOLD, ROW_FORMAT, "ID", "PROVIDER", "MODULE", "FUNCTION", "");
	column = page_column(page) + name_width + 1;
	page_put(page, STYLE_BOLD, "%-*s ARGUMENTS", (int)name_width, "NAME");
	page_end_line(page);
	vec_for_each(probe, probes) {
		AUTO_FREE char *id = must_printf("%td", probe - probes->items + 1);

		page_put(page, STYLE_PLAIN, ROW_FORMAT, id, probe->provider,
			 base_name(probe->module), probe->function ?: "-", probe->name);
		page_tab(page, column);
		for (size_t i = 0; i < probe->arg_count; i++)
			page_put(page, STYLE_PLAIN, "%s%s%s%s", i ? ", " : "",
				 probe->args[i].type ?: "unavailable",
				 probe->args[i].name ? " " : "", probe->args[i].name ?: "");
		page_end_line(page);
	}
}

void listing_json(struct strbuf *out, const listed_probe_vec *probes, uint64_t time)
{
	vec_for_each(probe, probes) {
		json_open(out, NULL, '{');
		json_string(out, "type", "listed");
		json_time(out, "time", time);
		json_string(out, "provider", probe->provider);
		json_string(out, "name", probe->name);
		json_string(out, "module", probe->module);
		json_string(out, "function", probe->function);
		json_uint(out, "sites", probe->sites);
		json_bool(out, "semaphore", probe->has_semaphore);
		json_open(out, "args", '[');
		for (size_t i = 0; i < probe->arg_count; i++) {
			json_open(out, NULL, '{');
			json_string(out, "name", probe->args[i].name);
			json_string(out, "type", probe->args[i].type);
			json_close(out, '}');
		}
		json_close(out, ']');
		json_end_record(out);
	}
}
