#include "kernel/refusal.h"

#include <bpf/libbpf.h>
#include <errno.h>
#include <stdio.h>

#include "kernel/features.h"

#define DEBUG_VARIABLE "FAULTTRACE_DEBUG"

bool refusal_is_debugging(void)
{
	return getenv(DEBUG_VARIABLE);
}

static __attribute__((format(printf, 2, 0))) int print_libbpf(enum libbpf_print_level level,
							      const char *format, va_list args)
{
	return level != LIBBPF_DEBUG && refusal_is_debugging() ? vfprintf(stderr, format, args) : 0;
}

void refusal_route_libbpf(void)
{
	libbpf_set_print(print_libbpf);
}

static bool has_no_descriptor_left(void)
{
	AUTO_CLOSE int spare = dup(STDERR_FILENO);

	return spare < 0 && errno == EMFILE;
}

int refusal_explain(struct error *error, int code, const char *what)
{
	/* libbpf takes a probe that fails for want of a descriptor for a feature that is missing.
	 */
	if (code != EMFILE && has_no_descriptor_left())
		code = EMFILE;
	error_set_errno(error, code, "cannot %s", what);
	if (code == EMFILE) {
		error_hint(error, "raise the limit on open files: ulimit -n");
	} else if (code == ENOMEM) {
		error_hint(error, "try a smaller --buffer or --history");
	} else if (feature_locked_down()) {
		error_set(error, code, "cannot %s: lockdown forbids reading kernel memory", what);
		error_hint(error, "boot with lockdown=integrity in place of confidentiality");
		error_hint(error, "faulttrace stat and faulttrace crashes work as it is");
	} else if (!feature_bpf_loop()) {
		error_set(error, code, "cannot %s: this kernel has no bpf_loop()", what);
		error_hint(error, "boot a newer one: Debian 12's has it, and so has Debian 11's "
				  "linux-image-6.1-amd64");
		error_hint(error, "faulttrace stat and faulttrace crashes work as it is");
	} else {
		error_hint(error, "see what is missing with: faulttrace doctor");
		error_hint(error, "set " DEBUG_VARIABLE "=1 for the kernel's own account");
	}
	return -code;
}
