/* Requests to a Kubernetes API server, which is found as its own clients find it in a pod. */
#pragma once

#include "base/arena.h"
#include "net/endpoint.h"
#include "net/http.h"

struct kubernetes_api {
	struct arena arena;
	struct http *http;
	const char *url;	/* with no slash at its end */
	const char *name;	/* for messages, with no secret in it */
	const char *token_file; /* or NULL */
};

/*
 * Fills in a zeroed one, to deinit in any case. The endpoint's credentials_file holds a token, and
 * with no url it is that of the pod that we run in. It uses no network.
 */
int kubernetes_api_init(struct kubernetes_api *api, const struct endpoint *server,
			const bool *cancel, struct error *error);
void kubernetes_api_deinit(struct kubernetes_api *api);

/*
 * A POST, or a PATCH that merges. Fills in a zeroed answer, and fails only if there was none. It
 * also sets the error if the status is no success.
 */
int kubernetes_api_send(struct kubernetes_api *api, const char *method, const char *path,
			const char *body, struct http_answer *answer, struct error *error);
