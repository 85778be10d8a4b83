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
#include "model/signals.h"

/* For: journalctl MESSAGE_ID=... */
#define MESSAGE_ID "6f1d0c3a9b5e4c7d8a2f47e1b39c5d60"
#define PRIORITY_ERROR "3"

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
	const char *unit = entry->meta.unit;

	return arena_printf(arena,
			    "%s[%" PRIu32 "]%s%s crashed: %s, %s%s%s; crash %s, signature %s",
			    entry->comm, entry->pid, unit ? " of " : "", unit ?: "",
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

bool journal_crash(const struct store_entry *entry)
{
	struct pollfd log = { STDERR_FILENO, POLLOUT };
	AUTO_ARENA arena = {};
	const char *message = describe(entry, &arena);

	if (stderr_is_journal())
		return send_fields(entry, message, &arena);
	if (poll(&log, 1, 0) != 1 || log.revents != POLLOUT)
		return false;
	notice("%s", message);
	return true;
}
