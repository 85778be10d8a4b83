#include "base/error.h"

#include <errno.h>
#include <stdio.h>
#include <string.h>

#include "base/text.h"

#define DESCRIPTOR_REMEDY "the limit on open files is %ld; raise it with: ulimit -n"

int error_set(struct error *error, int code, const char *format, ...)
{
	AUTO_FREE char *message = FORMAT_ARGUMENTS(format);

	snprintf(error->message, sizeof(error->message), "%s", message);
	error->hints[0] = '\0';
	if (code == EMFILE)
		error_hint(error, DESCRIPTOR_REMEDY, sysconf(_SC_OPEN_MAX));
	return code ? -code : -EIO;
}

int error_set_errno(struct error *error, int code, const char *format, ...)
{
	AUTO_FREE char *what = FORMAT_ARGUMENTS(format);

	return error_set(error, code, "%s: %s", what, strerror(code));
}

void error_hint(struct error *error, const char *format, ...)
{
	AUTO_FREE char *hint = FORMAT_ARGUMENTS(format);
	size_t used = strlen(error->hints), left = sizeof(error->hints) - used;

	if (left >= sizeof("\n"))
		snprintf(error->hints + used, left, "%.*s\n", (int)(left - sizeof("\n")), hint);
}

bool is_run_as_dtrace(void)
{
	return streq(program_invocation_short_name, "dtrace");
}

void notice_raw(const char *format, ...)
{
	AUTO_FREE char *text = FORMAT_ARGUMENTS(format);

	fputs(text, stderr);
}

/* Messages quote names that a target chose, so they are escaped like all its text. */
static void print_message(const char *prefix, const char *message, const char *hints)
{
	AUTO_STRBUF out = {};

	strbuf_printf(&out, "%s: %s", is_run_as_dtrace() ? "dtrace" : "faulttrace", prefix);
	text_escape_string(&out, message);
	strbuf_putc(&out, '\n');
	for (const char *end; (end = strchr(hints, '\n')); hints = end + 1) {
		strbuf_puts(&out, "  ");
		text_escape(&out, hints, end - hints);
		strbuf_putc(&out, '\n');
	}
	notice_raw("%s", strbuf_string(&out));
}

void error_print(const struct error *error)
{
	print_message("", error->message, error->hints);
}

void warning_print(const struct error *error)
{
	print_message("warning: ", error->message, error->hints);
}

void notice(const char *format, ...)
{
	AUTO_FREE char *message = FORMAT_ARGUMENTS(format);

	print_message("", message, "");
}

void notice_lack_of_descriptors(void)
{
	static bool said;

	if (!__atomic_exchange_n(&said, true, __ATOMIC_RELAXED))
		notice("out of file descriptors, so probes may go unarmed and frames "
		       "unnamed: " DESCRIPTOR_REMEDY,
		       sysconf(_SC_OPEN_MAX));
}
