#include "runtime/rust/panics.h"

const struct runtime rust_runtime = {
	.modules = "libstd-*",
	.functions = "std::* core::* alloc::* <std::* <core::* <alloc::* <&*core::* <fn(*core::* "
		     "panic_abort::* panic_unwind::* rust_panic* rust_begin_unwind",
	.inlined_files = "/rustc/*",
	.library_functions = "std::* core::* <*",
	.explain = rust_explain,
	.fatal = &rust_panics,
};
