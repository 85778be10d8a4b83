#include "fleet/answer.h"

#include <inttypes.h>

#include "base/text.h"

int fleet_ask(struct clickhouse *client, struct fleet_answer *answer, struct error *error,
	      const char *format, ...)
{
	AUTO_FREE char *sql = FORMAT_ARGUMENTS(format);
	int result = clickhouse_query(client, &answer->bytes, error, "%s FORMAT RowBinary", sql);

	answer->client = client;
	answer->archive.in = cursor_over(answer->bytes.data, answer->bytes.size);
	return result;
}

bool answer_has_row(const struct fleet_answer *answer)
{
	return answer->archive.in.left && !answer->archive.in.failed;
}

uint64_t answer_number(struct fleet_answer *answer)
{
	return cursor_uint(&answer->archive.in, sizeof(uint64_t));
}

const char *answer_bytes(struct fleet_answer *answer, size_t *size)
{
	*size = archive_count(&answer->archive, 0);
	return cursor_take(&answer->archive.in, *size);
}

const char *answer_text(struct fleet_answer *answer, struct arena *arena)
{
	size_t size;
	const char *bytes = answer_bytes(answer, &size);

	return bytes && size ? arena_copy(arena, bytes, size) : NULL;
}

int answer_check(const struct fleet_answer *answer, struct error *error)
{
	return answer->archive.in.failed ? clickhouse_wrong_answer(answer->client, error) : 0;
}

void sql_list_number(struct strbuf *list, uint64_t number)
{
	strbuf_printf(list, "%s%" PRIu64, list->size ? "," : "", number);
}

void sql_list_text(struct strbuf *list, const char *text)
{
	strbuf_puts(list, list->size ? "," : "");
	clickhouse_quote(list, text);
}
