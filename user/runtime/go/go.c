#include "runtime/go/go.h"

#include <stdio.h>

#include "base/text.h"
#include "unwind/rules.h"

/* The linker puts the runtime first. */
#define MAX_RUNTIME_FUNCTIONS 8192
#define RUNTIME_PACKAGE "runtime."

#define OUTERMOST \
	"runtime.goexit* runtime.mstart runtime.mstart.abi0 runtime.rt0_go* runtime.mcall*"

static const struct {
	const char *name;
	enum go_landmark landmark;
	bool in_assembly; /* which tells it from the wrapper that has the same name */
} landmarks[] = {
	{ "systemstack", GO_SYSTEMSTACK, true },
	{ "morestack", GO_MORESTACK, true },
	{ "mcall", GO_MCALL, true },
	{ "asmcgocall", GO_ASMCGOCALL, true },
	{ "cgocallback", GO_CGOCALLBACK, true },
	{ "sigtramp", GO_SIGTRAMP, true },
	{ "sigreturn", GO_SIGRETURN, true },
	{ "sigreturn__sigaction", GO_SIGRETURN, true },
	{ "asyncPreempt", GO_ASYNC_PREEMPT, true },
	{ "save_g", GO_SAVE_G, true },
	{ "sigpanic", GO_SIGPANIC, false },
	{ "deferreturn", GO_DEFERRETURN, false },
};

static void find_landmarks(struct go *go, const struct runtime_arch *arch)
{
	struct go_function function;
	char name[GO_NAME_SIZE];
	/* Only a CPU that may have g in a register alone has a function to copy it. */
	int left = GO_LANDMARKS - (arch->go_g == REGISTER_NONE);

	for (int i = 0; left && i < MAX_RUNTIME_FUNCTIONS; i++) {
		if (!go_function_by_index(go->table, i, &function))
			break;
		if (!go_name(go->table, function.name, name) || !starts_with(name, RUNTIME_PACKAGE))
			continue;
		array_for_each(row, landmarks) {
			if (row->in_assembly != !!(function.flags & GO_ASSEMBLY) ||
			    go->landmarks[row->landmark].size ||
			    strcmp(name + strlen(RUNTIME_PACKAGE), row->name) != 0)
				continue;
			go->landmarks[row->landmark] = function;
			left--;
		}
	}
}

static struct interpreter *recognise(const struct exports *file)
{
	struct go_sections sections;
	struct go *go;

	if (!go_sections_find(file, &sections))
		return NULL;
	go = must_calloc(1, sizeof(*go) + sizeof(*go->storage));
	go->table = go->storage;
	if (go_table_init(go->table, file, &sections)) {
		find_landmarks(go, runtime_arch_of(file->machine));
		go->unwinds = runtime_arch_of(file->machine)->read_go_offsets(go);
	} else if (!sections.has_symbols) {
		snprintf(go->interpreter.problem, sizeof(go->interpreter.problem),
			 "has a table of functions that is damaged, or is of a Go that this "
			 "faulttrace does not know");
	}
	return &go->interpreter;
}

/* For code that the table cannot unwind. */
static void add_unwind_rules(struct module *module, uint64_t address, struct frame_rules *rules)
{
	const struct interpreter *interpreter = interpreter_of(module);

	if (!interpreter || interpreter->runtime != &go_runtime)
		return;
	rules->keeps_frame_pointer = true;
	rules->outermost = matches_any(module_symbol_name(module, address), OUTERMOST);
	/* A goroutine begins with a return address that was put there, with no call. */
	rules->follows_call = true;
}

const struct runtime go_runtime = {
	.name = "Go",
	.language = LANGUAGE_GO,
	.recognise = recognise,
	.write_plan = go_write_plan,
	.describe = go_describe,
	.unwind = go_unwind,
	.functions =
		"runtime.* runtime/* internal/* _cgo_*_Cfunc_* _cgoexp_* crosscall2 *._Cfunc_*",
	.reporters =
		"log.Panic* log.(\\*Logger).Panic* go.uber.org/zap* github.com/sirupsen/logrus* "
		"github.com/rs/zerolog* sync.fatal sync.throw sync.(\\**).*nlock* "
		"sync.(\\*WaitGroup).Add "
		"sync.(\\*WaitGroup).Done testing.tRunner.func1*",
	.add_unwind_rules = add_unwind_rules,
	.find_origin = go_find_origin,
	.explain = go_explain,
	.remark = go_remark,
};
