#include "runtime/v8/v8.h"

#include <stdio.h>

#include "base/text.h"
#include "runtime/v8/sizes.h"
#include "unwind/rules.h"

#define MAX_SYMBOL_SIZE 128
#define AT(offset) ((offset)-V8_TAG)

/* Those of Node 18, 20, 22 and 24. V8 installs no header that has these. */
static const struct v8_release releases[] = {
	{ .major = 10,
	  .minor = 2,
	  .function_shared = AT(24),
	  .shared_name = AT(16),
	  .shared_script = AT(32),
	  .scope_flags = AT(12),
	  .bytecode_positions = AT(32),
	  .code_data = AT(16),
	  .code_positions = AT(24),
	  .code_flags = AT(48),
	  .code_size = AT(40),
	  .data_literals = 2,
	  .data_shared = 6,
	  .sizes = NODE_18_SIZES,
	  .widened = NODE_18_WIDENED },
	{ .major = 11,
	  .minor = 3,
	  .function_shared = AT(24),
	  .shared_name = AT(16),
	  .shared_script = AT(32),
	  .scope_flags = AT(12),
	  .bytecode_positions = AT(32),
	  .stream_header = 16,
	  .code_data = AT(16),
	  .code_positions = AT(24),
	  .code_flags = AT(48),
	  .code_size = AT(56),
	  .data_literals = 2,
	  .data_shared = 6,
	  .sizes = NODE_20_SIZES,
	  .widened = NODE_20_WIDENED },
	{ .major = 12,
	  .minor = 4,
	  .function_shared = AT(32),
	  .shared_name = AT(16),
	  .shared_script = AT(32),
	  .scope_flags = AT(12),
	  .bytecode_positions = AT(24),
	  .stream_header = 32,
	  .code_data = AT(8),
	  .code_positions = AT(16),
	  .code_flags = AT(48),
	  .code_size = AT(52),
	  .data_literals = 2,
	  .data_shared = 6,
	  .safepoint_length = 0,
	  .first_safepoint = 16,
	  .sizes = NODE_22_SIZES,
	  .widened = NODE_22_WIDENED,
	  .operands = NODE_22_OPERANDS },
	{ .major = 13,
	  .minor = 6,
	  .function_shared = AT(32),
	  .shared_name = AT(24),
	  .shared_script = AT(40),
	  .scope_flags = AT(8),
	  .bytecode_positions = AT(24),
	  .stream_header = 32,
	  .code_data = AT(8),
	  .code_positions = AT(16),
	  .code_flags = AT(52),
	  .code_size = AT(56),
	  .data_literals = 3,
	  .data_shared = 7,
	  .wraps_shared = true,
	  .safepoint_length = 4,
	  .first_safepoint = 16,
	  .sizes = NODE_24_SIZES,
	  .widened = NODE_24_WIDENED,
	  .operands = NODE_24_OPERANDS },
};

/* 0 if there is none. */
static int32_t read_variable(const struct exports *file, const char *prefix, const char *name)
{
	char symbol[MAX_SYMBOL_SIZE];
	uint64_t address;
	int32_t value;

	snprintf(symbol, sizeof(symbol), "%s%s", prefix, name);
	address = exports_find(file, symbol);
	return address && exports_read(file, address, &value, sizeof(value)) ? value : 0;
}

static int32_t read_constant_for_debuggers(const struct exports *file, const char *name)
{
	return read_variable(file, "v8dbg_", name);
}

/* False unless it has all that it must. */
static bool read_constants(struct v8 *v8, const struct exports *file)
{
	const struct {
		int32_t *value;
		const char *name;
		bool optional;
	} constants[] = {
		{ &v8->bytecode_data, "class_BytecodeArray__data__uintptr_t" },
		{ &v8->scope_first_local, "scopeinfo_idx_first_vars" },
		{ &v8->function_type, "type_JSFunction__JS_FUNCTION_TYPE" },
		{ &v8->shared_type, "type_SharedFunctionInfo__SHARED_FUNCTION_INFO_TYPE" },
		{ &v8->scope_type, "type_ScopeInfo__SCOPE_INFO_TYPE" },
		{ &v8->script_type, "type_Script__SCRIPT_TYPE" },
		{ &v8->debug_info_type, "type_DebugInfo__DEBUG_INFO_TYPE" },
		{ &v8->oddball_type, "type_Oddball__ODDBALL_TYPE" },
		{ &v8->bytecode_type, "type_BytecodeArray__BYTECODE_ARRAY_TYPE" },
		{ &v8->bytes_type, "type_ByteArray__BYTE_ARRAY_TYPE" },
		{ &v8->trusted_bytes_type, "type_TrustedByteArray__TRUSTED_BYTE_ARRAY_TYPE", true },
		{ &v8->code_type, "type_Code__CODE_TYPE" },
		{ &v8->stream_type, "type_InstructionStream__INSTRUCTION_STREAM_TYPE", true },
		{ &v8->baseline_kind, "CodeKindBaseline" },
		{ &v8->entry_frame, "frametype_EntryFrame" },
		{ &v8->construct_entry_frame, "frametype_ConstructEntryFrame" },
		{ &v8->internal_frame, "frametype_InternalFrame" },
		{ &v8->stub_frame, "frametype_StubFrame" },
		{ &v8->wasm_frame, "frametype_WasmFrame", true },
		{ &v8->regexp_frame, "frametype_IrregexpFrame", true },
	};
	bool whole = true;

	array_for_each(constant, constants) {
		*constant->value = read_constant_for_debuggers(file, constant->name);
		whole &= *constant->value > 0 ? *constant->value <= UINT16_MAX
					      : !*constant->value && constant->optional;
	}
	v8->bytecode_data -= V8_TAG;
	v8->trusted_bytes_type = v8->trusted_bytes_type ?: v8->bytes_type;
	v8->stream_type = v8->stream_type ?: v8->code_type;
	/* Node 18 pads a Code's header to what the CPU likes. */
	if (!v8->at.stream_header)
		v8->at.stream_header = read_constant_for_debuggers(
			file, "class_Code__instruction_start__uintptr_t");
	return whole && v8->at.stream_header > 0 && v8->at.stream_header <= UINT8_MAX;
}

/* A build that signs its return addresses has longer ones. */
static bool has_usual_exits(const struct exports *file)
{
	int32_t size = read_variable(file, "", "_ZN2v88internal11Deoptimizer18kLazyDeoptExitSizeE");

	return !size || size == DEOPTIMIZATION_EXIT_SIZE;
}

static struct interpreter *recognise(const struct exports *file)
{
	const size_t room = sizeof(((struct interpreter *)NULL)->problem);
	int32_t major = read_variable(file, "", "_ZN2v88internal7Version6major_E"), minor;
	struct v8 *v8;
	char *problem;

	if (!major)
		return NULL;
	minor = read_variable(file, "", "_ZN2v88internal7Version6minor_E");
	v8 = must_calloc(1, sizeof(*v8));
	problem = v8->interpreter.problem;
	array_for_each(release, releases)
		if (release->major == major && release->minor == minor)
			v8->at = *release;
	if (!v8->at.major)
		snprintf(problem, room, "has V8 %d.%d, which this faulttrace does not know", major,
			 minor);
	else if (!read_constants(v8, file) || !has_usual_exits(file))
		snprintf(problem, room, "is an unusual build of V8 %d.%d", major, minor);
	else if (read_constant_for_debuggers(file, "TaggedSize") != V8_WORD)
		snprintf(problem, room, "is a build of V8 that compresses pointers");
	return &v8->interpreter;
}

/*
 * The built-in functions have no tables, but never call without a frame pointer. In a stripped
 * file they are the code that has no symbol either.
 */
static void add_unwind_rules(struct module *module, uint64_t address, struct frame_rules *rules)
{
	const struct interpreter *found = rules->count ? NULL : interpreter_of(module);
	const char *name = rules->count ? NULL : module_symbol_name(module, address);

	if (name ? starts_with(name, "Builtins_") : found && found->runtime == &v8_runtime)
		rules->keeps_frame_pointer = rules->chain_suffices = true;
}

extern const struct fatal_reader v8_exceptions;

const struct runtime v8_runtime = {
	.name = "JavaScript",
	.language = LANGUAGE_JAVASCRIPT,
	.recognise = recognise,
	.write_plan = v8_write_plan,
	.read_frames = v8_read_frames,
	.glue = "node libuv.so*",
	.library_files = "node:* */node_modules/* /usr/share/nodejs/*",
	.add_unwind_rules = add_unwind_rules,
	.fatal = &v8_exceptions,
};
