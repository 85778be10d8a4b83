/*
 * The thread accepts connections itself, and libmicrohttpd speaks HTTP on them. Left to accept,
 * that spins when we have no descriptor to spare, and lets idle clients take every place.
 */
#include "daemon/server.h"

#include <errno.h>
#include <microhttpd.h>

#include "base/text.h"
#include "base/wait.h"
#include "daemon/task.h"

#define BACKLOG 128
#define MAX_CONNECTIONS 64U
#define IDLE_SECONDS 10U
#define RETRY_US 100000

struct server {
	struct task task;
	struct MHD_Daemon *daemon;
	int listener;
	int_vec clients; /* the oldest first; the library closes them */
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

/* The oldest client makes way for one too many. */
static void on_connection(void *context, struct MHD_Connection *connection, void **state,
			  enum MHD_ConnectionNotificationCode code)
{
	int fd = MHD_get_connection_info(connection, MHD_CONNECTION_INFO_CONNECTION_FD)->connect_fd;
	int_vec *clients = context;

	for (size_t i = clients->count; i--;)
		if (clients->items[i] == fd)
			vec_erase(clients, i, 1);
	if (code == MHD_CONNECTION_NOTIFY_STARTED)
		vec_push(clients, fd);
	if (clients->count > MAX_CONNECTIONS) {
		shutdown(clients->items[0], SHUT_RDWR);
		vec_erase(clients, 0, 1);
	}
}

static void accept_client(struct server *server)
{
	struct sockaddr_storage address;
	socklen_t size = sizeof(address);
	int fd = accept4(server->listener, (struct sockaddr *)&address, &size,
			 SOCK_CLOEXEC | SOCK_NONBLOCK);

	if (fd >= 0)
		MHD_add_connection(server->daemon, fd, (struct sockaddr *)&address, size);
	else if (errno != EAGAIN && errno != ECONNABORTED && errno != EINVAL)
		usleep(RETRY_US);
}

static void *run(void *context)
{
	struct server *server = context;
	struct pollfd fds[] = {
		{ server->listener, POLLIN },
		{ MHD_get_daemon_info(server->daemon, MHD_DAEMON_INFO_EPOLL_FD)->epoll_fd, POLLIN },
	};

	while (!task_is_stopping(&server->task)) {
		MHD_UNSIGNED_LONG_LONG wait_ms;
		bool timed = MHD_get_timeout(server->daemon, &wait_ms) == MHD_YES;

		poll_or_pause(fds, ARRAY_SIZE(fds), timed ? (int)wait_ms : -1);
		if (fds[0].revents)
			accept_client(server);
		MHD_run(server->daemon);
	}
	return NULL;
}

static int listen_on(const struct listen_address *address, int *fd, struct error *error)
{
	int result;

	*fd = socket(address->address.ss_family, SOCK_STREAM | SOCK_CLOEXEC | SOCK_NONBLOCK, 0);
	if (*fd >= 0 && !setsockopt(*fd, SOL_SOCKET, SO_REUSEADDR, &(int){ true }, sizeof(int)) &&
	    !bind(*fd, (const struct sockaddr *)&address->address, address->size) &&
	    !listen(*fd, BACKLOG))
		return 0;
	result = error_set_errno(error, errno, "cannot listen on %s", address->text);
	error_hint(error, "give an address of this host, and a port that is free");
	return result;
}

int server_start(const struct listen_address *address, struct metrics *metrics,
		 struct server **started, struct error *error)
{
	struct server *server = must_calloc(1, sizeof(*server));
	int result = listen_on(address, &server->listener, error);

	if (!result)
		server->daemon = MHD_start_daemon(
			MHD_USE_EPOLL | MHD_USE_NO_LISTEN_SOCKET, 0, NULL, NULL, answer, metrics,
			MHD_OPTION_NOTIFY_CONNECTION, on_connection, &server->clients,
			MHD_OPTION_CONNECTION_LIMIT, 2 * MAX_CONNECTIONS,
			MHD_OPTION_CONNECTION_TIMEOUT, IDLE_SECONDS, MHD_OPTION_END);
	if (!result && !server->daemon)
		result = error_set_errno(error, errno, "cannot serve on %s", address->text);
	result = result ?: task_start(&server->task, "server", run, server, error);
	if (result)
		server_stop(server);
	else
		*started = server;
	return result;
}

void server_stop(struct server *server)
{
	if (!server)
		return;
	/* That wakes the thread. */
	shutdown(server->listener, SHUT_RDWR);
	task_stop(&server->task, FOREVER);
	if (server->daemon)
		MHD_stop_daemon(server->daemon);
	close_fd(&server->listener);
	vec_free(&server->clients);
	free(server);
}
