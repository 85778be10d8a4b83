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

const char *phrase_function(const struct scene *s, const struct frame *frame)
{
	AUTO_STRBUF text = {};

	if (frame->function) {
		function_abbreviate(&text, frame->function, MAX_PLACE_NAME);
		strbuf_puts(&text, "()");
	} else if (scene_is_generated(s, frame)) {
		strbuf_puts(&text, "generated code");
	} else if (frame->module) {
		strbuf_printf(&text, "%s+0x%" PRIx64, base_name(frame->module), frame->offset);
	} else {
		strbuf_puts(&text, "unknown code");
	}
	return keep(s, &text);
}

const char *phrase_frame(const struct scene *s, const struct frame *frame)
{
	const char *function = phrase_function(s, frame);

	if (frame->file && frame->line)
		return arena_printf(s->arena, "%s at %s:%" PRIu32, function, base_name(frame->file),
				    frame->line);
	if (frame->function && frame->module && !scene_is_generated(s, frame))
		return arena_printf(s->arena, "%s in %s", function, base_name(frame->module));
	return function;
}

/* Generated code is the program's own too, though it may have neither a name nor a file. */
static const struct frame *place_of(const struct scene *s)
{
	const struct backtrace *backtrace = &s->report->backtrace;
	const struct frame *own = backtrace_own_frame(backtrace);

	for (const struct frame *frame = backtrace->frames.items; frame != own; frame++)
		if (scene_is_generated(s, frame))
			return frame;
	/* After a jump to nowhere, even the C library's frame says more than the address. */
	if (own && !own->module && !own->function && !scene_is_generated(s, own) &&
	    own < vec_last(&backtrace->frames))
		return own + 1;
	return own;
}

const char *phrase_place(const struct scene *s)
{
	const struct frame *frame = place_of(s);

	return frame ? phrase_frame(s, frame) : "unknown code";
}

void cite_access(struct scene *s)
{
	const struct frame *own = place_of(s);
	const struct pointer_trace *trace = &s->trace;
	const char *place = phrase_place(s);

	if (own && own > s->report->backtrace.frames.items && own[-1].function &&
	    !own[-1].inlined && !own[-1].signal_frame && own[-1].address != own->address)
		place = arena_printf(s->arena, "%s, called from %s", phrase_function(s, own - 1),
				     place);
	if (s->address_recovered && !s->fault->address) {
		cite(s, "%s, which the kernel reports as 0", phrase_bad_access(s));
		cite(s, "In %s", place);
	} else {
		cite(s, "%s in %s", phrase_bad_access(s), place);
	}
	if (s->tag)
		cite(s, "The pointer also has 0x%02x in its top byte, which the CPU ignores",
		     s->tag);
	s->report->cause.variable = trace->name;
	if (trace->name && trace->source)
		cite(s, "%s was loaded from %s", trace->name, trace->source);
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

	if (file && !(file->unlinked && streq(file->path, SHARED_MEMORY_NAME)))
		return base_name(file->path);
	if (mapping->start < snapshot->heap_end && mapping->end > snapshot->heap_start)
		return "the heap";
	if (mapping == snapshot_mapping_at(snapshot, snapshot->stack_start) ||
	    mapping == snapshot_mapping_at(snapshot, s->fault->regs.value[REGISTER_SP]))
		return "the stack";
	return arena_printf(s->arena, "a mapping of %s",
			    phrase_size(s, mapping->end - mapping->start));
}

const char *phrase_thread(const struct scene *s, uint32_t tid)
{
	const struct snapshot_thread *thread = scene_thread(s, tid);

	if (tid == s->report->tid)
		return "this thread";
	if (tid == s->snapshot->pid)
		return "the main thread";
	return arena_printf(s->arena, "thread %s[%" PRIu32 "]", thread ? thread->name : "", tid);
}

const char *phrase_unmapped(const struct scene *s, const struct unmapping *gone)
{
	const char *size = phrase_size(s, gone->end - gone->start);

	if (gone->call == FT_BY_BRK)
		return arena_printf(s->arena, "the last %s of the heap", size);
	/* The kernel keeps shared memory in files of its own. */
	if ((gone->flags & FT_MAP_UNLINKED) && matches_any(gone->name, "dev/zero SYSV*"))
		return arena_printf(s->arena, "%s of shared memory", size);
	if (gone->name)
		return arena_printf(s->arena, "a mapping of %s (%s)", gone->name, size);
	return arena_printf(s->arena, "%s of %s", size,
			    gone->flags & FT_MAP_EXEC ? "generated code" : "anonymous memory");
}

const char *phrase_unmapper(const struct scene *s, const struct unmapping *gone)
{
	return arena_printf(s->arena, "by %s, %s before", phrase_thread(s, gone->tid),
			    phrase_duration(s, s->fault->time - gone->time));
}

const char *phrase_unmapping(const struct scene *s, const struct unmapping *gone)
{
	static const char *const calls[FT_UNMAPPING_CALLS] = {
		[FT_BY_MUNMAP] = "unmapped with munmap()",
		[FT_BY_MREMAP] = "moved or shrunk with mremap()",
		[FT_BY_BRK] = "given back with brk()",
		[FT_BY_SHMDT] = "detached with shmdt()",
	};

	return arena_printf(s->arena, "%s, %s %s", phrase_unmapped(s, gone), calls[gone->call],
			    phrase_unmapper(s, gone));
}

const char *phrase_changed(const struct scene *s, const struct snapshot_file *file)
{
	if (file->ctime > s->fault->time)
		return "at about the time of";
	return arena_printf(s->arena, "%s before",
			    phrase_duration(s, s->fault->time - file->ctime));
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
