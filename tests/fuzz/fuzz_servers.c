/*
 * What is said to servers, and what they answer. tests/part.mk puts answer_request() in the place
 * of http_send(), so nothing reaches libcurl. An input is parts, with a line of -- between them.
 * The first is the name of a destination, or else chooses a question for the fleet. A destination
 * then has its URL, its file of secrets, and a crash: its cgroup, its container's config.json, and
 * its bytes. Each of the rest is an answer: a status, headers, an empty line and a body.
 */
#include <errno.h>
#include <pthread.h>

#include "base/json_parser.h"
#include "base/text.h"
#include "daemon/config_destinations.h"
#include "daemon/oci_config.h"
#include "fleet/fleet_source.h"
#include "fuzz.h"
#include "model/excerpt.h"
#include "net/http.h"
#include "render/crash_tables.h"
#include "render/crashes_html.h"
#include "store/crash_codec.h"
#include "store/entry.h"

#define SEPARATOR "\n--\n"
#define SECRET "s3cret"
#define MAX_NOTE_SIZE 1024
#define MAX_CHAT_CHARACTERS 2000
/* Far ahead, so that nothing depends on the clock. */
#define CRASH_TIME (1ULL << 62)

int LLVMFuzzerInitialize(int *argc, char ***argv);
typeof(http_send) answer_request __asm__("__wrap_http_send");
typeof(pthread_create) refuse_thread __asm__("__wrap_pthread_create");
typeof(pthread_create) create_thread __asm__("__real_pthread_create");

static struct jansson jansson;

static struct exchange {
	struct cursor input;
	bool sent_secret;
} * exchange;

static int (*const set_url[DESTINATIONS])(struct destination *, const char *, struct error *) = {
	[DESTINATION_FLEET] = destination_set_fleet_url,
	[DESTINATION_OTLP] = destination_set_otlp_url,
	[DESTINATION_SENTRY] = destination_set_dsn,
	[DESTINATION_WEBHOOK] = destination_set_webhook_url,
	[DESTINATION_KUBERNETES] = destination_set_api_url,
};

static struct cursor take_until(struct cursor *in, const char *mark)
{
	const uint8_t *end = memmem(in->at, in->left, mark, strlen(mark));
	struct cursor part = cursor_over(in->at, end ? (size_t)(end - in->at) : in->left);

	cursor_take(in, part.left + (end ? strlen(mark) : 0));
	return part;
}

static struct cursor take_part(void)
{
	return take_until(&exchange->input, SEPARATOR);
}

static const char *take_text(struct arena *arena)
{
	struct cursor part = take_part();

	return arena_copy(arena, part.at, part.left);
}

static size_t count_characters(const char *text)
{
	size_t count = 0;

	for (; *text; text++)
		count += (*text & 0xc0) != 0x80;
	return count;
}

static const char *member(const json_t *object, const char *name)
{
	return jansson.json_string_value(jansson.json_object_get(object, name)) ?: "";
}

/* Kubernetes shows an Event's note, and a chat a webhook's text. */
static void require_json(struct cursor line)
{
	json_t *root = jansson.json_loadb((const char *)line.at, line.left,
					  JSON_ALLOW_NUL | JSON_DECODE_INT_AS_REAL, NULL);
	const char *note = member(root, "note"), *text = member(root, "text");

	require(root && text_is_printable((const char *)line.at, line.left));
	require(strlen(note) <= MAX_NOTE_SIZE && text_is_printable(note, strlen(note)));
	require(count_characters(text) < MAX_CHAT_CHARACTERS && !strpbrk(text, "<>"));
	require(text_is_printable(text, strlen(text)));
	jansson.json_delete(root);
}

static void check_request(const struct http_request *request)
{
	struct cursor body = cursor_over(request->body, strlen(request->body));

	require(!strpbrk(request->url, "# \t\r\n"));
	vec_for_each(header, &request->headers) {
		require(strchr(*header, ':') && !strpbrk(*header, "\r\n"));
		exchange->sent_secret |=
			matches_any(*header, "*:[[:blank:]]" SECRET " *Bearer[[:blank:]]" SECRET);
	}
	if (starts_with(request->body, "SELECT "))
		require(text_is_printable(request->body, body.left));
	else
		while (body.left)
			require_json(take_until(&body, "\n"));
}

int answer_request(struct http *http, const struct http_request *request,
		   struct http_answer *answer, struct error *error)
{
	struct cursor body = take_part(), head = take_until(&body, "\n\n");

	check_request(request);
	strbuf_put(&answer->headers, head.at, head.left);
	strbuf_put(&answer->body, body.at, body.left);
	strbuf_string(&answer->body);
	answer->status = (long)(strtoul(strbuf_string(&answer->headers), NULL, 10) % 1000);
	return answer->status ? 0 : error_set(error, EIO, "no answer");
}

/* Work in the background is then done at once, and so takes the same answers in each run. */
int refuse_thread(pthread_t *thread, const pthread_attr_t *attributes, void *(*run)(void *),
		  void *context)
{
	return exchange ? EAGAIN : create_thread(thread, attributes, run, context);
}

static struct container_names take_names(const char *cgroup, struct arena *arena)
{
	const struct cri_runtime *const runtimes[] = { &cri_containerd, &cri_o };
	struct cursor part = take_part();
	const struct strbuf text = { .data = (char *)part.at, .size = part.left };
	struct container_names names = {};
	struct oci_config config;
	struct error error;

	labels_trusted_ids(cgroup, arena, &names);
	/* They become parts of globs and paths. */
	require(!names.id || (strstr(cgroup, names.id) && !strpbrk(names.id, "/*?[\\")));
	require(!names.pod_uid || !strpbrk(names.pod_uid, "/*?[\\_"));
	array_for_each(runtime, runtimes)
		if (!oci_config_parse(*runtime, &text, arena, &config, &error) &&
		    oci_config_owns(&config, cgroup))
			return config.names;
	return names;
}

/* Labels it as the daemon does. The crash points into the entry. */
static struct store_entry *take_crash(struct stored_crash *crash, struct arena *arena)
{
	const char *cgroup = take_text(arena);
	struct container_names names = take_names(cgroup, arena);
	struct cursor bytes = take_part();
	struct store_entry *entry;

	if (!crash_decode(CRASH_FILE_VERSION, bytes.at, bytes.left, &crash->snapshot,
			  &crash->report)) {
		stored_crash_deinit(crash);
		*crash = (struct stored_crash){};
		stored_crash_blank(crash, "unknown");
		crash->report.signature = "";
	}
	crash->snapshot.id = "0123456789abcdef";
	crash->snapshot.cgroup = cgroup;
	entry = store_entry_create(&crash->report, "boot");
	store_entry_set_container(entry, &names);
	crash->meta = entry->meta;
	stored_crash_finish(crash);
	return entry;
}

static void deliver(struct exporter *exporter, const struct destination *settings,
		    struct arena *arena)
{
	CLEANUP(stored_crash_deinit) struct stored_crash crash = {};
	struct store_entry *entry = take_crash(&crash, arena);
	struct export_item item = { .id = crash.snapshot.id, .time = CRASH_TIME, .count = 1 };
	struct error error = {};
	AUTO_STRBUF text = {};

	exporter->encode(exporter, &crash, true, &text);
	store_entry_destroy(entry);
	item.text = strbuf_string(&text);
	require(strlen(item.text) == text.size);
	if (!text.size)
		return;
	require(exporter->send(exporter, &item, 1, &error) == EXPORT_ACCEPTED || error.message[0]);
	require(exporter->discarded <= 1);
	require(!exchange->sent_secret || !strstr(error.message, SECRET) ||
		strstr(settings->server.url, SECRET));
	if (exporter->find)
		exporter->find(exporter, &item, 1, &error);
}

static void try_destination(enum destination_id id, unsigned int include, struct arena *arena)
{
	struct destination settings = { .include = include };
	const char *url = take_text(arena);
	struct cursor secrets = take_part();
	AUTO_CLOSE int fd = input_file(secrets.at, secrets.left);
	const struct fd_path path = fd_path(fd);
	struct exporter *exporter;
	struct error error;

	if (secrets.left && (id == DESTINATION_FLEET || id == DESTINATION_KUBERNETES))
		settings.server.credentials_file = path.text;
	else if (secrets.left)
		settings.headers_file = path.text;
	if (set_url[id](&settings, url, &error) ||
	    destination_types[id].create(&settings, &exporter, &error))
		return;
	require(!strchr(endpoint_origin(url, arena), '@'));
	deliver(exporter, &settings, arena);
	exporter->destroy(exporter);
}

static int show_crash(void *page, struct stored_crash *crash, struct error *error)
{
	crash_line(page, &crash->report, true);
	crashes_html_report(&((struct page *)page)->text, &crash->report, true, true);
	return 0;
}

static void ask_fleet(const char *question)
{
	const struct endpoint endpoint = { .url = "http://127.0.0.1" };
	struct crash_filter filter = { .only_new = streq(question, "new") };
	CLEANUP(crash_groups_deinit) struct crash_groups groups = {};
	CLEANUP(crash_doubts_deinit) struct crash_doubts doubts = {};
	struct crash_source *source;
	struct page page = {};
	struct error error;

	if (fleet_source_open(&endpoint, &source, &error))
		return;
	filter.since = filter.only_new ? CRASH_TIME : 0;
	if (streq(question, "list")) {
		filter.signature = "a";
		source->list(source, &filter, 2, show_crash, &page, &error);
	} else if (!source->top(source, &filter, 2, &groups, &error) &&
		   !source->doubts(source, &filter, &doubts, &error) &&
		   !crash_source_trends(source, &filter, &groups, &error)) {
		require(groups.groups.count <= 2);
		groups_text(&page, &groups, true);
		crashes_html_begin(&page.text, &groups, source->name, "", &(string_vec){});
	}
	require(text_is_printable(page.text.data, page.text.size));
	strbuf_deinit(&page.text);
	source->close(source);
}

int LLVMFuzzerInitialize(int *argc, char ***argv)
{
	struct error error;

	require(!jansson_load(&jansson, &error));
	return 0;
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
	struct exchange current = { .input = cursor_over(data, size) };
	enum destination_id id = 0;
	AUTO_ARENA arena = {};
	const char *name;

	exchange = &current;
	name = take_text(&arena);
	while (id < DESTINATIONS && !streq(name, destination_types[id].name))
		id++;
	if (id < DESTINATIONS)
		try_destination(id, size % 2 ? EXCERPT_ALL : size / 2 % EXCERPT_ALL, &arena);
	else
		ask_fleet(name);
	exchange = NULL;
	return 0;
}
