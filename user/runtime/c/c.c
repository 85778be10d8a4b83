#include "runtime/runtime.h"

const struct runtime c_runtime = {
	.modules =
		"libc.so* libc-2.* libpthread* ld-linux* ld-musl* libgcc_s* libunwind* \\[vdso\\]",
	/* In a static program, only the name tells. */
	.functions = "__* _start _IO_* _int_* _Unwind_* _dl_* abort raise gsignal pthread_kill "
		     "start_thread clone clone3 malloc_printerr malloc_consolidate munmap_chunk "
		     "unlink_chunk* sysmalloc malloc free cfree realloc calloc",
	.reporters = "g_log g_logv g_log_* g_assertion_message* g_return_if_fail_warning "
		     "log_assert_failed* OPENSSL_die ExceptionalCondition",
	.inlined_files = "*/include/*intrin.h /usr/include/*/bits/*",
};
