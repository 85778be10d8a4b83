#include "stack/naming.h"

/* Appends a script's frames from *next on, up to those of the native frame at `depth`. */
static void splice(struct symbolizer *symbolizer, const struct scripts *scripts, size_t *next,
		   struct named_frame host, struct named_stack *named)
{
	for (; scripts && *next < scripts->frames.count; ++*next) {
		const struct script_frame *script = &scripts->frames.items[*next];
		struct frame frame = { .function = script->function,
				       .file = script->file,
				       .line = script->line,
				       .language = script->language,
				       .inlined = script->inlined };

		if (script->native > host.depth)
			break;
		vec_push(&named->frames, { .place = symbolize_script(symbolizer, frame),
					   .address = host.address,
					   .depth = host.depth,
					   .host = host.place });
	}
}

void stack_name(struct symbolizer *symbolizer, const struct layout *layout,
		const struct stack *stack, size_t count, const struct scripts *scripts,
		struct named_stack *named)
{
	size_t next = 0, replaced = 0;

	for (size_t i = 0; i < count; i++) {
		const struct stack_frame *frame = &stack->frames.items[i];
		bool returns = frame_is_at_return_address(frame);
		struct named_frame native;

		if (scripts && replaced < scripts->replaced.count &&
		    scripts->replaced.items[replaced] == i) {
			replaced++;
			continue;
		}
		native = (struct named_frame){ .place = symbolize(symbolizer, layout,
								  frame_pc(frame), returns),
					       .address = frame_pc(frame),
					       .depth = i,
					       .guessed = frame->guessed,
					       .signal_frame = frame->signal_frame };

		if (i && returns && !frame->guessed && !symbolizer->for_samples)
			symbolize_tail_calls(symbolizer, layout, frame_lookup_pc(frame - 1),
					     frame_pc(frame), named);
		splice(symbolizer, scripts, &next, native, named);
		if (!native.place->wrapper)
			vec_push(&named->frames, native);
	}
	splice(symbolizer, scripts, &next, (struct named_frame){ .depth = SIZE_MAX }, named);
}
