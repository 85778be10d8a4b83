#include "daemon/server.h"

#include <errno.h>
#include <microhttpd.h>

#include "base/text.h"

#define BACKLOG 64
#define MAX_CONNECTIONS 64U
#define IDLE_SECONDS 10U

struct server {
	struct MHD_Daemon *daemon;
};

static unsigned int compose(struct metrics *metrics, const char *method, const char *path,
			    struct strbuf *body)
{
	bool watching = metrics_get(metrics, METRIC_WATCHING);

	if (!streq(method, "GET") && !streq(method, "HEAD")) {
		strbuf_puts(body, "only GET and HEAD\n");
		return MHD_HTTP_METHOD_NOT_ALLOWED;
	}
	if (streq(path, "/metrics")) {
		metrics_text(metrics, body);
		return MHD_HTTP_OK;
	}
	if (streq(path, "/healthz")) {
		strbuf_puts(body, watching ? "watching\n" : "not watching\n");
		return watching ? MHD_HTTP_OK : MHD_HTTP_SERVICE_UNAVAILABLE;
	}
	strbuf_puts(body, "there are /metrics and /healthz\n");
	return MHD_HTTP_NOT_FOUND;
}

static enum MHD_Result answer(void *metrics, struct MHD_Connection *connection, const char *path,
			      const char *method, const char *version, const char *upload,
			      size_t *upload_size, void **state)
{
	AUTO_STRBUF body = {};
	unsigned int status = compose(metrics, method, path, &body);
	struct MHD_Response *response =
		MHD_create_response_from_buffer(body.size, body.data, MHD_RESPMEM_MUST_COPY);
	enum MHD_Result result;

	if (!response)
		return MHD_NO;
	MHD_add_response_header(response, MHD_HTTP_HEADER_CONTENT_TYPE,
				"text/plain; version=0.0.4; charset=utf-8");
	MHD_add_response_header(response, MHD_HTTP_HEADER_X_CONTENT_TYPE_OPTIONS, "nosniff");
	MHD_add_response_header(response, MHD_HTTP_HEADER_ALLOW, "GET, HEAD");
	result = MHD_queue_response(connection, status, response);
	MHD_destroy_response(response);
	return result;
}

int server_start(const struct listen_address *address, struct metrics *metrics,
		 struct server **server, struct error *error)
{
	AUTO_CLOSE int fd =
		socket(address->address.ss_family, SOCK_STREAM | SOCK_CLOEXEC | SOCK_NONBLOCK, 0);
	struct MHD_Daemon *daemon;

	if (fd < 0 || setsockopt(fd, SOL_SOCKET, SO_REUSEADDR, &(int){ true }, sizeof(int)) ||
	    bind(fd, (const struct sockaddr *)&address->address, address->size) ||
	    listen(fd, BACKLOG)) {
		int result = error_set_errno(error, errno, "cannot listen on %s", address->text);

		error_hint(error, "give an address of this host, and a port that is free");
		return result;
	}
	daemon = MHD_start_daemon(MHD_USE_POLL_INTERNAL_THREAD | MHD_USE_ITC, 0, NULL, NULL, answer,
				  metrics, MHD_OPTION_LISTEN_SOCKET, fd,
				  MHD_OPTION_CONNECTION_LIMIT, MAX_CONNECTIONS,
				  MHD_OPTION_CONNECTION_TIMEOUT, IDLE_SECONDS, MHD_OPTION_END);
	if (!daemon)
		return error_set_errno(error, errno, "cannot serve on %s", address->text);
	take_fd(&fd);
	*server = must_calloc(1, sizeof(**server));
	(*server)->daemon = daemon;
	return 0;
}

void server_stop(struct server *server)
{
	if (server)
		MHD_stop_daemon(server->daemon);
	free(server);
}
