#include "base/text.h"
#include "runtime/runtime.h"
#include "unwind/rules.h"

/* The built-in functions have no tables, but never call without a frame pointer. */
static void add_unwind_rules(struct module *module, uint64_t address, struct frame_rules *rules)
{
	if (!rules->count && starts_with(module_symbol_name(module, address), "Builtins_"))
		rules->keeps_frame_pointer = true;
}

extern const struct fatal_reader v8_exceptions;

const struct runtime v8_runtime = {
	.add_unwind_rules = add_unwind_rules,
	.fatal = &v8_exceptions,
};
