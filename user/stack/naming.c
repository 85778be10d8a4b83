#include "stack/naming.h"

void stack_name(struct symbolizer *symbolizer, const struct layout *layout,
		const struct stack *stack, size_t count, struct named_stack *named)
{
	for (size_t i = 0; i < count; i++) {
		const struct stack_frame *frame = &stack->frames.items[i];
		bool returns = frame_is_at_return_address(frame);

		if (i && returns && !frame->guessed && !symbolizer->for_samples)
			symbolize_tail_calls(symbolizer, layout, frame_lookup_pc(frame - 1),
					     frame_pc(frame), named);
		vec_push(&named->frames,
			 { .place = symbolize(symbolizer, layout, frame_pc(frame), returns),
			   .address = frame_pc(frame),
			   .depth = i,
			   .guessed = frame->guessed,
			   .signal_frame = frame->signal_frame });
	}
}
