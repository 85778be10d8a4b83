#include "runtime/runtime.h"

const struct runtime c_runtime = {
	.modules =
		"libc.so* libc-2.* libpthread* ld-linux* ld-musl* libgcc_s* libunwind* \\[vdso\\]",
	/* In a static program, only the name tells. */
	.functions = "__* _start _IO_* _int_* _Unwind_* _dl_* abort raise gsignal pthread_kill "
		     "start_thread clone clone3 malloc_printerr malloc_consolidate munmap_chunk "
		     "unlink_chunk* sysmalloc malloc free cfree realloc calloc",
	.inlined_files = "*/include/*intrin.h /usr/include/*/bits/*",
};
