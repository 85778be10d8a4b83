#include "net/endpoint.h"

#include <ctype.h>
#include <errno.h>
#include <strings.h>

#include "base/file.h"
#include "base/text.h"

#define MAX_CREDENTIALS_SIZE 4096
#define MAX_TOKENS_SIZE (16 << 10)
#define MAX_CA_FILE_SIZE (16 << 20)
#define NAME_CHARACTERS "abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ0123456789_"
#define TOKEN_CHARACTERS NAME_CHARACTERS "-.~+/="

static const char *authority_of(const char *url)
{
	const char *mark = strstr(url, "://");

	return mark ? mark + strlen("://") : url;
}

static const char *host_of(const char *url)
{
	const char *authority = authority_of(url);
	const char *at = memrchr(authority, '@', strcspn(authority, "/?#"));

	return at ? at + 1 : authority;
}

static bool is_port(const char *text)
{
	char *end;

	return strtoul(text, &end, 10) - 1 < UINT16_MAX && strchr("/?", *end);
}

static int check_url(const char *url, bool is_whole, const char *hint, struct error *error)
{
	const char *host = host_of(url), *why = NULL;
	const char *after_host = host + strcspn(host, host[0] == '[' ? "]" : ":/?");

	after_host += *after_host == ']';
	if (strncasecmp(url, "http://", 7) != 0 && strncasecmp(url, "https://", 8) != 0)
		why = "it must begin with http:// or https://";
	else if (after_host == host || (host[0] == '[' && after_host[-1] != ']'))
		why = "it has no host";
	else if (strpbrk(url, "# \t\r\n") || (!is_whole && strchr(url, '?')) ||
		 !text_is_printable(url, strlen(url)))
		why = is_whole ? "it must have no spaces or #" : "it must have no spaces, ? or #";
	else if (*after_host == ':' && !is_port(after_host + 1))
		why = "its port must be a number up to 65535";
	if (!why)
		return 0;
	error_set(error, EINVAL, "bad URL: %s", why);
	error_hint(error, "%s", hint);
	return -EINVAL;
}

int endpoint_check_whole_url(const char *url, const char *hint, struct error *error)
{
	return check_url(url, true, hint, error);
}

int endpoint_check_base_url(const char *url, const char *hint, struct error *error)
{
	return check_url(url, false, hint, error);
}

int endpoint_check_url(const char *url, struct error *error)
{
	return check_url(url, false,
			 "give ClickHouse's HTTP interface, such as http://127.0.0.1:8123", error);
}

int endpoint_check_database(const char *name, struct error *error)
{
	if (name[0] && !isdigit((unsigned char)name[0]) && !name[strspn(name, NAME_CHARACTERS)])
		return 0;
	return error_set(error, EINVAL,
			 "bad database '%s': it must be a letter, then letters, digits and _",
			 name);
}

/* A password may hold any character, so quotes or a comment in one are refused as ambiguous. */
static int take_credentials(const char *path, const char *text, struct strbuf *line,
			    struct error *error)
{
	const char *password = strchr(text, ':') + 1;

	if (matches_any(text, "\"*\" '*'")) {
		strbuf_put(line, text + 1, strlen(text) - 2);
		return 0;
	}
	if (!matches_any(text, "[\"']* *[[:blank:]][#;]*") && !matches_any(password, "\"*\" '*'") &&
	    !isblank((unsigned char)password[0]) && !isblank((unsigned char)password[-2])) {
		strbuf_puts(line, text);
		return 0;
	}
	error_set(error, EINVAL,
		  "%s has quotes, a comment or a space that may be part of the password", path);
	error_hint(error, "take it out; or, if it is part of it, put quotes around the whole line");
	return -EINVAL;
}

/* The lines that are neither empty nor comments, without the blanks around them. */
static int read_lines(const char *path, size_t limit, struct strbuf *text, string_vec *lines,
		      struct error *error)
{
	int result = text_read(file_open_regular(path), path, limit, text, error);
	char *rest = strbuf_string(text);

	rest += starts_with(rest, "\xef\xbb\xbf") ? 3 : 0;
	for (char *next; !result && (next = strsep(&rest, "\r\n"));) {
		next = text_trim(next);
		if (next[0] && !strchr("#;", next[0]))
			vec_push(lines, next);
	}
	return result;
}

int endpoint_read_credentials(const char *path, struct strbuf *line, struct error *error)
{
	AUTO_VEC string_vec lines = {};
	AUTO_STRBUF text = {};
	int result = read_lines(path, MAX_CREDENTIALS_SIZE, &text, &lines, error);

	if (!result && lines.count == 1 && matches_any(lines.items[0], "[!:]*:*"))
		return take_credentials(path, lines.items[0], line, error);
	return result ?: error_set(error, EINVAL, "%s must hold one line, USER:PASSWORD", path);
}

int endpoint_read_token(const char *path, struct strbuf *token, struct error *error)
{
	AUTO_VEC string_vec lines = {};
	AUTO_STRBUF text = {};
	int result = read_lines(path, MAX_TOKENS_SIZE, &text, &lines, error);

	if (result || lines.count != 1 || lines.items[0][strspn(lines.items[0], TOKEN_CHARACTERS)])
		return result
			       ?: error_set(
					  error, EINVAL,
					  "%s must hold one line, a token with no quotes or spaces",
					  path);
	strbuf_puts(token, lines.items[0]);
	return 0;
}

static bool is_ascii(const char *text)
{
	while (*text == '\t' || (*text >= ' ' && *text <= '~'))
		text++;
	return !*text;
}

int endpoint_read_headers(const char *path, struct arena *arena, string_vec *headers,
			  struct error *error)
{
	AUTO_VEC string_vec lines = {};
	AUTO_STRBUF text = {};
	int result = read_lines(path, MAX_TOKENS_SIZE, &text, &lines, error);

	if (result || !lines.count)
		return result ?: error_set(error, EINVAL, "%s has no line NAME: VALUE", path);
	vec_for_each(line, &lines) {
		int name_size = (int)strspn(*line, NAME_CHARACTERS "-");
		const char *sign = *line + name_size + strspn(*line + name_size, BLANKS);
		const char *value = *sign ? sign + 1 + strspn(sign + 1, BLANKS) : sign;

		/* OpenTelemetry's own settings have NAME=VALUE. */
		if (!name_size || !value[0] || !strchr(":=", *sign) || !is_ascii(value))
			return error_set(error, EINVAL,
					 "%s must hold lines of NAME: VALUE, in ASCII", path);
		if (matches_any(value, "[\"']* *[[:blank:]]#*"))
			return error_set(error, EINVAL,
					 "%s has a value with quotes or a comment; take them out",
					 path);
		vec_push(headers, arena_printf(arena, "%.*s: %s", name_size, *line, value));
	}
	return 0;
}

int endpoint_check_ca_file(const char *path, struct error *error)
{
	AUTO_STRBUF text = {};
	int result = text_read(file_open_regular(path), path, MAX_CA_FILE_SIZE, &text, error);

	if (!result && !strstr(strbuf_string(&text), "CERTIFICATE-----"))
		return error_set(error, EINVAL, "%s holds no certificate in PEM form", path);
	return result;
}

int endpoint_copy(const struct endpoint *from, struct arena *arena, struct endpoint *to,
		  struct error *error)
{
	const char *url = from->url;

	*to = (struct endpoint){
		arena_printf(arena, "%s%s", url, strchr(host_of(url), '/') ? "" : "/"),
		arena_strdup(arena, from->database ?: FLEET_DEFAULT_DATABASE),
		arena_strdup(arena, from->credentials_file),
		arena_strdup(arena, from->ca_file),
	};
	return endpoint_check_url(url, error) ?: endpoint_check_database(to->database, error) ?:
	       to->ca_file ? endpoint_check_ca_file(to->ca_file, error) : 0;
}

const char *endpoint_name(const char *url, struct arena *arena)
{
	return arena_printf(arena, "%.*s%s", (int)(authority_of(url) - url), url, host_of(url));
}

const char *endpoint_path(const char *url)
{
	return host_of(url) + strcspn(host_of(url), "/?");
}

const char *endpoint_origin(const char *url, struct arena *arena)
{
	return endpoint_name(arena_copy(arena, url, endpoint_path(url) - url), arena);
}

const char *endpoint_login(const char *url, struct arena *arena)
{
	const char *authority = authority_of(url), *host = host_of(url);

	return arena_copy(arena, authority, host - authority - (host > authority));
}
