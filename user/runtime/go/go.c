#include "base/text.h"
#include "runtime/runtime.h"
#include "unwind/rules.h"

#define OUTERMOST \
	"runtime.goexit* runtime.mstart runtime.mstart.abi0 runtime.rt0_go* runtime.mcall*"

static void add_unwind_rules(struct module *module, uint64_t address, struct frame_rules *rules)
{
	if (!elf_file_has(module_file(module), ".go.buildinfo"))
		return;
	rules->keeps_frame_pointer = true;
	rules->outermost = matches_any(module_symbol_name(module, address), OUTERMOST);
	/* A goroutine begins with a return address that was put there, with no call. */
	rules->follows_call = true;
}

const struct runtime go_runtime = { .add_unwind_rules = add_unwind_rules };
