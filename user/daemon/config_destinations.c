#include "daemon/config_destinations.h"

#include <errno.h>
#include <strings.h>

#include "base/text.h"
#include "daemon/config_keys.h"
#include "export/sentry_exporter.h"
#include "model/excerpt.h"

#define MAX_ENVIRONMENT_SIZE 64

static void enable(struct destination *d, const char *url)
{
	d->enabled = true;
	d->server.url = url;
}

int destination_set_fleet_url(struct destination *d, const char *text, struct error *error)
{
	enable(d, text);
	return endpoint_check_url(text, error);
}

int destination_set_otlp_url(struct destination *d, const char *text, struct error *error)
{
	enable(d, text);
	return endpoint_check_base_url(
		text, "give a collector's OTLP/HTTP port, such as http://127.0.0.1:4318", error);
}

int destination_set_dsn(struct destination *d, const char *text, struct error *error)
{
	enable(d, text);
	return sentry_check_dsn(text, error);
}

int destination_set_webhook_url(struct destination *d, const char *text, struct error *error)
{
	enable(d, text);
	return endpoint_check_whole_url(text, "copy the whole URL of the hook", error);
}

int destination_set_api_url(struct destination *d, const char *text, struct error *error)
{
	d->server.url = text;
	return endpoint_check_base_url(text, "give the API server, such as https://127.0.0.1:6443",
				       error);
}

int destination_set_events(struct destination *d, const char *text, struct error *error)
{
	return config_take_boolean(text, &d->enabled, error);
}

int destination_set_database(struct destination *d, const char *text, struct error *error)
{
	d->server.database = text;
	return endpoint_check_database(text, error);
}

int destination_set_credentials_file(struct destination *d, const char *text, struct error *error)
{
	AUTO_STRBUF line = {};

	d->server.credentials_file = text;
	return endpoint_read_credentials(text, &line, error);
}

int destination_set_token_file(struct destination *d, const char *text, struct error *error)
{
	AUTO_STRBUF token = {};

	d->server.credentials_file = text;
	return endpoint_read_token(text, &token, error);
}

int destination_set_headers_file(struct destination *d, const char *text, struct error *error)
{
	AUTO_VEC string_vec headers = {};
	AUTO_ARENA arena = {};

	d->headers_file = text;
	return endpoint_read_headers(text, &arena, &headers, error);
}

int destination_set_ca_file(struct destination *d, const char *text, struct error *error)
{
	d->server.ca_file = text;
	return endpoint_check_ca_file(text, error);
}

int destination_add_include(struct destination *d, const char *text, struct error *error)
{
	d->include |= excerpt_part_parse(text);
	if (excerpt_part_parse(text) || !strcasecmp(text, "none"))
		return 0;
	return error_set(
		error, EINVAL,
		"it takes argv, timeline, registers, message, variables and output, not '%s'",
		text);
}

int destination_set_interval(struct destination *d, const char *text, struct error *error)
{
	return config_take_duration(text, &d->interval, error);
}

/* These are Sentry's rules for the name. */
int destination_set_environment(struct destination *d, const char *text, struct error *error)
{
	d->environment = text;
	if (strlen(text) <= MAX_ENVIRONMENT_SIZE && !strpbrk(text, "/" BLANKS))
		return 0;
	return error_set(error, EINVAL, "it may have at most %d bytes, and no space or /",
			 MAX_ENVIRONMENT_SIZE);
}

int destination_set_when(struct destination *d, const char *text, struct error *error)
{
	d->every_crash = !strcasecmp(text, "every");
	if (d->every_crash || !strcasecmp(text, "new"))
		return 0;
	return error_set(error, EINVAL, "it needs new or every, not '%s'", text);
}

int destination_set_text_only(struct destination *d, const char *text, struct error *error)
{
	return config_take_boolean(text, &d->text_only, error);
}
