#include "base/text.h"
#include "diagnose/last_words.h"
#include "runtime/arch.h"
#include "runtime/runtime.h"
#include "symbols/names.h"
#include "unwind/emulate.h"

#define WORD sizeof(uint64_t)
#define SEARCHED_TLS_WORDS 128
#define SEARCHED_STACK_WORDS 512
#define OBJECT_WORDS 10

#define THROWING_FUNCTIONS                                                              \
	"__cxa_throw __cxa_rethrow __cxxabiv1::__cxa_throw __cxxabiv1::__cxa_rethrow "  \
	"std::rethrow_exception __gxx_personality_v0 __cxxabiv1::__gxx_personality_v0 " \
	"__cxa_call_terminate __clang_call_terminate"

#define ENDING_THREAD "_Unwind_ForcedUnwind *pthread_unwind *pthread_exit"

/* The Itanium C++ ABI's __cxa_exception, from its exceptionType on. */
enum {
	EXCEPTION_CLASS = 80,
	EXCEPTION_OBJECT = 112,
	TYPE_INFO_NAME = 8,
	VTABLE_WHAT = 16, /* after the two destructors */
};

static bool is_exception(const struct scene *s, uint64_t header)
{
	uint64_t vendor = word_at(s, header + EXCEPTION_CLASS) >> 8;

	return vendor == 0x474e5543432b2bULL /* GNUCC++ */ ||
	       vendor == 0x434c4e47432b2bULL /* CLNGC++ */;
}

static uint64_t find_exception_from(const struct scene *s, uint64_t start, size_t words)
{
	for (size_t i = 0; i < words; i++) {
		uint64_t value = 0;

		memory_word(s->space->memory, start + i * WORD, &value);
		if (value && is_exception(s, value))
			return value;
		if (value && is_exception(s, value - EXCEPTION_CLASS))
			return value - EXCEPTION_CLASS;
	}
	return 0;
}

/* Runs a what() that only returns a literal or a member, as nearly all do. */
static const char *run_what(const struct scene *s, uint64_t function, uint64_t object)
{
	struct registers regs = {};

	register_set(&regs, REGISTER_PC, function);
	register_set(&regs, s->arch->arguments[0], object);
	if (!emulate_to_return(s->space, &regs, EMULATE_EXACTLY) ||
	    !register_known(&regs, REGISTER_RESULT))
		return NULL;
	return space_text(s->space, regs.value[REGISTER_RESULT], MAX_MESSAGE, s->arena);
}

static bool is_what(const struct scene *s, uint64_t function)
{
	const struct code_range *range = layout_find(s->space->layout, function);

	return range && range->module &&
	       matches_any(module_symbol_name(range->module, function - range->bias), "*4whatEv*");
}

static const char *exception_message(const struct scene *s, const char *type, uint64_t object)
{
	uint64_t first = word_at(s, object);
	const char *text = NULL;

	if (streq(type, "char const*") || streq(type, "char*"))
		return space_text(s->space, first, MAX_MESSAGE, s->arena);
	if (streq(type, "int"))
		return arena_printf(s->arena, "%d", (int)first);
	/* std::exception need not be its first base. */
	for (uint64_t base = object; !text && base < object + OBJECT_WORDS * WORD; base += WORD) {
		uint64_t what = word_at(s, word_at(s, base) + VTABLE_WHAT);

		text = is_what(s, what) ? run_what(s, what, base) : NULL;
	}
	for (size_t i = 0; !text && i < OBJECT_WORDS; i++)
		text = counted_text(s, word_at(s, object + i * WORD),
				    word_at(s, object + (i + 1) * WORD));
	return text;
}

/* "TYPE: WHAT", as far as those are known; or NULL. `thrown` if the stack shows an exception. */
static const char *describe_exception(const struct scene *s, bool thrown, const char **type)
{
	const uint64_t *regs = s->fault->regs.value;
	bool above = runtime_arch_of(s->arch->elf_machine)->tls_follows_pointer;
	uint64_t variables = regs[REGISTER_TLS] - (above ? 0 : SEARCHED_TLS_WORDS * WORD);
	/* The runtime's thread-local list is exact. The stack may also point to dead exceptions. */
	uint64_t header = find_exception_from(s, variables, SEARCHED_TLS_WORDS);
	const char *mangled, *message;

	*type = NULL;
	if (!header && thrown)
		header = find_exception_from(s, regs[REGISTER_SP], SEARCHED_STACK_WORDS);
	if (!header)
		return NULL;
	/* One thrown from an exception_ptr only refers to the first. */
	if (word_at(s, header + EXCEPTION_CLASS) & 1)
		header = word_at(s, header) - EXCEPTION_OBJECT;
	mangled = space_text(s->space, word_at(s, word_at(s, header) + TYPE_INFO_NAME), MAX_MESSAGE,
			     s->arena);
	*type = mangled ? name_of_mangled_type(mangled, s->arena) : NULL;
	message = exception_message(s, *type, header + EXCEPTION_OBJECT);
	return message ? arena_printf(s->arena, "%s: %s", *type ?: "of unknown type", message)
		       : *type;
}

static bool explain_uncaught_exception(struct scene *s)
{
	bool thrown = scene_frame_named(s, "*__cxa_throw *__cxa_rethrow std::rethrow_exception");
	const char *description, *type;

	if (!aborted(s) || !scene_frame_named(s, THROWING_FUNCTIONS) ||
	    scene_frame_named(s, "*__cxa_pure_virtual") ||
	    (!thrown && scene_frame_named(s, ENDING_THREAD)))
		return false;
	description = describe_exception(s, true, &type);
	if (!thrown && !description)
		return false;
	s->report->cause.subject = type;
	if (thrown)
		cite(s, "Thrown in %s", phrase_place(s));
	else
		cite(s, "It reached %s, which likely is noexcept", phrase_place(s));
	advise(s, "Catch it before it reaches a noexcept function or the start of its thread");
	return say(s, "Uncaught exception %s",
		   description ? quote_message(s, description) : "of unknown type");
}

/* pthread_exit() and cancellation unwind the stack too, with nothing thrown. */
static bool explain_unwinding(struct scene *s)
{
	const struct frame *ender =
		scene_frame_named(s, "*pthread_exit") ?: scene_frame_named(s, ENDING_THREAD);

	advise(s,
	       "Let the thread finish before it is ended, or keep that call out of destructors and "
	       "noexcept functions");
	if (!ender) {
		cite(s, "No exception was found in flight, so the thread was likely ending by "
			"pthread_exit() or cancellation");
		return say(s, "std::terminate(): unwinding reached %s, which likely is noexcept",
			   phrase_place(s));
	}
	cite(s, "Nothing was thrown: %s was unwinding the thread, from %s",
	     phrase_function(s, ender), phrase_place(s));
	return say(s, "std::terminate(): the end of a thread unwound into a noexcept function or a "
		      "destructor");
}

static bool explain_abort(struct scene *s)
{
	const char *type, *description = describe_exception(s, false, &type);

	if (scene_frame_named(s, "*__cxa_pure_virtual")) {
		cite(s, "Called from %s", phrase_place(s));
		advise(s, "The object was likely still being constructed, or already destroyed");
		return say(s, "A pure virtual function was called");
	}
	/* A stripped libstdc++ 14 calls it from a part of its personality routine that has no name.
	 */
	if (scene_frame_named(s, THROWING_FUNCTIONS) ||
	    (scene_frame_named(s, "std::terminate") &&
	     scene_frame_named(s, "_Unwind_ForcedUnwind")))
		return explain_unwinding(s);
	/* With no symbols, this may as well be one that nothing caught. */
	if (type)
		cite(s, "It was handling an exception, %s", quote_message(s, description));
	if (!scene_frame_named(s, "std::terminate __cxxabiv1::__terminate std::__terminate "
				  "__gnu_cxx::__verbose_terminate_handler"))
		return type && say_aborted(s);
	if (!type)
		cite(s, "No exception was found in flight");
	advise(s, "Look for a std::thread destroyed while joinable, or a direct call");
	return say(s, "std::terminate() was called in %s", phrase_place(s));
}

static bool explain(struct scene *s, enum cause_kind kind)
{
	return kind == CAUSE_ABORT
		       ? explain_abort(s)
		       : kind == CAUSE_UNCAUGHT_EXCEPTION && explain_uncaught_exception(s);
}

static const struct known_probe probes[] = {
	{ "libstdcxx", "throw rethrow catch", "exception:hex type_info:hex", true },
	{},
};

const struct runtime cpp_runtime = {
	.modules = "libstdc++* libc++*",
	.functions = "std::*",
	.reporters = "google::LogMessage* google::logging::* google::protobuf::internal::Log* "
		     "absl::*log_internal::* logging::LogMessage* logging::CheckError* "
		     "QMessageLogger::* qt_assert* qt_message_fatal folly::LogStream* "
		     "llvm::report_fatal_error llvm::llvm_unreachable_internal "
		     "boost::throw_exception* boost::assertion_failed*",
	.inlined_files = "*/include/c++/*",
	.library_functions = "std::*",
	.explain = explain,
	.probes = probes,
};
