#include "export/kubernetes_api.h"

#include <errno.h>

#include "base/text.h"
#include "net/json_answer.h"

#define ACCOUNT_DIRECTORY "/var/run/secrets/kubernetes.io/serviceaccount"
#define MAX_QUOTE 400

static int find_from_pod(struct endpoint *server, struct arena *arena, struct error *error)
{
	const char *host = getenv("KUBERNETES_SERVICE_HOST");
	const char *port = getenv("KUBERNETES_SERVICE_PORT");

	if (!host || !host[0] || !port || !port[0]) {
		error_set(error, EINVAL,
			  "cannot find the Kubernetes API server, as "
			  "KUBERNETES_SERVICE_HOST or _PORT is not set");
		error_hint(error,
			   "outside a pod, give [kubernetes] url, credentials_file and ca_file");
		return -EINVAL;
	}
	server->url = strchr(host, ':') ? arena_printf(arena, "https://[%s]:%s", host, port)
					: arena_printf(arena, "https://%s:%s", host, port);
	server->credentials_file = server->credentials_file ?: ACCOUNT_DIRECTORY "/token";
	server->ca_file = server->ca_file ?: ACCOUNT_DIRECTORY "/ca.crt";
	return endpoint_check_base_url(server->url, "check KUBERNETES_SERVICE_HOST and _PORT",
				       error);
}

static int check_files(const struct endpoint *server, struct error *error)
{
	AUTO_STRBUF token = {};
	int result = 0;

	if (server->credentials_file)
		result = endpoint_read_token(server->credentials_file, &token, error);
	if (result && starts_with(server->credentials_file, ACCOUNT_DIRECTORY))
		error_hint(error, "do not set automountServiceAccountToken to false for this pod");
	return result || !server->ca_file ? result : endpoint_check_ca_file(server->ca_file, error);
}

int kubernetes_api_init(struct kubernetes_api *api, const struct endpoint *given,
			const bool *cancel, struct error *error)
{
	struct endpoint server = *given;
	int result = server.url ? 0 : find_from_pod(&server, &api->arena, error);
	size_t length;

	/* Without Jansson no answer could be read, and each would look like a proxy's. */
	result = result ?: check_files(&server, error) ?: json_answer_check_parser(error);
	if (result)
		return result;
	length = strlen(server.url);
	api->url = arena_copy(&api->arena, server.url, length - (server.url[length - 1] == '/'));
	api->name = endpoint_origin(server.url, &api->arena);
	api->token_file = server.credentials_file;
	api->http = http_create(&(struct http_options){
		.name = api->name, .ca_file = server.ca_file, .cancel = cancel });
	return 0;
}

void kubernetes_api_deinit(struct kubernetes_api *api)
{
	http_destroy(api->http);
	arena_deinit(&api->arena);
}

static void explain_status(const struct kubernetes_api *api, const struct http_answer *answer,
			   const char *token, struct error *error)
{
	AUTO_FREE char *kind = json_answer_find(answer->body.data, "kind");
	AUTO_FREE char *message = json_answer_find(answer->body.data, "message");
	/* A proxy may repeat what it was sent. */
	bool quotable = streq(kind, "Status") && message && !(token[0] && strstr(message, token));

	error_set(error, EIO, "%s answered %ld%s%.*s", api->name, answer->status,
		  quotable ? ": " : "", MAX_QUOTE, quotable ? message : "");
	if (answer->status == HTTP_UNAUTHORIZED)
		error_hint(error, "check the token in %s", api->token_file ?: "a credentials_file");
	else if (!kind && answer->status <= HTTP_NOT_FOUND)
		error_hint(error, "check that the URL leads to a Kubernetes API server");
}

int kubernetes_api_send(struct kubernetes_api *api, const char *method, const char *path,
			const char *body, struct http_answer *answer, struct error *error)
{
	AUTO_VEC string_vec headers = {};
	AUTO_STRBUF token = {};
	AUTO_ARENA arena = {};
	/* For each request, since the kubelet replaces it before it expires. */
	int result = api->token_file ? endpoint_read_token(api->token_file, &token, error) : 0;

	if (result)
		return result;
	vec_push(&headers, "Accept: application/json");
	vec_push(&headers, streq(method, "PATCH") ? "Content-Type: application/merge-patch+json"
						  : "Content-Type: application/json");
	if (token.size)
		vec_push(&headers,
			 arena_printf(&arena, "Authorization: Bearer %s", strbuf_string(&token)));
	result = http_send(
		api->http,
		&(struct http_request){ .method = method,
					.url = arena_printf(&arena, "%s%s", api->url, path),
					.body = body,
					.headers = headers },
		answer, error);
	if (!result && !http_succeeded(answer))
		explain_status(api, answer, strbuf_string(&token), error);
	return result;
}
