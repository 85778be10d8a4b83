#include "daemon/service.h"

#include <errno.h>
#include <inttypes.h>
#include <signal.h>
#include <sys/signalfd.h>
#include <sys/wait.h>
#include <systemd/sd-daemon.h>

#include "base/text.h"
#include "daemon/analyser.h"
#include "daemon/idle_memory.h"
#include "daemon/journal.h"
#include "daemon/server.h"
#include "kernel/features.h"
#include "model/dates.h"
#include "proc/process.h"
#include "store/directory.h"
#include "store/gaps.h"
#include "target/run_signals.h"
#include "watch/background.h"

#define LOSS_NOTICE_NS NS_PER_MINUTE

/* What a reload may replace. Each part is started for a new configuration before any is stopped. */
struct parts {
	struct server *server;
	struct store *store;
	struct deliveries deliveries;
	struct watch *watch;
};

struct service {
	struct config *config;
	struct config *watch_config; /* which the watch points into; it may be an earlier one */
	struct metrics metrics;
	struct pins *pins;
	struct store_writer *writer;
	struct analyser *analyser;
	struct parts parts;
	struct watch_counts published;
	uint64_t unreported_losses, next_loss_notice;
	uint64_t next_watchdog, watchdog_interval;
};

static void publish_counts(struct service *s, struct watch_counts counts)
{
	for (int stream = 0; stream < FT_STREAM_CONTROL; stream++) {
		uint64_t more = counts.lost[stream] - s->published.lost[stream];

		metrics_add(&s->metrics, METRIC_LOST_PROBES + stream, more);
		s->unreported_losses += more;
	}
	metrics_add(&s->metrics, METRIC_UNWATCHED, counts.unwatched - s->published.unwatched);
	metrics_add(&s->metrics, METRIC_UNHOOKED, counts.unhooked - s->published.unhooked);
	metrics_set(&s->metrics, METRIC_PROCESSES, counts.processes);
	s->published = counts;
	if (!s->unreported_losses || monotonic_ns() < s->next_loss_notice)
		return;
	notice("the kernel had no room for %" PRIu64 " records, so crashes may be incomplete or "
	       "missing; consider a larger [watch] buffer",
	       s->unreported_losses);
	s->unreported_losses = 0;
	s->next_loss_notice = monotonic_ns() + LOSS_NOTICE_NS;
}

/* Stops those of the parts that `kept` does not share. */
static void stop_parts(struct parts *parts, const struct parts *kept)
{
	deliveries_stop(&parts->deliveries, &kept->deliveries, false);
	if (parts->server != kept->server)
		server_stop(parts->server);
	if (parts->store != kept->store)
		store_close(parts->store);
}

/* Fills in `next`, which begins as a copy of the running parts, with all but the watch. */
static int start_outputs(struct service *s, struct config *config, struct parts *next,
			 struct error *error)
{
	const struct config *old = s->config;
	int result = 0;

	if (!old || old->listen.size != config->listen.size ||
	    memcmp(&old->listen.address, &config->listen.address, config->listen.size) != 0) {
		next->server = NULL;
		if (config->listen.text)
			result = server_start(&config->listen, &s->metrics, &next->server, error);
		if (result)
			return config_blame(config, "listen", result, error);
	}
	if (!old || !store_is_same_file(old->store.path, config->store.path)) {
		result = store_open(&config->store, &next->store, error);
		if (result)
			return config_blame(config, "path", result, error);
	}
	return deliveries_start(&next->deliveries, config,
				next->store == s->parts.store ? old : NULL, next->store,
				&s->metrics, error);
}

static void switch_over(struct service *s, struct config *config, const struct parts *next)
{
	struct parts old = s->parts;
	struct error error;
	uint64_t lost;

	if (pins_claim_gap(s->pins, config->store.path, &lost))
		gaps_mark_pinned(next->store, lost);
	s->parts = *next;
	config_release(s->config);
	s->config = config;
	analyser_configure(s->analyser, config);
	store_writer_ignore(s->writer, config->ignored_kinds);
	/* The old deliveries go first, so that two never work on one outbox. */
	store_writer_connect(s->writer, next->store,
			     deliveries_shared(&old.deliveries, &next->deliveries));
	metrics_set_store(&s->metrics, next->store);
	if (next->watch != old.watch) {
		if (old.watch)
			publish_counts(s, watch_stop(old.watch, next->watch));
		s->published = (struct watch_counts){};
		config_release(s->watch_config);
		s->watch_config = config_hold(config);
	}
	stop_parts(&old, next);
	store_writer_connect(s->writer, next->store, next->deliveries);
	deliveries_resume(&next->deliveries, next->store, &s->metrics);
	if (store_configure(next->store, &config->store, &error))
		warning_print(&error);
}

/* Takes over the configuration. If it cannot be applied, nothing that is running has changed. */
static int apply(struct service *s, struct config *config, struct error *error)
{
	struct parts next = s->parts;
	int result = start_outputs(s, config, &next, error);

	config->watch.pins = s->pins;
	if (!result && (!s->config || !config_same_section(s->config, config, "watch")))
		result = watch_start(&config->watch, analyser_submit, s->analyser, &next.watch,
				     error);
	if (result) {
		stop_parts(&next, &s->parts);
		config_release(config);
	} else {
		switch_over(s, config, &next);
	}
	metrics_set(&s->metrics, METRIC_CONFIG_GOOD, !result);
	idle_memory_release();
	return result;
}

static void say_ready(const struct service *s, const char *how)
{
	const struct target_options *target = &s->config->watch.target;
	AUTO_STRBUF what = {};

	if (target->all)
		strbuf_puts(&what,
			    proc_sees_whole_host() ? " the whole host" : " this PID namespace");
	vec_for_each(path, &target->cgroups) {
		strbuf_putc(&what, ' ');
		text_escape_string(&what, *path);
	}
	notice("%swatching%s; the store is %s", how, strbuf_string(&what), s->config->store.path);
	sd_notifyf(false, "READY=1\nSTATUS=%swatching%s", how, what.data);
}

static void reload(struct service *s)
{
	struct config *config;
	struct error error;
	int result;

	sd_notifyf(false, "RELOADING=1\nMONOTONIC_USEC=%" PRIu64, monotonic_ns() / 1000);
	result = config_load(s->config->path, &config, &error) ?: apply(s, config, &error);
	if (result) {
		metrics_set(&s->metrics, METRIC_CONFIG_GOOD, false);
		error_print(&error);
	}
	say_ready(s, result ? "kept the old configuration; still " : "reloaded; ");
	metrics_add(&s->metrics, METRIC_RELOADS, 1);
}

static void run_loop(struct service *s, int signal_fd)
{
	struct signalfd_siginfo info;

	for (;;) {
		watch_step(s->parts.watch, signal_fd);
		publish_counts(s, watch_counts(s->parts.watch));
		if (s->watchdog_interval && monotonic_ns() >= s->next_watchdog) {
			sd_notify(false, "WATCHDOG=1");
			s->next_watchdog = monotonic_ns() + s->watchdog_interval;
		}
		if (read(signal_fd, &info, sizeof(info)) != sizeof(info))
			continue;
		if (info.ssi_signo == SIGHUP)
			reload(s);
		else if (info.ssi_signo != SIGCHLD)
			return;
		/* Reaps those that close an old watch's probes. The worker is the analyser's child.
		 */
		while (waitpid(-1, NULL, WNOHANG | __WNOTHREAD) > 0)
			continue;
	}
}

/* Stops the parts in the order that a crash passes through them, so each can finish its queue. */
static uint64_t stop(struct service *s)
{
	uint64_t lost;

	metrics_set(&s->metrics, METRIC_WATCHING, false);
	s->next_loss_notice = 0;
	if (s->parts.watch)
		publish_counts(s, watch_stop(s->parts.watch, NULL));
	analyser_stop(s->analyser);
	lost = store_writer_stop(s->writer);
	pins_destroy(s->pins);
	deliveries_stop(&s->parts.deliveries, &(struct deliveries){}, true);
	stop_parts(&s->parts, &(struct parts){});
	metrics_deinit(&s->metrics);
	config_release(s->watch_config);
	config_release(s->config);
	return lost;
}

int service_run(struct config *config, struct error *error)
{
	AUTO_CLOSE int signal_fd = run_signals_catch_with_hangup(error);
	struct service s = { .pins = pins_create() };
	uint64_t microseconds, lost;
	int result = MIN(signal_fd, 0);

	journal_never_wait();
	metrics_init(&s.metrics);
	result = result ?: feature_check_privilege(error);
	result = result ?: store_writer_start(&s.metrics, s.pins, &s.writer, error);
	result = result ?: analyser_start(s.writer, &s.metrics, &s.analyser, error);
	if (result)
		config_release(config);
	result = result ?: apply(&s, config, error);
	if (!result) {
		watch_raise_priority();
		if (sd_watchdog_enabled(false, &microseconds) > 0)
			s.watchdog_interval = microseconds * 1000 / 4;
		metrics_set(&s.metrics, METRIC_WATCHING, true);
		say_ready(&s, "");
		run_loop(&s, signal_fd);
		sd_notify(false, "STOPPING=1");
	}
	lost = stop(&s);
	if (!result && lost)
		return error_set(error, EIO, "%" PRIu64 " crashes were never stored, and are lost",
				 lost);
	return result;
}
