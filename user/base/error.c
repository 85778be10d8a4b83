#include "base/error.h"

#include <errno.h>
#include <stdarg.h>
#include <stdio.h>
#include <string.h>
#include <sys/resource.h>

#include "base/text.h"

#define DESCRIPTOR_REMEDY "the limit on open files is %ju; raise it with: ulimit -n"

static uintmax_t descriptor_limit(void)
{
	struct rlimit limit = {};

	getrlimit(RLIMIT_NOFILE, &limit);
	return limit.rlim_cur;
}

int error_set(struct error *error, int code, const char *format, ...)
{
	va_list args;

	va_start(args, format);
	vsnprintf(error->message, sizeof(error->message), format, args);
	va_end(args);
	error->hints[0] = '\0';
	if (code == EMFILE)
		error_hint(error, DESCRIPTOR_REMEDY, descriptor_limit());
	return code ? -code : -EIO;
}

int error_set_errno(struct error *error, int code, const char *format, ...)
{
	char what[sizeof(error->message)];
	va_list args;

	va_start(args, format);
	vsnprintf(what, sizeof(what), format, args);
	va_end(args);
	return error_set(error, code, "%s: %s", what, strerror(code));
}

void error_hint(struct error *error, const char *format, ...)
{
	size_t used = strlen(error->hints);
	va_list args;

	if (used + 2 > sizeof(error->hints))
		return;
	va_start(args, format);
	vsnprintf(error->hints + used, sizeof(error->hints) - used - 1, format, args);
	va_end(args);
	memcpy(error->hints + strlen(error->hints), "\n", 2);
}

bool is_run_as_dtrace(void)
{
	return streq(program_invocation_short_name, "dtrace");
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
	fputs(strbuf_string(&out), stderr);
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
	char message[2048];
	va_list args;

	va_start(args, format);
	vsnprintf(message, sizeof(message), format, args);
	va_end(args);
	print_message("", message, "");
}

void notice_lack_of_descriptors(void)
{
	static bool said;

	if (!__atomic_exchange_n(&said, true, __ATOMIC_RELAXED))
		notice("out of file descriptors, so probes may go unarmed and frames "
		       "unnamed: " DESCRIPTOR_REMEDY,
		       descriptor_limit());
}
