#include "kernel/refusal.h"

#include <bpf/libbpf.h>
#include <errno.h>
#include <stdio.h>
#include <sys/eventfd.h>

#include "kernel/features.h"

#define DEBUG_VARIABLE "FAULTTRACE_DEBUG"
#define DESCRIPTORS_OF_A_LOAD 32
#define LOG_SIZE (1 << 20)
#define LOG_STATISTICS 4 /* with the reason for a refusal, but not each instruction */

bool refusal_is_debugging(void)
{
	return getenv(DEBUG_VARIABLE);
}

static __attribute__((format(printf, 2, 0))) int print_libbpf(enum libbpf_print_level level,
							      const char *format, va_list args)
{
	if (level != LIBBPF_DEBUG && refusal_is_debugging()) {
		AUTO_FREE char *text = must_vprintf(format, args);

		notice_raw("%s", text);
	}
	return 0;
}

void refusal_route_libbpf(void)
{
	libbpf_set_print(print_libbpf);
}

/* libbpf has closed its maps by the time that it reports a failure. */
static bool has_few_descriptors_left(void)
{
	int spares[DESCRIPTORS_OF_A_LOAD];
	bool few = false;

	array_for_each(spare, spares) {
		*spare = eventfd(0, EFD_CLOEXEC);
		few |= *spare < 0 && errno == EMFILE;
	}
	array_for_each(spare, spares)
		close_fd(spare);
	return few;
}

bool refusal_blame_kernel(struct error *error)
{
	struct error before = *error;

	if (feature_locked_down()) {
		error_set(error, EPERM, "%s; lockdown forbids reading kernel memory",
			  before.message);
		error_hint(error, "boot with lockdown=integrity in place of confidentiality");
	} else if (!feature_bpf_loop()) {
		error_set(error, ENOTSUP, "%s; this kernel has no bpf_loop()", before.message);
		error_hint(error, "boot a newer one, such as Debian 12's");
	} else {
		return false;
	}
	error_hint(error,
		   "faulttrace stat, faulttrace crashes and faulttrace -l --file work without it");
	return true;
}

int refusal_explain(struct error *error, int code, const char *what)
{
	/* libbpf takes a probe that fails for want of a descriptor for a feature that is missing.
	 */
	if (has_few_descriptors_left())
		code = EMFILE;
	error_set_errno(error, code, "cannot %s", what);
	if (code == ENOMEM) {
		error_hint(error, "try a smaller --buffer or --history");
	} else if (code != EMFILE && !refusal_blame_kernel(error)) {
		error_hint(error, "see what is missing with: faulttrace doctor");
		error_hint(error, "set " DEBUG_VARIABLE "=1 for the kernel's own account");
	}
	return -code;
}

int refusal_load_program(enum bpf_prog_type type, const char *name, const struct bpf_insn *code,
			 size_t length, struct bpf_prog_load_opts options)
{
	AUTO_FREE char *log = refusal_is_debugging() ? must_calloc(1, LOG_SIZE) : NULL;
	int fd;

	options.log_buf = log;
	options.log_level = log ? LOG_STATISTICS : 0;
	options.log_size = log ? LOG_SIZE : 0;
	fd = bpf_prog_load(type, name, "Dual BSD/GPL", code, length, &options);
	if (log)
		notice_raw("%s was %s:\n%s\n", name, fd < 0 ? "refused" : "loaded", log);
	return fd;
}
