#include "diagnose/wording.h"

#include "base/text.h"

#define MAX_PLACE_NAME 48

static const char *keep(const struct scene *s, struct strbuf *text)
{
	return arena_copy(s->arena, text->data, text->size);
}

#define FORMATTED(scene, format)                                 \
	({                                                       \
		AUTO_FREE char *text = FORMAT_ARGUMENTS(format); \
		arena_strdup((scene)->arena, text);              \
	})

bool say(struct scene *s, const char *format, ...)
{
	s->report->cause.summary = FORMATTED(s, format);
	return true;
}

void cite(struct scene *s, const char *format, ...)
{
	vec_push(&s->report->cause.evidence, FORMATTED(s, format));
}

void advise(struct scene *s, const char *format, ...)
{
	s->report->cause.next_step = FORMATTED(s, format);
}

const char *phrase_place(const struct scene *s)
{
	const struct frame *frame = backtrace_own_frame(&s->report->backtrace);
	AUTO_STRBUF text = {};

	if (!frame || (!frame->function && !frame->module))
		return "unknown code";
	if (frame->function) {
		function_abbreviate(&text, frame->function, MAX_PLACE_NAME);
		strbuf_puts(&text, "()");
	} else {
		strbuf_printf(&text, "%s+0x%" PRIx64, base_name(frame->module), frame->offset);
	}
	if (frame->file && frame->line)
		strbuf_printf(&text, " at %s:%" PRIu32, base_name(frame->file), frame->line);
	else if (frame->function && frame->module)
		strbuf_printf(&text, " in %s", base_name(frame->module));
	return keep(s, &text);
}

const char *phrase_bad_access(const struct scene *s)
{
	static const char *const verbs[] = {
		[BAD_ACCESS_NONE] = "Fault at",
		[BAD_ACCESS_READ] = "Read of",
		[BAD_ACCESS_WRITE] = "Write to",
		[BAD_ACCESS_JUMP] = "Jump to",
	};

	return arena_printf(s->arena, s->member ? "%s 0x%" PRIx64 " (%s)" : "%s 0x%" PRIx64 "%s",
			    s->by_return ? "Return to" : verbs[s->bad_access], s->address,
			    s->member ?: "");
}

const char *phrase_holder(const struct scene *s, const char *otherwise)
{
	if (s->trace.name)
		return s->trace.name;
	return s->pointer_register == REGISTER_NONE ? otherwise
						    : register_name(s->arch, s->pointer_register);
}

const char *phrase_mapping(const struct scene *s, const struct mapping *mapping)
{
	const struct snapshot_file *file = snapshot_file_of(s->snapshot, mapping);
	const struct snapshot *snapshot = s->snapshot;

	if (file)
		return base_name(file->path);
	if (mapping->start < snapshot->heap_end && mapping->end > snapshot->heap_start)
		return "the heap";
	if (mapping == snapshot_mapping_at(snapshot, snapshot->stack_start) ||
	    mapping == snapshot_mapping_at(snapshot, s->fault->regs.value[REGISTER_SP]))
		return "the stack";
	return arena_printf(s->arena, "a mapping of %s",
			    phrase_size(s, mapping->end - mapping->start));
}

const char *phrase_size(const struct scene *s, uint64_t bytes)
{
	AUTO_STRBUF text = {};

	text_size(&text, bytes);
	return keep(s, &text);
}

const char *phrase_duration(const struct scene *s, uint64_t nanoseconds)
{
	AUTO_STRBUF text = {};

	text_duration(&text, nanoseconds);
	return keep(s, &text);
}

const char *phrase_quote(const struct scene *s, const char *quoted)
{
	AUTO_STRBUF text = {};

	text_quote(&text, quoted, strlen(quoted));
	return keep(s, &text);
}
