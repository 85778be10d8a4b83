#include "drun/output/datum.h"

#include <inttypes.h>

#include "base/text.h"
#include "dlang/node.h"

/* What the kernel runs on its way from a tracepoint to a program. */
#define TRACER_FRAMES \
	"bpf_prog_* bpf_trace_run* __bpf_trace_* __traceiter_* bpf_trampoline_* perf_trace_*"

static const char *join_name(struct d_decoder *decoder, enum d_symbol_style style,
			     const char *module, const char *function, uint64_t offset)
{
	if (style == D_AS_MODULE)
		return module;
	if (!function)
		return arena_printf(&decoder->arena, "%s`0x%" PRIx64, module, offset);
	if (style == D_AS_FUNCTION || !offset)
		return arena_printf(&decoder->arena, "%s`%s", module, function);
	return arena_printf(&decoder->arena, "%s`%s+0x%" PRIx64, module, function, offset);
}

static const char *bare_address(struct d_decoder *decoder, uint64_t address)
{
	return arena_printf(&decoder->arena, "0x%" PRIx64, address);
}

const char *d_name_kernel_address(struct d_decoder *decoder, uint64_t address,
				  enum d_symbol_style style)
{
	struct kernel_symbol symbol = kernel_symbols_at(decoder->kernel, address);

	if (!symbol.name)
		return bare_address(decoder, address);
	return join_name(decoder, style, symbol.module ?: "vmlinux", symbol.name, symbol.offset);
}

static const char *name_place(struct d_decoder *decoder, const struct place *place,
			      enum d_symbol_style style)
{
	const char *function;

	if (place->generated && !place->frames[0].function)
		user_stacks_name_generated(decoder->user);
	function = decoder->options->noresolve ? NULL : place->frames[place->count - 1].function;
	if (!place->module)
		return function && style != D_AS_MODULE ? function
							: bare_address(decoder, place->address);
	/* With no name, all of a function that the unwind tables mark out still counts as one. */
	return join_name(decoder, style, place_module_name(place), function,
			 function		  ? place->address - place->function_address
			 : style == D_AS_FUNCTION ? place->function_address
						  : place->address);
}

const char *d_name_user_address(struct d_decoder *decoder, const uint64_t words[3],
				enum d_symbol_style style)
{
	if (!decoder->user || !words[0])
		return bare_address(decoder, words[0]);
	return name_place(decoder,
			  user_stacks_place(decoder->user, (pid_t)words[1], words[2], words[0]),
			  style);
}

static void put_line(struct strbuf *out, const char *name)
{
	text_escape_string(out, name);
	strbuf_putc(out, '\n');
}

static void list_kernel_frames(struct d_decoder *decoder, const struct d_value *value,
			       const uint64_t *frames, struct strbuf *out)
{
	size_t listed = 0;

	for (size_t i = 0;
	     i < value->size / sizeof(*frames) && frames[i] && listed < value->type->count; i++) {
		const char *name = kernel_symbols_at(decoder->kernel, frames[i]).name;

		if (!listed && name && matches_any(name, TRACER_FRAMES))
			continue;
		put_line(out, d_name_kernel_address(decoder, frames[i], D_AS_ADDRESS));
		listed++;
	}
}

/* As LANGUAGE`FUNCTION (FILE:LINE), without what is not known. */
static const char *name_script_frame(struct d_decoder *decoder, const struct frame *frame)
{
	AUTO_STRBUF name = {};

	strbuf_printf(&name, "%s`%s", language_name(frame->language), frame->function ?: "?");
	if (frame->file && frame->line)
		strbuf_printf(&name, " (%s:%" PRIu32 ")", frame->file, frame->line);
	else if (frame->file)
		strbuf_printf(&name, " (%s)", frame->file);
	return arena_strdup(&decoder->arena, strbuf_string(&name));
}

/* A place in a file has its name for good, so that is spelt out only once. */
static void put_user_frame(struct d_decoder *decoder, const struct place *place, struct strbuf *out)
{
	char *line = map_get(&decoder->frame_lines, KEY(place));
	size_t start = out->size;

	if (line)
		return strbuf_puts(out, line);
	text_escape_string(out, frame_is_script(place->frames)
					? name_script_frame(decoder, place->frames)
					: name_place(decoder, place, D_AS_ADDRESS));
	if (place->module && !place->generated)
		map_put(&decoder->frame_lines, KEY(place), must_strdup(strbuf_string(out) + start));
}

static void list_user_frames(struct d_decoder *decoder, const struct d_type *type,
			     struct strbuf *out)
{
	struct named_stack stack = {};
	size_t limit = type->count;

	if (decoder->lacks_stack)
		put_line(out, "(not copied)");
	/* A kernel thread has no such stack. */
	if (!decoder->user || !decoder->stack || !FT_IN_USER_MODE(decoder->stack->regs.slot))
		return;
	user_stacks_unwind(decoder->user, decoder->pid, decoder->time, decoder->stack,
			   decoder->stack_size, limit, type->with_scripts, &stack);
	stack.frames.count = MIN(stack.frames.count, limit);
	vec_for_each(frame, &stack.frames) {
		put_user_frame(decoder, frame->place, out);
		strbuf_puts(out, frame->guessed ? " (guessed)\n" : "\n");
	}
	if (stack.cut_short && stack.frames.count < limit)
		put_line(out, "(cut short)");
	vec_free(&stack.frames);
}

void d_decoder_deinit(struct d_decoder *decoder)
{
	map_for_each(line, &decoder->frame_lines)
		free(line->value);
	map_deinit(&decoder->frame_lines);
	arena_deinit(&decoder->arena);
}

struct d_datum d_decode(struct d_decoder *decoder, const struct d_value *value, const char *base)
{
	const struct d_type *type = value->type;
	const uint64_t *words = (const uint64_t *)(base + value->offset);
	struct d_datum datum = { type };
	AUTO_STRBUF lines = {};

	switch (type->kind) {
	case D_STRING:
		datum.bytes = (const char *)words;
		break;
	case D_SYMBOL:
		datum.bytes = d_name_kernel_address(decoder, *words, type->count);
		break;
	case D_USER_SYMBOL:
		datum.bytes = d_name_user_address(decoder, words, type->count);
		break;
	case D_STACK:
	case D_USER_STACK:
		if (type->kind == D_STACK)
			list_kernel_frames(decoder, value, words, &lines);
		else
			list_user_frames(decoder, type, &lines);
		datum.bytes = arena_strdup(&decoder->arena, strbuf_string(&lines));
		break;
	default:
		if (!d_is_by_reference(type))
			return (struct d_datum){ type, (int64_t)*words,
						 .is_constant =
							 value->node->kind == D_NODE_CONSTANT };
		return (struct d_datum){ type, 0, arena_copy(&decoder->arena, words, type->size),
					 type->size };
	}
	datum.size = strlen(datum.bytes);
	return datum;
}

int d_datum_compare(const struct d_datum *a, const struct d_datum *b)
{
	if (a->bytes)
		return memcmp(a->bytes, b->bytes, MIN(a->size, b->size))
			       ?: COMPARE(a->size, b->size);
	return a->type->is_signed ? COMPARE(a->number, b->number)
				  : COMPARE((uint64_t)a->number, (uint64_t)b->number);
}

double d_datum_float(const struct d_datum *datum)
{
	union {
		int64_t bits;
		double wide;
		float narrow;
	} value = { datum->number };

	return datum->type->size == sizeof(float) ? value.narrow : value.wide;
}

bool d_datum_is_text(const struct d_datum *datum)
{
	if (datum->type->kind != D_ARRAY)
		return datum->type->kind == D_STRING;
	return d_is_text(datum->type) && *datum->bytes &&
	       text_is_printable(datum->bytes, strlen(datum->bytes));
}
