#include "daemon/journal.h"

#include <fcntl.h>
#include <inttypes.h>
#include <poll.h>
#include <sys/stat.h>
#define SD_JOURNAL_SUPPRESS_LOCATION
#include <systemd/sd-journal.h>

#include "base/error.h"
#include "base/file.h"
#include "base/text.h"
#include "model/dates.h"
#include "model/signals.h"

/* For: journalctl MESSAGE_ID=... */
#define MESSAGE_ID "6f1d0c3a9b5e4c7d8a2f47e1b39c5d60"
#define PRIORITY_ERROR "3"
#define ENTRIES_A_MINUTE 10

/* The crashes of one bug in one program, unit and pod, in the minute since the first of them. */
struct loop {
	uint64_t start, logged;
	struct store_entry rest; /* the first that was not logged, with the count of all such */
};

void journal_never_wait(void)
{
	AUTO_CLOSE int own = -1;
	struct stat status;

	/* Opened anew, since the flags of the descriptor are shared with its other writers. */
	if (!fstat(STDERR_FILENO, &status) && S_ISFIFO(status.st_mode))
		own = open(fd_path(STDERR_FILENO).text, O_WRONLY | O_NONBLOCK | O_CLOEXEC);
	if (own >= 0)
		dup2(own, STDERR_FILENO);
}

static bool stderr_is_journal(void)
{
	AUTO_FREE char *identity = NULL;
	struct stat status;

	if (fstat(STDERR_FILENO, &status))
		return false;
	identity = must_printf("%ju:%ju", (uintmax_t)status.st_dev, (uintmax_t)status.st_ino);
	return streq(identity, getenv("JOURNAL_STREAM"));
}

/* More people may read the log than the store, so it gets nothing from the process's memory. */
static const char *describe(const struct store_entry *entry, struct arena *arena)
{
	const char *unit = entry->meta.unit, *container = entry->meta.container;
	const char *namespace = labels_find(&entry->meta, LABEL_NAMESPACE);
	const char *pod = labels_find(&entry->meta, LABEL_POD_NAME);
	const char *owner = "";

	if (namespace && pod)
		owner = arena_printf(arena, " of pod %s/%s", namespace, pod);
	else if (unit)
		owner = arena_printf(arena, " of %s", unit);
	else if (container)
		owner = arena_printf(arena, " of container %s", container);
	return arena_printf(arena, "%s[%" PRIu32 "]%s crashed: %s, %s%s%s; crash %s, signature %s",
			    entry->comm, entry->pid, owner,
			    entry->signal ? signal_name(entry->signal).text : "no signal",
			    cause_kind_name(entry->kind), entry->function ? " in " : "",
			    entry->function ?: "", entry->id, entry->signature);
}

static bool send_fields(const struct store_entry *entry, const char *message, struct arena *arena)
{
	struct signal_name signal = signal_name(entry->signal);
	const char *const fields[][2] = {
		{ "MESSAGE", message },
		{ "MESSAGE_ID", MESSAGE_ID },
		{ "PRIORITY", PRIORITY_ERROR },
		{ "SYSLOG_IDENTIFIER", "faulttraced" },
		{ "FAULTTRACE_ID", entry->id },
		{ "FAULTTRACE_SIGNATURE", entry->signature },
		{ "FAULTTRACE_KIND", cause_kind_name(entry->kind) },
		{ "FAULTTRACE_SIGNAL", entry->signal ? signal.text : NULL },
		{ "FAULTTRACE_PID", arena_printf(arena, "%" PRIu32, entry->pid) },
		{ "FAULTTRACE_COUNT", arena_printf(arena, "%" PRIu64, entry->meta.count) },
		{ "FAULTTRACE_COMM", entry->comm },
		{ "FAULTTRACE_EXE", entry->exe },
		{ "FAULTTRACE_UNIT", entry->meta.unit },
		{ "FAULTTRACE_CONTAINER", entry->meta.container },
		{ "FAULTTRACE_POD", entry->meta.pod },
		{ "FAULTTRACE_NAMESPACE", labels_find(&entry->meta, LABEL_NAMESPACE) },
		{ "FAULTTRACE_POD_NAME", labels_find(&entry->meta, LABEL_POD_NAME) },
		{ "FAULTTRACE_CONTAINER_NAME", labels_find(&entry->meta, LABEL_CONTAINER_NAME) },
		{ "FAULTTRACE_IMAGE", labels_find(&entry->meta, LABEL_IMAGE) },
		{ "OBJECT_SYSTEMD_UNIT", entry->meta.unit }, /* so that journalctl -u shows it */
	};
	struct iovec parts[ARRAY_SIZE(fields)];
	int count = 0;

	array_for_each(field, fields) {
		AUTO_STRBUF text = {};

		if (!(*field)[1])
			continue;
		strbuf_printf(&text, "%s=", (*field)[0]);
		text_escape_string(&text, (*field)[1]);
		parts[count++] =
			(struct iovec){ arena_copy(arena, text.data, text.size), text.size };
	}
	return sd_journal_sendv(parts, count) >= 0;
}

static bool send_entry(const struct store_entry *entry, const char *remark)
{
	struct pollfd log = { STDERR_FILENO, POLLOUT };
	AUTO_ARENA arena = {};
	const char *message = arena_printf(&arena, "%s%s", describe(entry, &arena), remark);

	if (stderr_is_journal())
		return send_fields(entry, message, &arena);
	if (poll(&log, 1, 0) != 1 || log.revents != POLLOUT)
		return false;
	notice("%s", message);
	return true;
}

/* Copies what an entry in the log shows. */
static void copy_entry(const struct store_entry *from, struct store_entry *to)
{
	const char **texts[] = { &to->id,	 &to->signature,      &to->exe,	    &to->function,
				 &to->meta.unit, &to->meta.container, &to->meta.pod };
	struct crash_label *labels;

	*to = *from;
	to->arena = (struct arena){};
	array_for_each(text, texts)
		**text = arena_strdup(&to->arena, **text);
	to->meta.labels = labels = arena_alloc(&to->arena, to->meta.label_count * sizeof(*labels));
	for (size_t i = 0; i < to->meta.label_count; i++) {
		labels[i].key = arena_strdup(&to->arena, from->meta.labels[i].key);
		labels[i].value = arena_strdup(&to->arena, from->meta.labels[i].value);
	}
}

bool journal_crash(struct journal *journal, const struct store_entry *entry, bool on_disk)
{
	AUTO_FREE char *key =
		must_printf("%s\n%s\n%s\n%s", entry->signature, entry->exe ?: "",
			    entry->meta.unit ?: "", labels_find(&entry->meta, LABEL_POD_UID) ?: "");
	struct loop *loop =
		map_get(&journal->loops, key, strlen(key)) ?: must_calloc(1, sizeof(*loop));

	map_put(&journal->loops, key, strlen(key), loop);
	loop->start = loop->start ?: monotonic_ns();
	if (loop->logged++ < ENTRIES_A_MINUTE)
		return send_entry(entry, on_disk ? "" : "; it is not on disk yet");
	if (loop->rest.id)
		loop->rest.meta.count += entry->meta.count;
	else
		copy_entry(entry, &loop->rest);
	return true;
}

static bool end_loop(struct loop *loop)
{
	AUTO_FREE char *remark =
		must_printf("; this line stands for %" PRIu64 " in a loop", loop->rest.meta.count);
	bool taken = !loop->rest.id || send_entry(&loop->rest, remark);

	arena_deinit(&loop->rest.arena);
	free(loop);
	return taken;
}

size_t journal_flush(struct journal *journal, bool all)
{
	uint64_t now = monotonic_ns();
	size_t dropped = 0;

	if (!all && now < journal->next_flush)
		return 0;
	journal->next_flush = now + NS_PER_SECOND;
	map_for_each(entry, &journal->loops)
		if (all || now - ((struct loop *)entry->value)->start >= NS_PER_MINUTE)
			dropped +=
				!end_loop(map_remove(&journal->loops, entry->key, entry->key_size));
	if (all)
		map_deinit(&journal->loops);
	return dropped;
}
